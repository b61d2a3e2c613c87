"""The least that any loader must do: read each record, decode its image in full, and write its tensors' bytes once.

ppdata only tells which images a config reads, and how large its tensors are. The timed loop has none of ppdata's code.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import cv2
import lmdb
import numpy as np

from benchmarks.floor_decoders import Decoder, fastest_decoder
from ppdata.base.context import Context
from ppdata.builder import build_parts

_MAX_IMAGES = 1200
_MAX_BYTES_OF_IMAGES = 400_000_000
_BATCHES_TO_SIZE = 2
_REUSED_SAMPLES = 8  # Each process writes to this many samples' memory in turn.
_BYTES_IN_A_MESSAGE = 2_000_000  # A process reports after it has read and written this much.


class _Work(NamedTuple):
    samples: list[tuple[bytes, ...]]  # for each sample, the paths or the LMDB's keys of its images
    read: Callable[[bytes], bytes]
    decode: Decoder
    sample_bytes: int


def floor_batches(config: dict[str, Any], mode: str) -> Iterator[Any]:
    cv2.setNumThreads(0)
    parts = build_parts(config, mode)
    batch_maker, settings = parts.batch_maker, parts.settings
    made = [batch_maker.make(0, step % batch_maker.plan.steps, np.empty) for step in range(_BATCHES_TO_SIZE)]
    sample_count = sum(report.delivered for _, report in made)
    sample_bytes = sum(_bytes_in(batch) for batch, _ in made) // sample_count
    rows_a_sample = sum(len(batch[0]) for batch, _ in made) // sample_count  # rates count rows, and RotNet makes four

    section = config[mode]["dataset"]
    dataset = batch_maker.datasets[0]
    if section["name"].startswith("LMDB"):
        samples, read = _images_in_lmdb(section, len(dataset.records))
    else:
        samples, read = _images_as_files(dataset), _read_file
    is_gray = getattr(dataset.ops[0], "img_mode", None) == "L"
    decode = fastest_decoder((read(name) for names in samples for name in names), is_gray)

    done = multiprocessing.SimpleQueue()
    for _ in range(max(1, settings.num_workers)):
        work = _Work(samples, read, decode, sample_bytes)
        multiprocessing.get_context("fork").Process(target=_work, args=(work, done)).start()
    while True:
        yield [range(done.get() * rows_a_sample)]


def _bytes_in(field: Any) -> int:
    if isinstance(field, dict | list | tuple):
        return sum(map(_bytes_in, field.values() if isinstance(field, dict) else field))
    return getattr(field, "nbytes", 0)


def _images_in_lmdb(section: dict[str, Any], count: int) -> tuple[list[tuple[bytes, ...]], Callable[[bytes], bytes]]:
    patterns = (b"image_hr-%09d", b"image_lr-%09d") if section["name"].endswith("SR") else (b"image-%09d",)
    numbers = Random(0).sample(range(1, count + 1), count)
    transaction = lmdb.open(section["data_dir"], readonly=True, lock=False).begin()
    return [tuple(pattern % number for pattern in patterns) for number in numbers], transaction.get


def _images_as_files(dataset: Any) -> list[tuple[bytes, ...]]:
    """Copy each distinct image to a plain file. So the floor does not pay for an archive or for finding a record."""
    folder = Path(tempfile.mkdtemp())
    path_by_content: dict[bytes, bytes] = {}
    samples: list[tuple[bytes, ...]] = []
    read_bytes = 0
    for index in range(min(_MAX_IMAGES, len(dataset.records))):
        content = dataset.records.read(index, Context(index)).get("image")
        if not isinstance(content, bytes):  # A rendered image has no file.
            samples.append(())
            continue
        if content not in path_by_content:
            (folder / str(index)).write_bytes(content)
            path_by_content[content] = bytes(folder / str(index))
        samples.append((path_by_content[content],))
        read_bytes += len(content)
        if read_bytes > _MAX_BYTES_OF_IMAGES:
            break
    return samples


def _read_file(path: bytes) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    content = os.read(descriptor, os.fstat(descriptor).st_size)
    os.close(descriptor)
    return content


def _work(work: _Work, done: Any) -> None:
    np.empty(31 << 20, np.uint8)  # After a large block is freed, glibc keeps such blocks, and page faults stop.
    places = cycle(np.zeros((_REUSED_SAMPLES, work.sample_bytes), np.uint8))
    unsent_samples = 0
    unsent_bytes = 0
    for names in cycle(work.samples):
        for name in names:
            content = work.read(name)
            work.decode(content)
            unsent_bytes += len(content)
        next(places).fill(1)
        unsent_samples += 1
        unsent_bytes += work.sample_bytes
        if unsent_bytes > _BYTES_IN_A_MESSAGE:
            done.put(unsent_samples)
            unsent_samples = 0
            unsent_bytes = 0
