"""Running a function on every sample, on all cores, with a progress bar."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

import cv2
from tqdm import tqdm

from ppdata.base.errors import WorkerError
from ppdata.base.resources import usable_cores
from ppdata.loader.messages import SentError, prepare_to_send
from ppdata.loader.processes import ProcessGroup
from ppdata.loader.progress import Progress
from ppdata.loader.starting.child import Child

_Result = TypeVar("_Result")

# A worker gets its samples in chunks, since each message has a cost. Small chunks keep the progress bar moving.
_MAX_CHUNK_SIZE = 256
_SECONDS_FOR_A_CHUNK = 0.05
_OPEN_CHUNKS_PER_WORKER = 4
# A message ends with the result that passes this size. Its worker then waits until the message has been read.
_MESSAGE_BYTES = 1 << 20
_POLL_SECONDS = 0.25


class SampleFailed(WorkerError):
    """The sample with this `index` has hung or killed its worker."""

    index = 0


class _Message(NamedTuple):
    pickled_results: list[bytes]
    seconds: float


class _Worker(NamedTuple):
    child: Child
    progress: Progress


def _name_by_number(index: int) -> str:
    return f"sample {index + 1}"


def in_parallel(
    function: Callable[[int], _Result],
    count: int,
    title: str,
    timeout: float | None = None,
    locate: Callable[[int], str] = _name_by_number,
) -> Iterator[_Result]:
    """Give `function(0)`, `function(1)` and so on, `count` results in all. `title` labels the progress bar.

    If a call kills its worker, or takes over `timeout` seconds, `SampleFailed` names it by `locate(index)`.
    """
    worker_count = min(usable_cores(), count)
    results: Iterator[_Result] = map(function, range(count))
    # Only a call in another process can be stopped.
    if worker_count > 1 or (timeout and count):
        results = _Run(count, timeout, locate).results(function, worker_count)
    yield from tqdm(results, desc=title, total=count, leave=False, disable=None)


class _Run:
    """The workers take the chunks in turn. Reading from them in the same turn keeps the results in order."""

    def __init__(self, count: int, timeout: float | None, locate: Callable[[int], str]) -> None:
        self._count = count
        self._timeout = timeout
        self._locate = locate
        self._open_chunks: deque[tuple[_Worker, range]] = deque()
        self._first_unrequested = 0
        self._chunk_size = 1

    def results(self, function: Callable[[int], _Result], worker_count: int) -> Iterator[_Result]:
        with closing(ProcessGroup(partial(_work, function))) as group:
            workers = []
            for _ in range(worker_count):
                progress = Progress()
                workers.append(_Worker(group.start(progress), progress))
            for worker in workers * _OPEN_CHUNKS_PER_WORKER:
                self._request_chunk(worker)
            while self._open_chunks:
                worker, chunk = self._open_chunks.popleft()
                results_to_come = len(chunk)
                while results_to_come:
                    message = self._receive(group, worker)
                    self._adapt_chunk_size(message)
                    results_to_come -= len(message.pickled_results)
                    yield from map(pickle.loads, message.pickled_results)
                self._request_chunk(worker)

    def _request_chunk(self, worker: _Worker) -> None:
        chunk = range(self._first_unrequested, min(self._count, self._first_unrequested + self._chunk_size))
        if chunk:
            self._first_unrequested = chunk.stop
            self._open_chunks.append((worker, chunk))
            with suppress(OSError):  # if the worker has died, `_receive` finds that
                worker.child.connection.send(chunk)

    def _adapt_chunk_size(self, message: _Message) -> None:
        """A chunk should fit into one message. Otherwise its worker would wait for its turn in the middle of it."""
        count = len(message.pickled_results)
        fit_in_size = count * _MESSAGE_BYTES // (2 * sum(map(len, message.pickled_results)))
        fit_in_time = int(count * _SECONDS_FOR_A_CHUNK / max(message.seconds, 1e-9))
        self._chunk_size = max(1, min(fit_in_size, fit_in_time, 2 * count, _MAX_CHUNK_SIZE))

    def _receive(self, group: ProcessGroup, worker: _Worker) -> _Message:
        worker.progress.restart_clock()
        try:
            while not worker.child.connection.poll(_POLL_SECONDS):
                if self._timeout and worker.progress.is_stuck(_POLL_SECONDS, self._timeout):
                    raise self._failure(worker, f"has spent over {self._timeout:g} s")
            message = worker.child.connection.recv()
        except (EOFError, OSError):
            raise self._failure(worker, group.remove(worker.child)) from None
        if isinstance(message, SentError):
            message.raise_here()
        return message

    def _failure(self, worker: _Worker, what_happened: str) -> WorkerError:
        if not worker.progress.has_started:
            return WorkerError(f"A worker {what_happened} on its start.")
        index = worker.progress.task
        error = SampleFailed(f"A worker {what_happened} on {self._locate(index)}. Check that sample and its storage.")
        error.index = index
        return error


def _work(function: Callable[[int], Any], progress: Progress, connection: Connection) -> None:
    """Answer each chunk with one or more messages. After an error, send that error, and end."""
    cv2.setNumThreads(0)  # the other workers already use the other cores
    with suppress(EOFError, ConnectionError):
        while True:
            indices = deque(connection.recv())
            while indices:
                try:
                    message = _fill_message(function, indices, progress)
                except Exception as error:
                    connection.send(prepare_to_send(error))
                    return
                connection.send(message)


def _fill_message(function: Callable[[int], Any], indices: deque[int], progress: Progress) -> _Message:
    """Take from `indices` until the message is full."""
    start = time.perf_counter()
    pickled_results = []
    size = 0
    while indices and size < _MESSAGE_BYTES:
        index = indices.popleft()
        progress.task = index
        pickled_results.append(pickle.dumps(function(index), pickle.HIGHEST_PROTOCOL))
        size += len(pickled_results[-1])
    return _Message(pickled_results, time.perf_counter() - start)
