"""Asking workers for batches before they are needed, and replacing a worker that dies."""

import logging
import time
from collections.abc import Callable
from functools import partial

from ppdata.base.errors import WorkerError
from ppdata.base.jit import prepare_to_load_kernels
from ppdata.base.report import Report
from ppdata.base.samples import Batch
from ppdata.batching.batch_maker import BatchMaker
from ppdata.loader.messages import Answer, Result, SentError
from ppdata.loader.processes import DEFAULT_START_METHOD, ProcessGroup, wait_for_messages
from ppdata.loader.settings import LoaderOptions
from ppdata.loader.starting.child import MAX_CHILDREN
from ppdata.loader.worker import Worker
from ppdata.loader.worker_loop import serve

_POLL_SECONDS = 0.5
# Sending a message takes as long as making several small samples.
# So one request asks for as many batches as take this long to make.
_SECONDS_FOR_A_REQUEST = 0.004
_MAX_BATCHES_IN_A_REQUEST = 16
# More requests could fill a worker's pipe. We would then wait for the worker, while it waits for us to take a batch.
_MAX_OPEN_REQUESTS = 16
_SECONDS_TO_REMEMBER_A_DEATH = 3600


class Workers:
    """The workers of one loader. They start when the first batch is needed, and again after `close`."""

    def __init__(
        self,
        batch_maker: BatchMaker,
        settings: LoaderOptions,
        logger: logging.Logger,
        prepare_framework: Callable[[], None],
    ) -> None:
        self._batch_maker = batch_maker
        self._timetable = batch_maker.timetable
        self._settings = settings
        self._logger = logger
        self._serve = partial(serve, batch_maker, prepare_framework)
        self._group: ProcessGroup | None = None
        self._workers: list[Worker] = []
        self._results: dict[int, Result] = {}  # by batch number
        # The caller is expected to ask for this batch next. From here on, batches are requested without a gap.
        self._next_number = 0
        self._first_unrequested = 0
        self._batches_in_a_request = 1
        self._requests_ahead = settings.num_workers * settings.prefetch
        self._batches_that_killed_a_worker: set[int] = set()
        self._death_times: list[float] = []

    @property
    def pids(self) -> list[int]:
        return [worker.child.pid for worker in self._workers]

    def get(self, epoch: int, step: int) -> tuple[Batch | None, Report]:
        """Wait for a batch."""
        if self._timetable is not self._batch_maker.timetable:  # the workers have a copy of the old one
            self.close()
            self._timetable = self._batch_maker.timetable
        number = self._timetable.number_of(epoch, step)
        if number != self._next_number:  # the caller has jumped, so what was made ahead is of no use
            self._results = {}
            self._next_number = number
            self._first_unrequested = number
        try:
            while number not in self._results:
                self._send_requests()
                self._receive(_POLL_SECONDS)
            result = self._results.pop(number)
            self._batches_that_killed_a_worker.discard(number)
            self._next_number = number + 1
            if self._may_request_more():
                while self._receive(0):
                    pass
                self._send_requests()
        except BaseException:
            self.close()  # an interrupt may have cut a message in two
            raise
        if isinstance(result, SentError):
            result.raise_here()
        return result

    def peek(self) -> Batch | None:
        """The next batch, if it has already arrived."""
        result = self._results.get(self._next_number)
        return None if result is None or isinstance(result, SentError) else result[0]

    def close(self) -> None:
        group, workers = self._group, self._workers
        self._group = None
        self._workers = []
        self._results = {}
        if group is not None:
            group.close()
        for worker in workers:
            worker.memory.close()

    def _running_group(self) -> ProcessGroup | None:
        """None before the start, after `close`, and after a signal handler has stopped the workers."""
        return None if self._group is None or self._group.is_stopped else self._group

    def _start_worker(self, group: ProcessGroup) -> Worker:
        return Worker(group, self._batch_maker, self._settings.num_workers)

    def _may_request_more(self) -> bool:
        batches_ahead = self._first_unrequested - self._next_number
        most_batches_ahead = self._requests_ahead * self._batches_in_a_request
        return batches_ahead + self._batches_in_a_request <= most_batches_ahead

    def _send_requests(self) -> None:
        if self._running_group() is None:
            self.close()
            start_method = self._settings.start_method or DEFAULT_START_METHOD
            if start_method == "fork":
                prepare_to_load_kernels()
            self._group = ProcessGroup(self._serve, start_method)
            self._first_unrequested = self._next_number
            for _ in range(min(self._settings.num_workers, MAX_CHILDREN)):
                self._workers.append(self._start_worker(self._group))
        self._first_unrequested = max(self._first_unrequested, self._next_number)
        while self._may_request_more():
            least_busy = min(self._workers, key=lambda worker: len(worker.open_requests))
            if len(least_busy.open_requests) >= _MAX_OPEN_REQUESTS:
                break
            wanted = range(self._first_unrequested, self._first_unrequested + self._batches_in_a_request)
            self._first_unrequested = wanted.stop
            # After a jump or a death, some of these are on their way already.
            requested = {number for worker in self._workers for request in worker.open_requests for number in request}
            numbers = [number for number in wanted if number not in requested and number not in self._results]
            if numbers:
                least_busy.request(numbers)

    def _receive(self, seconds: float) -> bool:
        """Wait up to `seconds`, and take one answer from each worker that has one. Returns whether any had."""
        if self._running_group() is None:
            return False
        start = time.monotonic()
        ready = wait_for_messages([worker.connection for worker in self._workers], seconds)
        waited = min(time.monotonic() - start, seconds)  # time in which this process was suspended does not count
        for worker in list(self._workers):
            if worker.connection not in ready:
                self._check_timeout(worker, waited)
            elif received := worker.receive():
                self._accept(*received)
            else:
                self._replace(worker)
        return bool(ready)

    def _check_timeout(self, worker: Worker, waited: float) -> None:
        timeout = self._settings.timeout
        if timeout and worker.open_requests and worker.progress.is_stuck(waited, timeout):
            raise WorkerError(
                f"A worker has spent over {timeout:g} s on {worker.describe_current_work()}. "
                "Check that sample and its storage, or raise the loader's `timeout`."
            )

    def _accept(self, numbers: list[int], answer: Answer) -> None:
        batches_that_fit = int(_SECONDS_FOR_A_REQUEST / max(answer.seconds_for_a_batch, 1e-9))
        self._batches_in_a_request = max(1, min(_MAX_BATCHES_IN_A_REQUEST, batches_that_fit))
        requests_for_a_worker = self._settings.prefetch
        if answer.waits_on_storage:
            # The worker then knows its next batch when it starts on this one, and can read for it meanwhile.
            requests_for_a_worker += 1
        self._requests_ahead = self._settings.num_workers * requests_for_a_worker
        still_wanted = range(self._next_number, max(self._first_unrequested, self._next_number + self._requests_ahead))
        for number, result in zip(numbers, answer.results, strict=True):
            if number in still_wanted:
                self._results[number] = result

    def _replace(self, dead: Worker) -> None:
        group = self._running_group()
        if group is None:
            return
        death = f"A worker {group.remove(dead.child)}"
        self._workers[self._workers.index(dead)] = self._start_worker(group)
        work = dead.describe_current_work()
        number = dead.current_batch()
        dead.memory.close()
        self._first_unrequested = self._next_number  # so that its batches are requested again
        if number in self._batches_that_killed_a_worker:
            self._batches_that_killed_a_worker.discard(number)
            error = WorkerError(
                f"{death} on {work}. The worker before it died on the same batch. If memory ran out, lower the "
                "batch size or num_workers. Otherwise remove that sample, or debug it with num_workers: 0."
            )
            self._results[number] = SentError(error, "")  # it is raised when the caller reaches this batch
            return
        self._count_death(f"{death} on {work}")
        if number is not None:
            self._batches_that_killed_a_worker.add(number)
        self._logger.warning(f"{death}. A new one takes over, with the same batches.")

    def _count_death(self, description: str) -> None:
        """Workers that keep dying show a fault that no single sample explains, so the run must not go on."""
        now = time.monotonic()
        recent = [moment for moment in self._death_times if now - moment < _SECONDS_TO_REMEMBER_A_DEATH]
        self._death_times = [*recent, now]
        deaths = len(self._death_times)
        if deaths > 2 * self._settings.num_workers + 3:  # something outside may well kill all workers once or twice
            self._death_times = []
            raise WorkerError(
                f"Workers keep dying: {deaths} have died within an hour. The last time: {description}. "
                "If memory ran out, lower the batch size or num_workers. Otherwise a library or an operator "
                "crashes. Find it with num_workers: 0."
            )
