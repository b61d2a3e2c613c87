"""Timing each step of a chain, and timing a whole loader."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from time import perf_counter
from typing import Any, Literal

import cv2

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.random_keys import global_generators_preserved
from ppdata.base.samples import FinishedSample
from ppdata.builder import build_dataloader
from ppdata.commands.first_epoch import first_epoch_samples
from ppdata.datasets.base import READ_STEP, Dataset
from ppdata.loader.assembly import LoaderParts
from ppdata.loader.numpy_loader import NumpyLoader
from ppdata.pixels.lazy.arrays import compute_all

WRITE_STEP = "write to the batch"
_WARM_UP_BATCHES_PER_WORKER = 2


def time_steps(parts: LoaderParts, seconds: float) -> dict[str, float]:
    """Make samples for about `seconds`, and give the mean seconds per sample of each step.

    An operator may leave lazy work, such as a warp. That work counts for the step that does it.
    """
    cv2.setNumThreads(0)  # as in a worker
    timer = _StepTimer()
    deadline = perf_counter() + seconds
    while True:
        for dataset, index, context in first_epoch_samples(parts):
            with suppress(BadSample):
                timer.time_sample(dataset, index, context)
            if perf_counter() > deadline:
                return timer.mean_seconds()


class _StepTimer:
    """Adds up the time of each step. The clock runs only during a step, so our own work is never counted."""

    def __init__(self) -> None:
        self._total_seconds: defaultdict[str, float] = defaultdict(float)
        self._sample_count = 0
        self._start = 0.0

    def time_sample(self, dataset: Dataset, index: int, context: Context) -> None:
        self._sample_count += 1
        self._time_read(dataset, index, context)
        sample = dataset.make_sample(index, context, observe=self._observe)
        self._start_clock()
        compute_all(sample)
        self._stop_clock(WRITE_STEP)

    def mean_seconds(self) -> dict[str, float]:
        return {step: total / self._sample_count for step, total in self._total_seconds.items()}

    def _time_read(self, dataset: Dataset, index: int, context: Context) -> None:
        """The read is timed apart from `make_sample`.

        With a user's code, `make_sample` saves and seeds the global random generators just before it reads. That can
        take longer than the read, and the loader does it only once for a whole batch.
        """
        unused_context = Context(context.key, context.epoch, context.shape)
        with global_generators_preserved(dataset.has_user_code):
            self._start_clock()
            dataset.records.read(index, unused_context)
            self._stop_clock(READ_STEP)

    def _observe(self, step: str, sample: FinishedSample) -> None:
        if step != READ_STEP:
            self._stop_clock(step)
        self._start_clock()

    def _start_clock(self) -> None:
        self._start = perf_counter()

    def _stop_clock(self, step: str) -> None:
        elapsed = perf_counter() - self._start
        self._total_seconds[step] += elapsed


def has_paddle() -> bool:
    return find_spec("paddle") is not None


def time_loader(config: Mapping[str, Any], mode: str, workers: int, seconds: float) -> float:
    """Give the samples per second of a loader with this many workers. The time to start them is not counted."""
    loader_section = {**config[mode]["loader"], "num_workers": workers}
    config = {**config, mode: {**config[mode], "loader": loader_section}}
    quiet_logger = logging.Logger("quiet", logging.ERROR)
    tensors: Literal["paddle", "numpy"] = "paddle" if has_paddle() else "numpy"
    with build_dataloader(config, mode, "cpu", quiet_logger, tensors=tensors) as loader:
        batches = _endless_batches(loader)
        for _ in range(_WARM_UP_BATCHES_PER_WORKER * workers + 1):
            next(batches)
        delivered_before = loader.stats.delivered
        start = perf_counter()
        elapsed = 0.0
        while elapsed < seconds:
            next(batches)
            elapsed = perf_counter() - start
        return (loader.stats.delivered - delivered_before) / elapsed


def _endless_batches(loader: NumpyLoader) -> Iterator[object]:
    while True:
        yield from loader
