"""One epoch of webdataset or of MosaicML Streaming, under PyTorch's DataLoader.

Both shuffle, and do the work of the plain chain: decode, encode the label, resize, normalize and pad. Each image is
written straight into its batch.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import cv2
import numpy as np
import torch
import webdataset
from torch.utils.data import DataLoader

from benchmarks.shards.job import BATCH_SIZE, CHARACTERS, HEIGHT, MAX_TEXT_LENGTH, WIDTH, Job, time_epoch

# Streaming imports these for its ready-made datasets and for its own DataLoader. We use none of them.
for _name in ("streaming.vision", "streaming.text", "streaming.multimodal", "streaming.base.dataloader"):
    sys.modules[_name] = MagicMock()

import streaming  # noqa: E402

_INDEX_BY_CHARACTER = {character: index for index, character in enumerate(CHARACTERS, 1)}
_SHUFFLE_BUFFER = 5000  # samples, in each of webdataset's workers

cv2.setNumThreads(0)


def _collate(samples: list[dict[str, Any]]) -> tuple[np.ndarray, ...]:
    images = np.zeros((len(samples), 3, HEIGHT, WIDTH), np.float32)
    labels = np.zeros((len(samples), MAX_TEXT_LENGTH), np.int64)
    lengths = np.zeros(len(samples), np.int64)
    for row, sample in enumerate(samples):
        image = cv2.imdecode(np.frombuffer(sample["jpg"], np.uint8), cv2.IMREAD_COLOR)
        width = min(WIDTH, math.ceil(HEIGHT * image.shape[1] / image.shape[0]))
        resized = cv2.resize(image, (width, HEIGHT))
        images[row, :, :, :width] = cv2.dnn.blobFromImage(resized, 1 / 127.5, mean=(127.5, 127.5, 127.5))[0]
        indices = [_INDEX_BY_CHARACTER[each] for each in sample["txt"].decode() if each in _INDEX_BY_CHARACTER]
        labels[row, : len(indices)] = indices
        lengths[row] = len(indices)
    return images, labels, lengths


def _collate_to_tensors(samples: list[dict[str, Any]]) -> list[Any]:
    """Tensors leave a worker through shared memory, which is quicker than the pipe that arrays take."""
    return [torch.from_numpy(field) for field in _collate(samples)]


def _batches(job: Job) -> Iterator[Any]:
    if job.loader == "webdataset":
        dataset = webdataset.WebDataset(job.data, shardshuffle=len(job.data)).shuffle(_SHUFFLE_BUFFER)
    else:
        dataset = streaming.StreamingDataset(remote=job.data, local=job.cache, shuffle=True, batch_size=BATCH_SIZE)
    yield from DataLoader(dataset, BATCH_SIZE, num_workers=job.workers, collate_fn=_collate_to_tensors)


def write_mds(label_file: Path, count: int, shard_bytes: int, target: str) -> None:
    """The same samples in Streaming's own format."""
    rows = [line.split("\t") for line in label_file.read_text("utf-8").splitlines()]
    samples = [{"jpg": (label_file.parent / name).read_bytes(), "txt": label.encode()} for name, label in rows]
    with streaming.MDSWriter(out=target, columns={"jpg": "bytes", "txt": "bytes"}, size_limit=shard_bytes) as writer:
        for number in range(count):
            writer.write(samples[number % len(samples)])


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write_mds(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
    else:
        time_epoch(_batches)
