"""One worker, as the loader sees it."""

import pickle
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ppdata.batching.batch_maker import BatchMaker
from ppdata.loader.batch_memory import BatchMemory
from ppdata.loader.messages import Answer, Request
from ppdata.loader.processes import ProcessGroup
from ppdata.loader.worker_loop import serve


class Worker:
    """Making one starts its process."""

    def __init__(
        self, group: ProcessGroup, batch_maker: BatchMaker, worker_count: int, prepare_framework: Callable[[], None]
    ) -> None:
        self._batch_maker = batch_maker
        self.memory = BatchMemory(worker_count)
        self.pid, self.connection = group.fork(partial(serve, batch_maker, self.memory, prepare_framework))
        self.open_requests: deque[list[int]] = deque()  # the batch numbers of each request that has no answer yet
        self._last_progress: list[int] | None = None
        self._seconds_without_progress = 0.0

    def request(self, batch_numbers: list[int]) -> None:
        self.open_requests.append(batch_numbers)
        request = Request(batch_numbers, self.memory.take_released_blocks())
        with suppress(ConnectionError):  # if the worker has died, the next `receive` finds that
            self.connection.send_bytes(pickle.dumps(request))

    def receive(self) -> tuple[list[int], Answer] | None:
        """The batch numbers of the oldest request, and its answer. None if the worker has died."""
        try:
            message = self.connection.recv_bytes()
        except (EOFError, OSError):
            return None
        self._last_progress = None
        return self.open_requests.popleft(), self.memory.loads(message)

    def count_waiting(self, seconds: float) -> float:
        """Add the seconds that the loader has just waited. Returns how long it has waited on the current sample."""
        progress = self.memory.progress.tolist()
        if progress == self._last_progress:
            self._seconds_without_progress += seconds
        else:
            self._seconds_without_progress = 0
        self._last_progress = progress
        return self._seconds_without_progress

    def current_batch(self) -> int | None:
        """The batch that it has started and not yet delivered. One that only waits in its pipe does not count."""
        number = self.memory.current_batch
        return number if self.open_requests and number in self.open_requests[0] else None

    def describe_current_work(self) -> str:
        current = self.memory.current_sample.get()
        if current is None:
            return "collating a batch"
        dataset_number, index = current
        return self._batch_maker.datasets[dataset_number].records.locate(index)
