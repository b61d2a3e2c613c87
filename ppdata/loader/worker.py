"""What runs in a worker."""

import gc
from multiprocessing.connection import Connection

import cv2
import numpy as np
import paddle
from threadpoolctl import threadpool_limits

from ppdata.loader.arena import Allocator, Arena
from ppdata.pipeline import Pipeline
from ppdata.processes import flush_streams, portable_error


def serve(pipeline: Pipeline, arena: Arena, connection: Connection) -> None:
    """Answer each (epoch, step) with its batch and report, or with an exception."""
    gc.freeze()  # collecting the parent's objects would copy their pages, and run their finalisers
    gc.set_threshold(20_000)  # a batch holds thousands of containers, and makes no cycles
    cv2.setNumThreads(0)  # 1 would wait for the parent's threads, which a fork does not copy
    threadpool_limits(1)
    paddle.set_device("cpu")  # a user's code may make tensors, and CUDA does not survive a fork
    # Freeing one large block raises glibc's thresholds, so that it stops returning each batch's memory to the system.
    np.empty(31 << 20, np.uint8)
    pipeline.in_hand = arena.in_hand  # type: ignore[assignment]
    allocator = Allocator(arena.memory)
    try:
        while True:
            (epoch, step), released = connection.recv()
            allocator.release(released)
            try:
                message = allocator.dumps(pipeline.run(epoch, step, allocator.allocate))
            except Exception as error:
                message = allocator.dumps(portable_error(error))
            flush_streams()
            connection.send_bytes(message)
    except (EOFError, ConnectionError):
        return
