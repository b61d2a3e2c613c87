"""Handing steps to workers, ahead of need, and replacing those that die."""

import logging
import pickle
import select
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ppdata.errors import WorkerError
from ppdata.loader.arena import Arena
from ppdata.loader.worker import serve
from ppdata.pipeline import NO_SAMPLE, Pipeline
from ppdata.processes import ProcessGroup

Position = tuple[int, int]  # epoch, step
_POLL_SECONDS = 0.5


class _Worker:
    def __init__(self, group: ProcessGroup, pipeline: Pipeline, worker_count: int) -> None:
        self.arena = Arena(worker_count)
        self.arena.in_hand[0] = NO_SAMPLE
        self.pid, self.connection = group.fork(partial(serve, pipeline, self.arena))
        self.queue: deque[Position] = deque()
        self._last_seen: object = None
        self._stalled_seconds = 0.0

    def send(self, position: Position) -> None:
        self.queue.append(position)
        with suppress(ConnectionError):  # the next read finds that it has died
            self.connection.send_bytes(pickle.dumps((position, self.arena.take_released())))

    def stalled_for(self, waited: float) -> float:
        """How long we have waited on the sample that it has in hand."""
        seen = self.queue[0], self.arena.in_hand.tolist()
        self._stalled_seconds = self._stalled_seconds + waited if seen == self._last_seen else 0
        self._last_seen = seen
        return self._stalled_seconds

    def answered(self) -> Position:
        self._last_seen = None
        return self.queue.popleft()


class Workers:
    """They start when first needed, and again after `close`."""

    def __init__(self, pipeline: Pipeline, count: int, prefetch: int, timeout: float, logger: logging.Logger) -> None:
        self._pipeline = pipeline
        self._count = count
        self._ahead = count * prefetch
        self._timeout = timeout
        self._logger = logger
        self._group: ProcessGroup | None = None
        self._workers: list[_Worker] = []
        self._results: dict[Position, tuple[Any, Any]] = {}
        self._fatal_once: set[Position] = set()

    @property
    def pids(self) -> list[int]:
        return [worker.pid for worker in self._workers]

    def get(self, position: Position) -> tuple[Any, Any]:
        """A step's batch and report."""
        window = [position]
        for _ in range(self._ahead):
            window.append(self.after(window[-1]))
        try:
            while position not in self._results:
                self._request(window[:-1])
                self._receive(_POLL_SECONDS)
            batch, report = self._results.pop(position)
            self._fatal_once.discard(position)
            self._receive(0)
            self._request(window[1:])
        except BaseException:
            self.close()  # an interrupt may have cut a message in two
            raise
        if isinstance(batch, Exception):
            raise batch from (WorkerError(f"In a worker:\n{report}") if report else None)
        return batch, report

    def peek(self, position: Position) -> Any:
        """A step's batch if it has arrived, or else None."""
        batch, _ = self._results.get(position, (None, None))
        return None if isinstance(batch, Exception) else batch

    def after(self, position: Position) -> Position:
        epoch, step = position
        return (epoch, step + 1) if step + 1 < self._pipeline.plan.steps else (epoch + 1, 0)

    def close(self) -> None:
        group, workers = self._group, self._workers
        self._group, self._workers, self._results = None, [], {}
        if group is not None:
            group.close()
        for worker in workers:
            worker.arena.close()

    def _request(self, positions: Sequence[Position]) -> None:
        if self._group is None or self._group.is_stopped:
            self.close()
            self._group = ProcessGroup()
            for _ in range(self._count):
                self._workers.append(_Worker(self._group, self._pipeline, self._count))
        self._results = {position: result for position, result in self._results.items() if position in positions}
        requested = {position for worker in self._workers for position in worker.queue}
        for position in positions:
            if position not in requested and position not in self._results:
                min(self._workers, key=lambda worker: len(worker.queue)).send(position)

    def _receive(self, seconds: float) -> None:
        if self._group is None or self._group.is_stopped:
            return
        start = time.monotonic()
        poll = select.poll()
        for worker in self._workers:
            poll.register(worker.connection, select.POLLIN)
        ready = dict(poll.poll(1000 * seconds))
        waited = min(time.monotonic() - start, seconds)  # not the time for which this process was suspended
        for worker in list(self._workers):
            if worker.connection.fileno() in ready:
                try:
                    message = worker.connection.recv_bytes()
                except (EOFError, OSError):
                    self._replace(worker)
                else:
                    self._results[worker.answered()] = worker.arena.loads(message)
            elif worker.queue and self._timeout and worker.stalled_for(waited) > self._timeout:
                raise WorkerError(
                    f"A worker has spent over {self._timeout:g} s on {self._in_hand(worker)}. "
                    "Check that sample and its storage, or raise the loader's `timeout`."
                )

    def _replace(self, dead: _Worker) -> None:
        if self._group is None or self._group.is_stopped:
            return
        # Forked first: until the dead one is reaped, it keeps the group's id alive.
        self._workers[self._workers.index(dead)] = _Worker(self._group, self._pipeline, self._count)
        fate = f"A worker {self._group.remove(dead.pid, dead.connection)}"
        doing = self._in_hand(dead)
        dead.arena.close()
        if dead.queue and dead.queue[0] in self._fatal_once:
            self._fatal_once.discard(dead.queue[0])
            error = WorkerError(
                f"{fate} on {doing}, and so had the one before it. If memory ran out, lower the batch size or "
                "num_workers. Otherwise remove that sample, or debug it with num_workers: 0."
            )
            self._results[dead.queue[0]] = error, ""
        else:
            self._fatal_once.update(list(dead.queue)[:1])
            self._logger.warning(f"{fate}. A new one takes over, with the same batches.")

    def _in_hand(self, worker: _Worker) -> str:
        member, index = worker.arena.in_hand
        return "collating a batch" if member == NO_SAMPLE else self._pipeline.members[member].locate(index)
