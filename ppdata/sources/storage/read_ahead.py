"""Reading a batch's records on threads, where storage is slow enough for that to pay."""

import os
import time
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from statistics import median
from threading import Thread
from typing import Any

_THREADS = 128
_SLOW_SECONDS = 300e-6  # of waiting in one read; a thread costs a tenth of that
_READS_IN_A_PROBE = 3
_READS_BETWEEN_PROBES = 4096


class Reading:
    """The reads of some rows, which may still be under way."""

    def __init__(self, results: dict[int, Any], rows_on_threads: int = 0) -> None:
        self.done: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._results = results
        self._awaited = rows_on_threads

    def take(self, row: int) -> Any:
        """The row's result, once; or None if it is for the caller to read."""
        while self._awaited and row not in self._results:
            finished, result = self.done.get()
            self._results[finished] = result
            self._awaited -= 1
        return self._results.pop(row, None)


class ReadAhead:
    """Now and then it times a few reads. What is read is the same either way."""

    def __init__(self) -> None:
        self.is_slow = False
        self._until_probe = 0
        self._waits: list[float] = []
        self._threads: dict[int, _Threads] = {}  # by process, since a fork copies no threads

    def start(self, read: Callable[[int], Any], count: int, before_probe: Callable[[int], None]) -> Reading:
        """Read all `count` rows where storage is slow, and mostly none where it is not. `read` must not raise."""
        results = {}
        # Beside busy threads, a probe would time the wait for the interpreter.
        if self._until_probe <= 0 and not self._own_threads().unfinished:
            for row in range(min(count, _READS_IN_A_PROBE - len(self._waits))):
                before_probe(row)
                results[row] = self._probe(read, row)
        self._until_probe -= count
        if not self.is_slow:
            return Reading(results)
        reading = Reading(results, count - len(results))
        self._own_threads().submit(read, range(len(results), count), reading)
        return reading

    def _probe(self, read: Callable[[int], Any], row: int) -> Any:
        start = time.perf_counter() - time.thread_time()
        result = read(row)
        self._waits.append(time.perf_counter() - time.thread_time() - start)
        if len(self._waits) == _READS_IN_A_PROBE:
            # The median, since a read may also be held up by another process's turn on the core.
            self.is_slow = median(self._waits) > _SLOW_SECONDS
            self._waits, self._until_probe = [], _READS_BETWEEN_PROBES
        return result

    def _own_threads(self) -> "_Threads":
        if (pid := os.getpid()) not in self._threads:
            self._threads[pid] = _Threads()
        return self._threads[pid]


class _Threads:
    """Plain queues, since an executor's futures cost more than decoding a word does."""

    def __init__(self) -> None:
        self.unfinished: list[int] = []  # only its length matters, which threads can change without a lock
        self._tasks: SimpleQueue[Any] = SimpleQueue()
        self._started: list[Thread] = []
        weakref.finalize(self, _dismiss, self._tasks, self._started)

    def submit(self, read: Callable[[int], Any], rows: range, reading: Reading) -> None:
        self.unfinished += rows
        for _ in range(min(len(self.unfinished), _THREADS) - len(self._started)):
            thread = Thread(target=_serve, args=[self._tasks, self.unfinished], name="ppdata-read", daemon=True)
            self._started.append(thread)
            thread.start()
        for row in rows:
            self._tasks.put((read, row, reading.done))


def _serve(tasks: "SimpleQueue[Any]", unfinished: list[int]) -> None:
    while task := tasks.get():
        read, row, done = task
        result = read(row)
        unfinished.pop()
        done.put((row, result))
        del task, read, done, result  # they lead back to the loader, which could then never be collected


def _dismiss(tasks: "SimpleQueue[Any]", threads: list[Thread]) -> None:
    for _ in threads:
        tasks.put(None)
