"""Each other loader in its sensible setups. They run in an environment of their own, which has no ppdata.

All do the image work of PP-OCRv6's `Eval` chain: decode, resize to the line's height, normalize and pad. None encodes
a label or makes a Paddle tensor, as ppdata also does. No setup has more than twice as many workers as ppdata.
"""

import math
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import cv2
import numpy as np

cv2.setNumThreads(0)  # The loaders have threads and processes of their own.


class Job(NamedTuple):
    files: list[str]
    height: int
    width: int
    batch_size: int
    workers: int


def _load_into(out: np.ndarray, path: str) -> np.ndarray:
    _, height, width = out.shape
    image = cv2.imread(path)
    used_width = min(width, math.ceil(height * image.shape[1] / image.shape[0]))
    resized = cv2.resize(image, (used_width, height))
    out[:, :, :used_width] = cv2.dnn.blobFromImage(resized, 1 / 127.5, mean=(127.5, 127.5, 127.5))[0]
    return out


def _load(height: int, width: int, path: str) -> np.ndarray:
    return _load_into(np.zeros((3, height, width), np.float32), path)


def _load_batch(height: int, width: int, paths: list[str]) -> np.ndarray:
    batch = np.zeros((len(paths), 3, height, width), np.float32)
    for row, path in zip(batch, paths, strict=True):
        _load_into(row, path)
    return batch


def _dali(job: Job, threads_per_worker: int) -> Iterator[Any]:
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali import math as dali_math

    @pipeline_def(batch_size=job.batch_size, num_threads=job.workers * threads_per_worker, device_id=None)
    def lines_of_text() -> Any:
        content, _ = fn.readers.file(files=job.files)
        shape = fn.peek_image_shape(content, dtype=types.FLOAT)
        image = fn.decoders.image(content, device="cpu", output_type=types.BGR)
        used_width = dali_math.min(dali_math.ceil(job.height * shape[1] / shape[0]), job.width)
        image = fn.resize(image, resize_x=used_width, resize_y=job.height, antialias=False)
        return fn.crop_mirror_normalize(
            image, crop=(job.height, job.width), crop_pos_x=0, out_of_bounds_policy="pad", mean=[127.5], std=[127.5]
        )

    pipeline = lines_of_text()
    pipeline.build()
    while True:
        yield pipeline.run()[0]


def _spdl(job: Job, task: str, uses_processes: bool = False) -> Iterator[Any]:
    """A task is a `sample` or a whole `batch`."""
    from spdl.pipeline import PipelineBuilder

    builder = PipelineBuilder().add_source(cycle(job.files))
    if task == "sample":
        builder.pipe(partial(_load, job.height, job.width), concurrency=job.workers)
        builder.aggregate(job.batch_size).pipe(np.stack)
    else:
        executor = ProcessPoolExecutor(job.workers, multiprocessing.get_context("spawn")) if uses_processes else None
        builder.aggregate(job.batch_size)
        builder.pipe(partial(_load_batch, job.height, job.width), concurrency=job.workers, executor=executor)
    pipeline = builder.add_sink().build(num_threads=job.workers)
    with pipeline.auto_stop():
        yield from pipeline


def _grain(job: Job, task: str, uses_processes: bool) -> Iterator[Any]:
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    dataset = grain.MapDataset.source(job.files).repeat()
    if task == "sample":
        dataset = dataset.map(partial(_load, job.height, job.width)).batch(job.batch_size)
    else:
        dataset = dataset.batch(job.batch_size, batch_fn=list).map(partial(_load_batch, job.height, job.width))
    if not uses_processes:
        return iter(dataset.to_iter_dataset(grain.ReadOptions(job.workers, prefetch_buffer_size=2 * job.workers)))
    in_one_thread = dataset.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    return iter(in_one_thread.mp_prefetch(grain.MultiprocessingOptions(job.workers, per_worker_buffer_size=2)))


def _load_with_torchvision(height: int, width: int, path: str) -> Any:
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms.v2 import functional

    image = decode_image(path, "RGB")
    used_width = min(width, math.ceil(height * image.shape[2] / image.shape[1]))
    resized = functional.resize(image, [height, used_width], antialias=False)  # It is quickest on uint8.
    out = torch.zeros(3, height, width)
    out[:, :, :used_width].copy_(resized).div_(127.5).sub_(1)
    return out


class _Files:
    def __init__(self, job: Job, load: Callable[[int, int, str], Any]) -> None:
        self._job = job
        self._load = load

    def __len__(self) -> int:
        return len(self._job.files)

    def __getitem__(self, index: int) -> Any:
        return self._load(self._job.height, self._job.width, self._job.files[index])


def _pytorch(job: Job, load: Callable[[int, int, str], Any]) -> Iterator[Any]:
    from torch.utils.data import DataLoader

    loader = DataLoader(_Files(job, load), job.batch_size, num_workers=job.workers, persistent_workers=True)
    while True:
        yield from loader


SETUPS: dict[str, dict[str, Callable[[Job], Iterator[Any]]]] = {
    "DALI": {
        "a thread for each worker": partial(_dali, threads_per_worker=1),
        "twice as many threads": partial(_dali, threads_per_worker=2),
    },
    "SPDL": {
        "samples on threads": partial(_spdl, task="sample"),
        "batches on threads": partial(_spdl, task="batch"),
        "batches in processes": partial(_spdl, task="batch", uses_processes=True),
    },
    "Grain": {
        "batches on threads": partial(_grain, task="batch", uses_processes=False),
        "samples in processes": partial(_grain, task="sample", uses_processes=True),
        "batches in processes": partial(_grain, task="batch", uses_processes=True),
    },
    "PyTorch": {
        "torchvision": partial(_pytorch, load=_load_with_torchvision),
        "OpenCV": partial(_pytorch, load=_load),
    },
}


def other_loaders_batches(name: str, files: list[str], section: dict[str, Any]) -> Iterator[list[Any]]:
    """`name` is a loader and its setup, such as `SPDL: batches on threads`. `section` is a config's `Eval`."""
    loader, _, setup = name.partition(": ")
    resize = next(step["RecResizeImg"] for step in section["dataset"]["transforms"] if "RecResizeImg" in step)
    _, height, width = resize["image_shape"]
    settings = section["loader"]
    job = Job(files, height, width, settings["batch_size_per_card"], settings["num_workers"])
    for images in SETUPS[loader][setup](job):
        yield [images]
