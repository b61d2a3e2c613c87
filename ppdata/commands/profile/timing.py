"""Where a config's time goes, and how many workers it needs."""

import logging
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, cycle, repeat
from typing import Any

import cv2

from ppdata.base.errors import BadSample
from ppdata.commands.tracing import planned_samples, trace
from ppdata.loader.assembly import LoaderParts
from ppdata.pixels.lazy.arrays import compute_all

WRITE = "write to the batch"


def time_operators(assembly: LoaderParts, seconds: float) -> dict[str, float]:
    """Seconds a sample. Work that an operator leaves for later counts where it is done."""
    cv2.setNumThreads(0)  # as in a worker
    totals: Counter[str] = Counter()
    count, deadline = 0, time.perf_counter() + seconds
    for dataset, index, context in chain.from_iterable(map(planned_samples, repeat(assembly))):
        if (last := time.perf_counter()) > deadline and count:
            break
        count += 1
        with suppress(BadSample):
            for step, data in trace(dataset, index, context, dataset.chain.operators):  # noqa: B007
                totals[step] += (now := time.perf_counter()) - last  # type: ignore[assignment]
                last = now
            compute_all(data)
            totals[WRITE] += time.perf_counter() - last  # type: ignore[assignment]
    return {step: total / count for step, total in totals.items()}


def time_loader(config: Mapping[str, Any], mode: str, workers: int, seconds: float) -> float:
    """Samples a second, in the steady state."""
    from ppdata.builder import build_dataloader

    quiet = logging.Logger("quiet", logging.ERROR)
    section = {**config[mode], "loader": {**config[mode]["loader"], "num_workers": workers}}
    with build_dataloader({**config, mode: section}, mode, "cpu", quiet) as loader:
        batches = chain.from_iterable(cycle([loader]))
        for _ in range(2 * workers + 1):
            next(batches)
        before, start = loader.stats.delivered, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            next(batches)
        return (loader.stats.delivered - before) / elapsed
