"""Handing steps to workers, ahead of need, and replacing those that die."""

import logging
import pickle
import select
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ppdata.base.errors import WorkerError
from ppdata.batching.batch_maker import BatchMaker
from ppdata.loader.batch_memory import BatchMemory
from ppdata.loader.processes import ProcessGroup
from ppdata.loader.settings import LoaderOptions
from ppdata.loader.worker import serve

_POLL_SECONDS = 0.5
# A message costs as much as several words, so quick batches travel in runs.
_RUN_SECONDS = 0.004
_LONGEST_RUN = 16
# More requests could fill a worker's pipe. We would then wait for the worker, while it waits for us to take a batch.
_MAX_OPEN_RUNS = 16
_SECONDS_TO_REMEMBER_A_DEATH = 3600


class _Worker:
    def __init__(
        self, group: ProcessGroup, pipeline: BatchMaker, worker_count: int, prepare: Callable[[], None]
    ) -> None:
        self.arena = BatchMemory(worker_count)
        self.pid, self.connection = group.fork(partial(serve, pipeline, self.arena, prepare))
        self.runs: deque[list[int]] = deque()
        self._last_seen: object = None
        self._stalled_seconds = 0.0

    def send(self, numbers: list[int]) -> None:
        self.runs.append(numbers)
        with suppress(ConnectionError):  # the next read finds that it has died
            self.connection.send_bytes(pickle.dumps((numbers, self.arena.take_released())))

    def stalled_for(self, waited: float) -> float:
        """How long we have waited on the sample that it has in hand."""
        seen = self.arena.progress.tolist()
        self._stalled_seconds = self._stalled_seconds + waited if seen == self._last_seen else 0
        self._last_seen = seen
        return self._stalled_seconds

    def answered(self) -> list[int]:
        self._last_seen = None
        return self.runs.popleft()

    def current_batch(self) -> int | None:
        """The batch that it has started and not yet delivered. One that only waits in its pipe is not to blame."""
        number = self.arena.current_batch
        return number if self.runs and number in self.runs[0] else None


