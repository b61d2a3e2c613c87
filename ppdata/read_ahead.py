"""Reading a batch's records on threads, where storage is slow enough for that to pay."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_THREADS = 128
_SLOW_SECONDS = 300e-6  # of waiting in one read; a thread costs a tenth of that
_READS_BETWEEN_PROBES = 4096


class ReadAhead:
    """Now and then it times a few reads. What is read is the same either way."""

    def __init__(self) -> None:
        self._is_slow = False
        self._until_probe = 0
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process, since a fork copies no threads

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
            if (pid := os.getpid()) not in self._pools:
                self._pools[pid] = ThreadPoolExecutor(_THREADS, "ppdata-read")
            rest = rows[len(results) :]
            results.update(zip(rest, self._pools[pid].map(read, rest), strict=True))
        return results
