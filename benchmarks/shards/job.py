"""One timed epoch, in a process of its own. The other loaders' environment has no ppdata, so this imports none."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

HEIGHT = 48
WIDTH = 320
MAX_TEXT_LENGTH = 25
BATCH_SIZE = 128
CHARACTERS = [chr(code) for code in range(33, 127)]


class Job(NamedTuple):
    loader: str
    data: Any  # a folder, a URL or a list of URLs
    cache: str  # an empty folder
    workers: int
    is_augmented: bool


def time_epoch(batches_of: Callable[[Job], Iterable[Any]]) -> None:
    """Time the job on the command line, from making the loader to its last batch, and print the figures as JSON."""
    job = Job(*json.loads(sys.argv[1]))
    cpu_before = sum(os.times()[:4])
    start = time.perf_counter()
    count = 0
    for images, *_ in batches_of(job):
        if count == 0:
            first_batch_seconds = time.perf_counter() - start
        count += len(images)
    seconds = time.perf_counter() - start
    cpu_seconds = sum(os.times()[:4]) - cpu_before  # the workers count too, since they have ended
    figures = {
        "samples": count,
        "samples_per_second": round(count / seconds),
        "cpu_microseconds": round(cpu_seconds / count * 1e6, 1),
        "first_batch_seconds": round(first_batch_seconds, 2),
    }
    print(json.dumps(figures))
