"""Reading a batch's records on threads, if the storage is slow."""

import os
import sys
import time
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from statistics import median
from threading import Thread
from typing import NamedTuple

MAX_THREADS = 128
# Storage is slow if a read waits this long. Handing a read to a thread costs about 30 microseconds.
# Windows counts a thread's time only in steps of 16 ms, so all of a read's time looks like waiting there.
_SLOW_SECONDS = 1e-3 if sys.platform == "win32" else 300e-6
_DISK_SECONDS = 30e-6  # A read from the file cache does not wait at all. One from a quick disk waits longer than this.
_READS_IN_A_PROBE = 3
_READS_BETWEEN_PROBES = 4096

# Reads one row of a batch. It must not raise, so it returns any exception.
ReadRow = Callable[[int], object]


class Reading:
    """The reads of one batch. Some may be finished, some may be under way on threads, and some may be left undone."""

    def __init__(self, results: dict[int, object], rows_on_threads: int = 0) -> None:
        self.done: SimpleQueue[tuple[int, object]] = SimpleQueue()  # threads put each row and its result here
        self._results = results
        self._rows_on_threads = rows_on_threads

    def take(self, row: int) -> object:
        """Wait for the row's result, and hand it over. None means that the caller must read this row itself."""
        while self._rows_on_threads and row not in self._results:
            finished_row, result = self.done.get()
            self._results[finished_row] = result
            self._rows_on_threads -= 1
        return self._results.pop(row, None)


class ReadAhead:
    """Starts the reads of a batch on threads, but only while the storage is slow.

    On a local disk, threads cost more time than they save. So now and then this class times a few reads, which we
    call a probe. The records are the same with threads and without.

    With `gives_page_hints`, the system reads ahead instead, and no threads are needed. If `wants_file_hints`, reads
    wait a little, but too briefly for threads to pay. The caller should then ask the system to read the files ahead.
    """

    def __init__(self, max_threads: int = MAX_THREADS, gives_page_hints: bool = False) -> None:
        self.gives_page_hints = gives_page_hints
        self._is_slow = False
        self.wants_file_hints = False
        self._max_threads = max_threads
        self._reads_until_probe = 0
        self._waits: list[float] = []  # in seconds, of the probe that is under way
        self._threads_by_process: dict[int, _Threads] = {}  # a fork copies no threads

    @property
    def starts_early(self) -> bool:
        """Whether reads should start well before their batch is made."""
        return self._is_slow or self.gives_page_hints

    def start(self, read: ReadRow, count: int, before_probe: Callable[[int], None]) -> Reading:
        """On slow storage, start reading all `count` rows. On fast storage, read only the rows of a probe.

        `before_probe` is told each row that is about to be timed, so that a read that hangs can be named.
        """
        results = {}
        # While threads are busy, a probe would measure how long it waits for Python's interpreter lock.
        if self._reads_until_probe <= 0 and not self._threads().unfinished:
            reads_still_to_time = _READS_IN_A_PROBE - len(self._waits)
            for row in range(min(count, reads_still_to_time)):
                before_probe(row)
                results[row] = self._timed_read(read, row)
        self._reads_until_probe -= count
        if not self._is_slow:
            return Reading(results)
        other_rows = range(len(results), count)
        reading = Reading(results, len(other_rows))
        self._threads().submit(read, other_rows, reading)
        return reading

    def _timed_read(self, read: ReadRow, row: int) -> object:
        idle_before = _idle_seconds()
        result = read(row)
        self._waits.append(_idle_seconds() - idle_before)
        if len(self._waits) == _READS_IN_A_PROBE:
            # We take the median, since a single read may also wait while another process uses the core.
            wait = median(self._waits)
            self._is_slow = wait > _SLOW_SECONDS
            self.wants_file_hints = wait > _DISK_SECONDS and not self._is_slow
            self._waits = []
            self._reads_until_probe = _READS_BETWEEN_PROBES
        return result

    def __reduce__(self) -> tuple[type, tuple[int, bool]]:
        """A copy starts anew, since threads cannot be pickled."""
        return ReadAhead, (self._max_threads, self.gives_page_hints)

    def _threads(self) -> "_Threads":
        process = os.getpid()
        if process not in self._threads_by_process:
            self._threads_by_process[process] = _Threads(self._max_threads)
        return self._threads_by_process[process]


def _idle_seconds() -> float:
    """A clock that runs only while this thread is not computing."""
    return time.perf_counter() - time.thread_time()


class _Task(NamedTuple):
    read: ReadRow
    row: int
    done: "SimpleQueue[tuple[int, object]]"


class _Threads:
    """A pool of threads. It uses plain queues, since `concurrent.futures` takes longer than reading a small file."""

    def __init__(self, max_threads: int) -> None:
        # Only the length of this list matters. Unlike a number, it can be changed by several threads without a lock.
        self.unfinished: list[int] = []
        self._max_threads = max_threads
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()  # None tells a thread to end
        self._started: list[Thread] = []
        weakref.finalize(self, _end_threads, self._tasks, self._started)

    def submit(self, read: ReadRow, rows: range, reading: Reading) -> None:
        self.unfinished += rows
        threads_wanted = min(len(self.unfinished), self._max_threads)
        while len(self._started) < threads_wanted:
            thread = Thread(target=_serve, args=[self._tasks, self.unfinished], name="ppdata-read", daemon=True)
            self._started.append(thread)
            thread.start()
        for row in rows:
            self._tasks.put(_Task(read, row, reading.done))


def _serve(tasks: "SimpleQueue[_Task | None]", unfinished: list[int]) -> None:
    while task := tasks.get():
        result = task.read(task.row)
        unfinished.pop()
        task.done.put((task.row, result))
        del task, result  # they refer to the loader, so Python could not collect it while this thread waits


def _end_threads(tasks: "SimpleQueue[_Task | None]", threads: list[Thread]) -> None:
    for _ in threads:
        tasks.put(None)
