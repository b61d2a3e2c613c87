"""Measure one loader in a process of its own: a job comes as JSON on stdin, and the result goes to a file."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil

from benchmarks import peers
from benchmarks.environment import require_users_versions
from benchmarks.loaders import bare_samples, batches
from benchmarks.statistics import describe
from benchmarks.usage import total_cpu_seconds, total_memory

_WARM_UP_SECONDS = 1
_MIN_TIMED_ROUNDS = 3  # A slow loader is timed for longer than was asked, since one batch of pages says little.
_MODEL_SECONDS = 0.3


def in_own_process(
    task: str,
    loader: str,
    config: dict[str, Any],
    mode: str,
    amount: float,
    checkout: Path | None = None,
    python: Path | str = sys.executable,
) -> Any:
    """`checkout` is a changed copy of PaddleOCR, which the loader must use."""
    if loader == "PaddleOCR":
        require_users_versions()
        checkout = checkout or peers.PADDLEOCR
    path = os.pathsep.join(str(folder) for folder in (peers.ROOT, checkout) if folder)
    environment = os.environ | {"PYTHONPATH": path, "NO_ALBUMENTATIONS_UPDATE": "1"}
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "wb") as log:
        environment["TMPDIR"] = folder  # The child is killed in the end, so it cannot remove its own files.
        result = Path(folder, "result.json")
        job = json.dumps([task, loader, config, mode, amount, str(result)]).encode()
        # A session of its own, since PaddleOCR's workers outlive their parent and its handler kills the whole group.
        command = [python, "-m", "benchmarks.measure"]
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
        )
        try:
            child.communicate(job)
        finally:
            _end_group(child.pid)
        if not result.exists():
            raise SystemExit(f"{loader} failed:\n{Path(log.name).read_text('utf-8', 'replace')[-4000:]}")
        return json.loads(result.read_text())


def _end_group(leader: int) -> None:
    """Killed, Paddle's workers leave their batches in /dev/shm, which a sweep would fill."""
    members = []
    for process in psutil.process_iter():
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) == leader:
                members.append(process)
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    psutil.wait_procs(members, timeout=1)
    for pid in (leader, *(member.pid for member in members)):
        for path in Path("/dev/shm").glob(f"paddle_{pid}_*"):
            path.unlink(missing_ok=True)


def _speed(stream: Iterator[Any], config: dict[str, Any], mode: str, seconds: float) -> dict[str, float]:
    workers = max(1, config[mode]["loader"]["num_workers"])
    _warm_up(stream, workers)
    cpu_at_start = total_cpu_seconds()
    busy, start = time.process_time(), time.perf_counter()
    rate = _consume(stream, seconds, workers, _MIN_TIMED_ROUNDS)
    elapsed = time.perf_counter() - start
    share = (time.process_time() - busy) / elapsed
    cpu_seconds_a_sample = (total_cpu_seconds() - cpu_at_start) / (rate * elapsed)
    return {"rate": rate, "memory": total_memory(), "ceiling": rate / share, "cpu_seconds": cpu_seconds_a_sample}


def _warm_up(stream: Iterator[Any], workers: int) -> None:
    """Take the batches that were made ahead while the loader started, and at least one from each worker."""
    next(stream)
    taken = 1
    start = time.perf_counter()
    while time.perf_counter() - start < _WARM_UP_SECONDS or taken % workers != 0:
        next(stream)
        taken += 1


def _start(stream: Iterator[Any], config: dict[str, Any], mode: str, seconds: float) -> dict[str, float]:
    """From the call of the builder, after the imports, to the first batch."""
    start = time.perf_counter()
    next(stream)
    seconds = time.perf_counter() - start
    _consume(stream, _WARM_UP_SECONDS)
    return {"seconds": seconds, "memory": total_memory()}


def _first_samples(stream: Iterator[Any], config: dict[str, Any], mode: str, count: float) -> float:
    """The rate with no warm-up, from the call of the builder."""
    samples, start = 0, time.perf_counter()
    while samples < count:
        samples += len(next(stream)[0])
    return samples / (time.perf_counter() - start)


def _cold(stream: Iterator[Any], config: dict[str, Any], mode: str, count: float) -> float:
    """The rate from the second batch on, for a dataset that ppdata takes to be larger than its memory."""
    with mock.patch("ppdata.sources.storage.lmdb_reader.usable_memory", return_value=0):
        next(stream)
    return _first_samples(stream, config, mode, count)


def _launch(stream: Iterator[Any], config: dict[str, Any], mode: str, launched: float) -> float:
    """From `launched`, a `time.time()` of the parent's, to the first batch."""
    next(stream)
    return time.time() - launched


def _longest_wait(stream: Iterator[Any], config: dict[str, Any], mode: str, steps: float) -> float:
    """For any batch but the first, beside a model that is slower than the loader."""
    waits = []
    for _ in range(int(steps)):
        start = time.perf_counter()
        next(stream)
        waits.append(time.perf_counter() - start)
        time.sleep(_MODEL_SECONDS)
    return max(waits[1:])


def _consume(stream: Iterator[Any], seconds: float, workers: int = 1, min_rounds: int = 1) -> float:
    """Return the samples per second. Workers finish at about the same time, so a round takes a batch from each."""
    samples = 0
    rounds = 0
    start = time.perf_counter()
    while time.perf_counter() - start < seconds or rounds < min_rounds:
        samples += sum(len(next(stream)[0]) for _ in range(workers))
        rounds += 1
    return samples / (time.perf_counter() - start)


def _statistics(stream: Iterator[Any], config: dict[str, Any], mode: str, count: float) -> dict[str, list[float]]:
    keys = config[mode]["dataset"]["transforms"][-1]["KeepKeys"]["keep_keys"]
    rows: list[dict[str, float]] = []
    while len(rows) < count:
        fields = [np.asarray(field) for field in next(stream)]
        rows += [describe(dict(zip(keys, sample, strict=True))) for sample in zip(*fields, strict=True)]
    return {name: [row[name] for row in rows] for name in rows[0]}


def _train(stream: Iterator[Any], config: dict[str, Any], mode: str, steps: float) -> dict[str, float]:
    from benchmarks.training import train_and_score  # The other loaders' environment has no Paddle.

    return train_and_score(stream, config, int(steps))


_TASKS = {
    "train": _train,
    "speed": _speed,
    "transform": _speed,
    "start": _start,
    "first": _first_samples,
    "cold": _cold,
    "launch": _launch,
    "wait": _longest_wait,
    "statistics": _statistics,
}

if __name__ == "__main__":
    task, loader, config, mode, amount, result = json.load(sys.stdin)
    stream = (bare_samples if task == "transform" else batches)(loader, config, mode)
    Path(result).write_text(json.dumps(_TASKS[task](stream, config, mode, amount)))
    os._exit(0)  # PaddleOCR's loader takes seconds to shut down
