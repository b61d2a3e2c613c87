"""The loader that users iterate. It gives NumPy arrays. Paddle's and PyTorch's loaders are subclasses of it."""

import logging
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from ppdata.base.report import Report
from ppdata.base.samples import Batch
from ppdata.base.stats import Stats, Tally
from ppdata.loader.assembly import LoaderParts
from ppdata.loader.epoch_report import EpochReport
from ppdata.loader.position import Iteration, Position
from ppdata.loader.starting.parcel import CannotBeSent
from ppdata.loader.workers import Workers

_Loader = TypeVar("_Loader", bound="NumpyLoader")


class NumpyLoader:
    """Each iteration is the next epoch.

    with build_dataloader(config, "Train", tensors="numpy") as loader:
        for images, labels, lengths in loader:
            ...
        print(loader.stats)
    """

    def __init__(self, parts: LoaderParts, logger: logging.Logger, epoch: int = 0) -> None:
        self._mode = parts.mode
        self._batch_maker = parts.batch_maker
        self._position = Position(parts.batch_maker, parts.replan, epoch)
        self._tally = Tally(logger)
        self._lock = threading.RLock()  # threads that iterate this loader take turns, one batch at a time
        self.dataset = parts.dataset
        self.dataset.follow(self._position)
        self.batch_sampler = self._position  # PaddleOCR's trainer calls its `set_epoch`
        self.batch_size = self._position.batch_size
        self.field_names = parts.batch_maker.field_names
        self.num_workers = parts.settings.num_workers
        self.must_have_workers = True  # if false, a dataset that cannot be sent to them is loaded in this process
        self._logger = logger
        self._workers: Workers | None = None
        if self.num_workers:
            self._workers = Workers(parts.batch_maker, parts.settings, logger, self._prepare_worker)
            weakref.finalize(self, self._workers.close)

    def __len__(self) -> int:
        return len(self._position)

    def __iter__(self) -> Iterator[Any]:
        with self._lock:
            return _SharedIterator(self._batches(self._position.begin_iteration()), self._lock)

    def __call__(self) -> Iterator[Any]:
        """PaddleOCR's scripts also iterate `loader()`."""
        return iter(self)

    def __enter__(self: _Loader) -> _Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def stats(self) -> Stats:
        return self._tally.stats

    @property
    def epochs_done(self) -> float:
        """It is 2.5 in the middle of epoch 2. It goes on smoothly when the number of ranks changes."""
        return self._position.epochs_done

    @property
    def worker_pids(self) -> list[int]:
        return self._workers.pids if self._workers else []

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. Epochs count from 0."""
        self._position.go_to_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position of the next batch. It can be saved as JSON."""
        return self._position.state_dict()

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        self._position.set_state_dict(state)

    def close(self) -> None:
        """Stop the workers and free their memory. Batches stay valid, and iterating again starts new workers."""
        with self._lock:
            if self._workers:
                self._workers.close()

    def _convert(self, batch: Batch) -> Any:
        """Turn a batch into what the caller gets."""
        return map_arrays(lambda array: array, batch)

    @staticmethod
    def _prepare_worker() -> None:
        """Runs once in each new worker. A spawned worker imports the module that defines it."""

    def _next_batch_if_ready(self) -> Batch | None:
        return self._workers.peek() if self._workers else None

    def _batches(self, iteration: Iteration) -> Iterator[Any]:
        epoch_report = EpochReport(self._mode, self._batch_maker, self._tally)
        timetable = self._batch_maker.timetable
        step_count = timetable.steps_in(iteration.epoch)
        for step in range(iteration.first_step, step_count):
            batch, report = self._make(iteration.epoch, step)
            epoch_report.add(report)
            # This comes before the last batch, since PaddleOCR's trainer never asks for one after that.
            if step == step_count - 1:
                epoch_report.finish(timetable.dropped_in(iteration.epoch))
            # We keep no reference to the batch, so that its memory is free as soon as the caller drops it.
            # A variable would keep it alive during `yield`, so it passes through a list that `pop` empties.
            ready = [] if batch is None else [self._convert(batch)]
            del batch
            self._position.advance(iteration)
            if ready:
                yield ready.pop()

    def _make(self, epoch: int, step: int) -> tuple[Batch | None, Report]:
        if self._workers:
            try:
                return self._workers.get(epoch, step)
            except CannotBeSent as error:
                if self.must_have_workers:
                    raise
                self._logger.warning(f"ppdata: {error} The loader runs without workers.")
                self._workers = None
                self.num_workers = 0
        return self._batch_maker.make(epoch, step, np.empty)


class _SharedIterator(Iterator[Any]):
    """An iterator that several threads may use."""

    def __init__(self, batches: Iterator[Any], lock: AbstractContextManager[Any]) -> None:
        self._batches = batches
        self._lock = lock

    def __next__(self) -> Any:
        with self._lock:
            return next(self._batches)


def map_arrays(function: Callable[[np.ndarray], object], batch: object) -> Any:
    """The batch, with `function` applied to each array of numbers. An array of texts or objects becomes a list."""
    if isinstance(batch, np.ndarray):
        holds_numbers = batch.dtype.kind in "biufc"
        return function(batch) if holds_numbers else batch.tolist()
    if isinstance(batch, list | tuple):
        return [map_arrays(function, field) for field in batch]
    if isinstance(batch, dict):
        return {key: map_arrays(function, field) for key, field in batch.items()}
    return batch
