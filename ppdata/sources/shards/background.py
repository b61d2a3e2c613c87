"""The threads that fetch pieces before they are needed."""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

from ppdata.base.errors import PpdataError

_MAX_THREADS = 4  # in each process
_THREAD_NAME = "ppdata-fetch"
_SECONDS_TO_WAIT_AT_EXIT = 2
_is_exiting = threading.Event()

# Takes a piece's number, and whether to wait for another process that fetches it. Returns False if it did not wait.
Fetch = Callable[[int, bool], bool]


class BackgroundFetcher:
    """Fetches pieces in the order in which they were asked for. Its threads end when they have nothing to do.

    It reports no failure. The batch that needs the piece fetches it again, and gets the error if that fails too.
    """

    def __init__(self) -> None:
        self._queues_by_process: dict[int, _Queue] = {}  # a fork copies no threads

    def add(self, pieces: Iterable[int], fetch: Fetch) -> None:
        self._queues_by_process.setdefault(os.getpid(), _Queue()).add(pieces, fetch)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return BackgroundFetcher, ()


class _Queue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks: deque[tuple[int, bool]] = deque()  # the arguments of `Fetch`
        self._thread_count = 0

    def add(self, pieces: Iterable[int], fetch: Fetch) -> None:
        with self._lock:
            self._tasks.extend((piece, False) for piece in pieces)
            while self._thread_count < min(_MAX_THREADS, len(self._tasks)):
                self._thread_count += 1
                threading.Thread(target=self._work, args=[fetch], name=_THREAD_NAME, daemon=True).start()

    def _work(self, fetch: Fetch) -> None:
        try:
            while task := self._next_task():
                piece, waits = task
                if not fetch(piece, waits):
                    self._tasks.append((piece, True))
        except PpdataError:
            self._tasks.clear()  # the others would most likely fail too
        finally:
            with self._lock:
                self._thread_count -= 1

    def _next_task(self) -> tuple[int, bool] | None:
        if _is_exiting.is_set():
            return None
        try:
            return self._tasks.popleft()
        except IndexError:
            return None


@atexit.register
def _let_threads_finish() -> None:
    """If Python ends while a thread is inside pyarrow, the process may abort."""
    _is_exiting.set()
    deadline = time.monotonic() + _SECONDS_TO_WAIT_AT_EXIT
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(max(0, deadline - time.monotonic()))
