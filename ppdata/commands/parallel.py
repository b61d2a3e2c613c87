"""A job on all cores, with progress, for the commands."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cv2
from tqdm import tqdm

from ppdata.base.errors import WorkerError
from ppdata.base.resources import usable_cores
from ppdata.loader.messages import prepare_to_send
from ppdata.loader.processes import ProcessGroup, can_fork_workers

T = TypeVar("T")
_MAX_CHUNK = 256


def in_parallel(function: Callable[[int], T], count: int, title: str) -> Iterator[T]:
    """`function` of each number below `count`, in order."""
    workers = min(usable_cores(), count) if can_fork_workers() else 1
    size = max(1, min(_MAX_CHUNK, count // (16 * workers or 1)))
    chunks = [range(start, min(count, start + size)) for start in range(0, count, size)]
    results = _from_workers(function, chunks, workers) if workers > 1 else map(function, range(count))
    yield from tqdm(results, title, count, leave=False, disable=None)


def _from_workers(function: Callable[[int], Any], chunks: list[range], count: int) -> Iterator[Any]:
    with closing(ProcessGroup()) as group:
        workers = [group.fork(partial(_work, function, chunks[number::count])) for number in range(count)]
        for number, chunk in enumerate(chunks):
            pid, connection = workers[number % count]
            try:
                results = connection.recv()
            except EOFError:
                where = f"samples {chunk.start + 1} to {chunk.stop}"
                raise WorkerError(f"A worker {group.remove(pid, connection)} among {where}.") from None
            if isinstance(results, tuple):
                raise results[0] from (WorkerError(f"In a worker:\n{results[1]}") if results[1] else None)
            yield from results


def _work(function: Callable[[int], Any], chunks: list[range], connection: Connection) -> None:
    cv2.setNumThreads(0)
    try:
        for chunk in chunks:
            connection.send(list(map(function, chunk)))
    except Exception as error:
        connection.send(prepare_to_send(error))
