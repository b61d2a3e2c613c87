"""One worker, as the loader sees it."""

import pickle
from collections import deque
from contextlib import suppress

from ppdata.batching.batch_maker import BatchMaker
from ppdata.batching.current_sample import CurrentSample
from ppdata.loader.batch_memory import BatchMemory
from ppdata.loader.messages import Answer, Request, SentError
from ppdata.loader.processes import ProcessGroup
from ppdata.loader.progress import Progress
from ppdata.loader.worker_loop import DETAILS_OF_PROGRESS


class Worker:
    """Making one starts its process."""

    def __init__(self, group: ProcessGroup, batch_maker: BatchMaker, worker_count: int) -> None:
        self._batch_maker = batch_maker
        self.memory = BatchMemory(worker_count)
        self.progress = Progress(DETAILS_OF_PROGRESS)
        self.child = group.start(self.memory.shared, self.progress)
        self.connection = self.child.connection
        self.open_requests: deque[list[int]] = deque()  # the batch numbers of each request that has no answer yet

    def request(self, batch_numbers: list[int]) -> None:
        self.open_requests.append(batch_numbers)
        request = Request(batch_numbers, self.memory.take_released_blocks())
        with suppress(OSError):  # if the worker has died, the next `receive` finds that
            self.connection.send_bytes(pickle.dumps(request))

    def receive(self) -> tuple[list[int], Answer] | None:
        """The batch numbers of the oldest request, and its answer. None if the worker has died."""
        try:
            message = self.connection.recv_bytes()
        except (EOFError, OSError):
            return None
        self.progress.restart_clock()
        answer = self.memory.loads(message)
        if isinstance(answer, SentError):  # the worker could not start
            answer.raise_here()
        return self.open_requests.popleft(), answer

    def current_batch(self) -> int | None:
        """The batch that it has started and not yet delivered. One that only waits in its pipe does not count."""
        number = self.progress.task
        return number if self.open_requests and number in self.open_requests[0] else None

    def describe_current_work(self) -> str:
        if not self.progress.has_started:
            return "its start"
        current = CurrentSample(self.progress.details).get()
        if current is None:
            return "collating a batch"
        dataset_number, index = current
        return self._batch_maker.datasets[dataset_number].records.locate(index)
