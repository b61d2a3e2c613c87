"""What runs inside a worker: it takes a request, makes those batches, and sends them back."""

import gc
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from multiprocessing.connection import Connection

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from ppdata.base.errors import PpdataError
from ppdata.base.jit import expect_kernels
from ppdata.base.sharing import SharedBytes
from ppdata.batching.batch_maker import BatchMaker
from ppdata.batching.current_sample import CurrentSample
from ppdata.loader.batch_memory import Allocator
from ppdata.loader.messages import Answer, Request, Result, prepare_to_send
from ppdata.loader.progress import Progress
from ppdata.loader.starting.child import flush_streams

DETAILS_OF_PROGRESS = 2  # the dataset and the sample that the worker is on
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_LARGE_BLOCK_BYTES = 31 << 20  # just below glibc's highest threshold, which is 32 MiB


def serve(
    batch_maker: BatchMaker,
    prepare_framework: Callable[[], None],
    memory: SharedBytes,
    progress: Progress,
    connection: Connection,
) -> None:
    """Answer requests until the loader closes the connection."""
    _prepare_process()
    prepare_framework()
    for dataset in batch_maker.datasets:
        for operator in dataset.chain.operators:
            expect_kernels(operator.kernels)
    batch_maker.current_sample.move_to(CurrentSample(progress.details))
    batch_maker.current_sample.clear()
    try:
        _WorkerLoop(batch_maker, memory, progress, connection).run()
    except (EOFError, ConnectionError):
        return


def _prepare_process() -> None:
    gc.freeze()  # collecting the parent's objects would copy their pages, and run their finalizers
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # a batch holds thousands of containers, and makes no cycles
    cv2.setNumThreads(0)  # 1 would wait for the parent's threads, which a fork does not copy
    threadpool_limits(1)
    # Freeing one large block raises glibc's thresholds. It then stops returning each batch's memory to the system.
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)


class _WorkerLoop:
    def __init__(
        self, batch_maker: BatchMaker, memory: SharedBytes, progress: Progress, connection: Connection
    ) -> None:
        self._batch_maker = batch_maker
        self._progress = progress
        self._connection = connection
        self._allocator = Allocator(memory)
        self._waiting: deque[list[int]] = deque()  # the batch numbers of each request that is not started yet

    def run(self) -> None:
        while True:
            self._receive_requests()
            answer = self._answer(self._waiting.popleft())
            try:
                message = self._allocator.dumps(answer)
            except Exception as error:  # a user's sample may hold something that cannot be pickled
                errors: list[Result] = [prepare_to_send(error)] * len(answer.results)
                message = self._allocator.dumps(answer._replace(results=errors))
            flush_streams()
            self._connection.send_bytes(message)

    def _receive_requests(self) -> None:
        """Wait for one request. On slow storage, take all that have arrived, so that their reads can start."""
        while not self._waiting or (self._batch_maker.waits_on_storage and self._connection.poll()):
            request: Request = self._connection.recv()
            self._waiting.append(request.batch_numbers)
            self._allocator.release(request.released_blocks)

    def _answer(self, numbers: list[int]) -> Answer:
        # The loader asks for fewer batches at once if each takes long. Waiting for storage must not count there,
        # since asking for more batches at once is what hides that wait.
        clock = time.process_time if self._batch_maker.waits_on_storage else time.perf_counter
        start = clock()
        results = [self._make(number, numbers[position + 1 :]) for position, number in enumerate(numbers)]
        return Answer(results, (clock() - start) / len(numbers), self._batch_maker.waits_on_storage)

    def _make(self, number: int, rest_of_request: list[int]) -> Result:
        """Make one batch. On slow storage, also start the reads of all batches that follow."""
        batch_maker = self._batch_maker
        timetable = batch_maker.timetable
        self._progress.task = number
        try:
            if batch_maker.waits_on_storage:
                numbers_to_read = chain([number], rest_of_request, *self._waiting)
                with suppress(PpdataError):  # it may be about a later batch, and comes again when that one is made
                    batch_maker.start_reading(timetable.epoch_and_step_of(each) for each in numbers_to_read)
            epoch, step = timetable.epoch_and_step_of(number)
            return batch_maker.make(epoch, step, self._allocator.allocate)
        except Exception as error:
            return prepare_to_send(error)