class Workers:
    """They start when first needed, and again after `close`. A batch's number counts on across epochs."""

    def __init__(
        self, pipeline: BatchMaker, settings: LoaderOptions, logger: logging.Logger, prepare_worker: Callable[[], None]
    ) -> None:
        self._pipeline = pipeline
        self._count = settings.num_workers
        self._prefetch = settings.prefetch
        self._timeout = settings.timeout
        self._prepare_worker = prepare_worker
        self._logger = logger
        self._group: ProcessGroup | None = None
        self._workers: list[_Worker] = []
        self._results: dict[int, tuple[Any, Any]] = {}
        self._fatal_once: set[int] = set()
        self._death_times: list[float] = []
        self._next = self._unrequested = 0  # all numbers from the first to before the second are on their way
        self._run_length, self._runs_ahead = 1, self._count * self._prefetch

    @property
    def pids(self) -> list[int]:
        return [worker.pid for worker in self._workers]

    def get(self, number: int) -> tuple[Any, Any]:
        """A batch and its report."""
        if number != self._next:
            self._results, self._next, self._unrequested = {}, number, number
        try:
            while number not in self._results:
                self._request()
                self._receive(_POLL_SECONDS)
            batch, report = self._results.pop(number)
            self._fatal_once.discard(number)
            self._next = number + 1
            if self._has_room():
                while self._receive(0):
                    pass
                self._request()
        except BaseException:
            self.close()  # an interrupt may have cut a message in two
            raise
        if isinstance(batch, Exception):
            raise batch from (WorkerError(f"In a worker:\n{report}") if report else None)
        return batch, report

    def peek(self) -> Any:
        """The next batch if it has arrived, or else None."""
        batch, _ = self._results.get(self._next, (None, None))
        return None if isinstance(batch, Exception) else batch

    def close(self) -> None:
        group, workers = self._group, self._workers
        self._group, self._workers, self._results = None, [], {}
        if group is not None:
            group.close()
        for worker in workers:
            worker.arena.close()

    def _has_room(self) -> bool:
        return self._unrequested + self._run_length <= self._next + self._runs_ahead * self._run_length

    def _request(self) -> None:
        if self._group is None or self._group.is_stopped:
            self.close()
            self._group, self._unrequested = ProcessGroup(), self._next
            for _ in range(self._count):
                self._workers.append(_Worker(self._group, self._pipeline, self._count, self._prepare_worker))
        self._unrequested = max(self._unrequested, self._next)
        while self._has_room():
            least_busy = min(self._workers, key=lambda worker: len(worker.runs))
            if len(least_busy.runs) >= _MAX_OPEN_RUNS:
                break
            run = range(self._unrequested, self._unrequested + self._run_length)
            self._unrequested = run.stop
            requested = {number for worker in self._workers for own in worker.runs for number in own}
            if numbers := [number for number in run if number not in requested and number not in self._results]:
                least_busy.send(numbers)

    def _receive(self, seconds: float) -> bool:
        """Take one answer from each worker that has one. Returns whether any had."""
        if self._group is None or self._group.is_stopped:
            return False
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
                    self._accept(worker.answered(), *worker.arena.loads(message))
            elif worker.runs and self._timeout and worker.stalled_for(waited) > self._timeout:
                raise WorkerError(
                    f"A worker has spent over {self._timeout:g} s on {self._describe_current_sample(worker)}. "
                    "Check that sample and its storage, or raise the loader's `timeout`."
                )
        return bool(ready)

    def _accept(self, numbers: list[int], results: list[Any], seconds: float, waits_on_storage: bool) -> None:
        self._run_length = max(1, min(_LONGEST_RUN, int(_RUN_SECONDS / max(seconds, 1e-9))))
        # With one more, a worker knows its next batch when it starts on this one, and can read for it meanwhile.
        self._runs_ahead = self._count * (self._prefetch + waits_on_storage)
        stop = max(self._unrequested, self._next + self._runs_ahead)
        self._results.update(pair for pair in zip(numbers, results, strict=True) if self._next <= pair[0] < stop)

    def _replace(self, dead: _Worker) -> None:
        if self._group is None or self._group.is_stopped:
            return
        # Forked first: until the dead one is reaped, it keeps the group's id alive.
        self._workers[self._workers.index(dead)] = _Worker(
            self._group, self._pipeline, self._count, self._prepare_worker
        )
        fate = f"A worker {self._group.remove(dead.pid, dead.connection)}"
        doing, number = self._describe_current_sample(dead), dead.current_batch()
        dead.arena.close()
        self._unrequested = self._next
        if number in self._fatal_once:
            self._fatal_once.discard(number)
            error = WorkerError(
                f"{fate} on {doing}, and so had the one before it. If memory ran out, lower the batch size or "
                "num_workers. Otherwise remove that sample, or debug it with num_workers: 0."
            )
            self._results[number] = error, ""
        else:
            self._count_death(f"{fate} on {doing}")
            self._fatal_once.update([] if number is None else [number])
            self._logger.warning(f"{fate}. A new one takes over, with the same batches.")

    def _count_death(self, description: str) -> None:
        """Workers that keep dying show a fault that no single sample explains, so the run must not go on."""
        now = time.monotonic()
        recent = [moment for moment in self._death_times if now - moment < _SECONDS_TO_REMEMBER_A_DEATH]
        self._death_times = [*recent, now]
        deaths = len(self._death_times)
        if deaths > 2 * self._count + 3:  # something outside may well kill all workers once or twice
            self._death_times = []
            raise WorkerError(
                f"Workers keep dying: {deaths} have died within an hour. The last time: {description}. "
                "If memory ran out, lower the batch size or num_workers. Otherwise a library or an operator "
                "crashes. Find it with num_workers: 0."
            )

    def _describe_current_sample(self, worker: _Worker) -> str:
        current = worker.arena.current_sample.get()
        if current is None:
            return "collating a batch"
        dataset_number, index = current
        return self._pipeline.datasets[dataset_number].records.locate(index)
