"""Running a function on every sample, on all cores, with a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from typing import TypeVar

import cv2
from tqdm import tqdm

from ppdata.base.errors import WorkerError
from ppdata.base.resources import usable_cores
from ppdata.loader.messages import prepare_to_send
from ppdata.loader.processes import ProcessGroup, can_fork_workers

_Result = TypeVar("_Result")

# A worker sends its results in chunks, since each message has a cost. Small chunks keep the progress bar moving.
_MAX_CHUNK_SIZE = 256
_CHUNKS_PER_WORKER = 16


def in_parallel(function: Callable[[int], _Result], count: int, title: str) -> Iterator[_Result]:
    """Give `function(0)`, `function(1)` and so on, `count` results in all. `title` labels the progress bar."""
    worker_count = min(usable_cores(), count) if can_fork_workers() else 1
    results: Iterator[_Result] = map(function, range(count))
    if worker_count > 1:
        results = _run_in_workers(function, _divide_into_chunks(count, worker_count), worker_count)
    yield from tqdm(results, desc=title, total=count, leave=False, disable=None)


def _divide_into_chunks(count: int, worker_count: int) -> list[range]:
    size = count // (_CHUNKS_PER_WORKER * worker_count)
    size = max(1, min(_MAX_CHUNK_SIZE, size))
    return [range(start, min(count, start + size)) for start in range(0, count, size)]


def _run_in_workers(function: Callable[[int], _Result], chunks: list[range], worker_count: int) -> Iterator[_Result]:
    """The workers take the chunks in turn. Reading from them in the same turn keeps the results in order."""
    with closing(ProcessGroup()) as group:
        workers = []
        for worker_number in range(worker_count):
            its_chunks = chunks[worker_number::worker_count]
            workers.append(group.fork(partial(_work, function, its_chunks)))
        for chunk_number, chunk in enumerate(chunks):
            pid, connection = workers[chunk_number % worker_count]
            try:
                message = connection.recv()
            except EOFError:
                how_it_ended = group.remove(pid, connection)
                raise WorkerError(f"A worker {how_it_ended} among samples {chunk.start + 1} to {chunk.stop}.") from None
            if isinstance(message, tuple):
                error, traceback = message
                cause = WorkerError(f"In a worker:\n{traceback}") if traceback else None
                raise error from cause
            yield from message


def _work(function: Callable[[int], object], chunks: list[range], connection: Connection) -> None:
    """Send a list of results for each chunk. After an error, send a tuple of the error and its traceback, and end."""
    cv2.setNumThreads(0)  # the other workers already use the other cores
    try:
        for chunk in chunks:
            connection.send([function(index) for index in chunk])
    except Exception as error:
        connection.send(prepare_to_send(error))
