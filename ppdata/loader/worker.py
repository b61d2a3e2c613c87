"""What runs in a worker."""

import gc
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from ppdata.batching.batch_maker import BatchMaker
from ppdata.loader.batch_memory import Allocator, BatchMemory
from ppdata.loader.processes import flush_streams, portable_error


def serve(
    pipeline: BatchMaker, arena: BatchMemory, prepare_framework: Callable[[], None], connection: Connection
) -> None:
    """Answer each run of batch numbers, which count on across epochs.

    An answer has each one's batch and report, or its exception; the seconds that one took; and whether storage is slow.
    """
    gc.freeze()  # collecting the parent's objects would copy their pages, and run their finalizers
    gc.set_threshold(20_000)  # a batch holds thousands of containers, and makes no cycles
    cv2.setNumThreads(0)  # 1 would wait for the parent's threads, which a fork does not copy
    threadpool_limits(1)
    prepare_framework()
    # Freeing one large block raises glibc's thresholds, so that it stops returning each batch's memory to the system.
    np.empty(31 << 20, np.uint8)
    pipeline.current_sample.move_to(arena.current_sample)
    allocator = Allocator(arena.memory)
    runs: deque[list[int]] = deque()
    try:
        while True:
            while not runs or (pipeline.waits_on_storage and connection.poll()):
                numbers, released = connection.recv()
                runs.append(numbers)
                allocator.release(released)
            # Time spent waiting for storage is a reason for longer runs, not shorter ones.
            clock = time.process_time if pipeline.waits_on_storage else time.perf_counter
            numbers, start, results = runs.popleft(), clock(), []
            for at, number in enumerate(numbers):
                arena.set_current_batch(number)
                results.append(_make(pipeline, number, chain(numbers[at:], *runs), allocator))
            pace = (clock() - start) / len(numbers), pipeline.waits_on_storage
            try:
                message = allocator.dumps((results, *pace))
            except Exception as error:
                message = allocator.dumps(([portable_error(error)] * len(numbers), *pace))
            flush_streams()
            connection.send_bytes(message)
    except (EOFError, ConnectionError):
        return


def _make(pipeline: BatchMaker, number: int, queued: Iterable[int], allocator: Allocator) -> tuple[Any, Any]:
    steps = pipeline.plan.steps
    try:
        if pipeline.waits_on_storage:
            pipeline.start_reading(divmod(each, steps) for each in queued)
        return pipeline.make(*divmod(number, steps), allocator.allocate)
    except Exception as error:
        return portable_error(error)
