"""The `paddle.io.DataLoader` that users iterate."""

import logging
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import paddle

from ppdata.assemble import Assembly
from ppdata.loader.cursor import Cursor
from ppdata.loader.ledger import EpochAudit, Ledger
from ppdata.loader.tensors import TensorMaker
from ppdata.processes import can_fork_workers
from ppdata.stats import Stats


def rank_and_world_size() -> tuple[int, int]:
    return paddle.distributed.get_rank(), paddle.distributed.get_world_size()


class DataLoader(paddle.io.DataLoader):
    """Each iteration is the next epoch. None of Paddle's own machinery runs, so the base class is not initialised."""

    def __init__(self, assembly: Assembly, device: Any, logger: logging.Logger, epoch: int = 0) -> None:
        name, dataset, pipeline, settings = assembly
        self.dataset = dataset
        self.field_names = pipeline.field_names
        self.num_workers = settings.num_workers
        self.batch_sampler = self._cursor = Cursor(pipeline, epoch)
        self.batch_size = self._cursor.batch_size
        dataset.follow(self._cursor)
        self._pipeline = pipeline
        self._ledger = Ledger(name, logger, pipeline.bad_ratios, [sum(member.pool.sizes) for member in dataset.members])
        self._tensor_maker = TensorMaker(device)
        self._lock = threading.RLock()  # threads that iterate this loader take turns, one batch at a time
        self._workers = None
        if self.num_workers and can_fork_workers():
            from ppdata.loader.workers import Workers

            self._workers = Workers(pipeline, self.num_workers, settings.prefetch, settings.timeout, logger)
            weakref.finalize(self, self._workers.close)
        elif self.num_workers:
            logger.warning("Workers need Linux. The same batches are made in this process, as with num_workers: 0.")

    def __len__(self) -> int:
        return len(self._cursor)

    def __iter__(self) -> Iterator[Any]:
        with self._lock:
            return _Locked(self._batches(*self._cursor.begin()), self._lock)

    def __call__(self) -> Iterator[Any]:
        return iter(self)

    def __enter__(self) -> "DataLoader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def stats(self) -> Stats:
        return self._ledger.stats

    @property
    def worker_pids(self) -> list[int]:
        return self._workers.pids if self._workers else []

    def set_epoch(self, epoch: int) -> None:
        self._cursor.jump(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self._cursor.state_dict()

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        self._cursor.set_state_dict(state)

    def close(self) -> None:
        """Stop the workers and free their memory. Tensors stay valid, and iterating again starts new workers."""
        with self._lock:
            if self._workers:
                self._workers.close()
            self._tensor_maker.close()

    def _batches(self, iteration: object, epoch: int, first_step: int) -> Iterator[Any]:
        audit = EpochAudit(self._ledger)
        steps = len(self)
        for step in range(first_step, steps):
            if self._workers:
                batch, report = self._workers.get(epoch * steps + step)
            else:
                batch, report = self._pipeline.run(epoch, step, np.empty)
            audit.record(report)
            # Before the last batch, not after it: PaddleOCR's trainer never asks for one more.
            if step == steps - 1:
                audit.finish(self._pipeline.plan.dropped)
            tensors = [] if batch is None else [self._to_tensors(batch)]
            self._cursor.advance(iteration)
            del batch  # so that its memory is free as soon as the caller has done with it
            if tensors:
                yield tensors.pop()

    def _to_tensors(self, batch: Any) -> Any:
        return self._tensor_maker.make(batch, self._workers.peek() if self._workers else None)


class _Locked(Iterator[Any]):
    """An iterator that several threads may share."""

    def __init__(self, batches: Iterator[Any], lock: AbstractContextManager[Any]) -> None:
        self._batches = batches
        self._lock = lock

    def __next__(self) -> Any:
        with self._lock:
            return next(self._batches)
