"""Reading a batch's records on threads, where storage is slow enough for that to pay."""

import os
import time
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Any

_THREADS = 128
_SLOW_SECONDS = 300e-6  # of waiting in one read; a thread costs a tenth of that
_READS_BETWEEN_PROBES = 4096


class ReadAhead:
    """Now and then it times a few reads. What is read is the same either way."""

    def __init__(self) -> None:
        self._is_slow = False
        self._until_probe = 0
        self._threads: dict[int, _Threads] = {}  # by process, since a fork copies no threads

    def read_some(self, read: Callable[[int], Any], rows: Sequence[int]) -> dict[int, Any]:
        """The results for some of `rows`: all of them where storage is slow, and mostly none where it is not."""
        results = {}
        if self._until_probe <= 0:
            waits = []
            for row in rows[:3]:
                start = time.perf_counter() - time.thread_time()
                results[row] = read(row)
                waits.append(time.perf_counter() - time.thread_time() - start)
            # The median, since a read may also be held up by another process's turn on the core.
            self._is_slow, self._until_probe = sorted(waits)[len(waits) // 2] > _SLOW_SECONDS, _READS_BETWEEN_PROBES
        self._until_probe -= len(rows)
        if self._is_slow:
            if (pid := os.getpid()) not in self._threads:
                self._threads[pid] = _Threads()
            results |= self._threads[pid].run(read, rows[len(results) :])
        return results


class _Threads:
    """Plain queues, since an executor's futures cost more than decoding a word does."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Any] = SimpleQueue()
        self._started: list[Thread] = []
        weakref.finalize(self, _dismiss, self._tasks, self._started)

    def run(self, read: Callable[[int], Any], rows: Sequence[int]) -> dict[int, Any]:
        while len(self._started) < min(len(rows), _THREADS):
            self._started.append(Thread(target=_serve, args=[self._tasks], name="ppdata-read", daemon=True))
            self._started[-1].start()
        done: SimpleQueue[Any] = SimpleQueue()
        for row in rows:
            self._tasks.put((read, row, done))
        outcomes = [done.get() for _ in rows]
        for _, _, error in outcomes:
            if error:
                raise error
        return {row: result for row, result, _ in outcomes}


def _serve(tasks: "SimpleQueue[Any]") -> None:
    while task := tasks.get():
        read, row, done = task
        try:
            done.put((row, read(row), None))
        except Exception as error:
            done.put((row, None, error))
        del task, read, done  # they lead back to the loader, which could then never be collected


def _dismiss(tasks: "SimpleQueue[Any]", threads: list[Thread]) -> None:
    for _ in threads:
        tasks.put(None)
