"""Simulate the plan for shards from their sizes alone.

python -m benchmarks.shards.plan

It shows the share that each of four machines fetches, the cost of planning a billion samples, and how well a set
that was written in sorted order is mixed.
"""

import argparse
import time
import tracemalloc
from typing import Any

import numpy as np

from benchmarks.arguments import add_results_file
from benchmarks.results import save_result
from ppdata.batching.fetching_ahead import LAST_STEPS_WITHOUT_WINDOWS
from ppdata.datasets.pool import Pool
from ppdata.datasets.shards import DEFAULT_SHUFFLE_WINDOW
from ppdata.sampling.plan import PassPlan, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule
from ppdata.sampling.shard_order import ShardPool
from ppdata.sources.shards.pieces import Pieces, cut_anywhere

_SAMPLE_BYTES = 5000
_SAMPLES_IN_A_SHARD = 50_000
_BATCH_SIZE = 128
_CLASSES = 100


def _pieces_of(sample_count: int) -> Pieces:
    counts = [_SAMPLES_IN_A_SHARD] * (sample_count // _SAMPLES_IN_A_SHARD) or [sample_count]
    return cut_anywhere(counts, [count * _SAMPLE_BYTES for count in counts])


def _plan(pool: Pool, rank: int, world_size: int) -> PassPlan:
    return PassPlan([pool], Schedule([Scale(_BATCH_SIZE)]), PlanSettings(0, rank=rank, world_size=world_size))


def _pool(pieces: Pieces, world_size: int, window: int = DEFAULT_SHUFFLE_WINDOW) -> ShardPool:
    return ShardPool(pieces.sample_counts, 1, window, world_size)


def _largest_share(sample_count: int, machines: int = 4, ranks_each: int = 8) -> float:
    """Of the bytes. A machine fetches the windows that its batches end in, and any other piece that a sample needs."""
    pieces = _pieces_of(sample_count)
    piece_stops = np.cumsum(pieces.sample_counts)
    pool = _pool(pieces, machines * ranks_each)
    shares = []
    for machine in range(machines):
        fetched = set()
        for rank in range(machine * ranks_each, (machine + 1) * ranks_each):
            plan = _plan(pool, rank, machines * ranks_each)
            order = pool.order(plan.key_of_pass(0, 0), shuffle=True)
            windows = set()
            for step in range(plan.steps):
                indices = plan.draw(0, step).parts[0].indices
                fetched.update(np.searchsorted(piece_stops, indices, "right").tolist())
                if step == 0 or step < plan.steps - LAST_STEPS_WITHOUT_WINDOWS:
                    windows.add(order.window_of(indices[-1]))
            fetched.update(piece for window in windows for piece in order.pieces_of(window))
        shares.append(pieces.sizes[list(fetched)].sum() / pieces.sizes.sum())
    return round(float(max(shares)), 3)


def _first_batch(sample_count: int, world_size: int) -> ShardPool:
    pool = _pool(_pieces_of(sample_count), world_size)
    _plan(pool, world_size - 1, world_size).draw(0, 0)
    return pool


def _billion(checks_every_sample: bool, sample_count: int = 10**9, world_size: int = 256) -> dict[str, Any]:
    start = time.process_time()
    _first_batch(sample_count, world_size)
    seconds = time.process_time() - start
    tracemalloc.start()
    pool = _first_batch(sample_count, world_size)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    # The ranks' stretches must follow each other without a gap. Then the order must have no sample twice.
    next_place = 0
    for rank in range(world_size):
        positions = range(rank, sample_count, world_size)
        first, last = pool.places_at(np.array([positions[0], positions[-1]]))
        if first != next_place or last != first + len(positions) - 1:
            raise SystemExit(f"The stretch of rank {rank} overlaps with another.")
        next_place = last + 1
    is_seen = np.zeros(sample_count, bool)
    checked = 0
    for rank in range(world_size):
        count = sample_count if checks_every_sample else 20_000
        positions = np.arange(rank, min(sample_count, count * world_size), world_size)
        for part in np.array_split(positions, len(positions) // 20_000):
            is_seen[pool.select(part, 0, shuffle=True)] = True
        checked += len(positions)
    if np.count_nonzero(is_seen) != checked:
        raise SystemExit("Two ranks have the same sample.")
    return {"cpu_seconds": round(seconds, 2), "peak_megabytes": peak_bytes >> 20, "checked_as_disjoint": checked}


def _mixing(pool: Pool, world_size: int, steps: int = 40) -> float:
    """The set is sorted into equal classes. This is how many of them the batches of one step have, on average."""
    plans = [_plan(pool, rank, world_size) for rank in range(world_size)]
    counts = []
    for step in np.linspace(0, plans[0].steps - 2, steps).astype(int).tolist():
        indices = np.concatenate([plan.draw(0, step).parts[0].indices for plan in plans])
        counts.append(len(np.unique(indices * _CLASSES // len(pool))))
    return round(float(np.mean(counts)), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every-sample", action="store_true", help="check all of the billion; it takes minutes")
    add_results_file(parser, "shards.json")
    arguments = parser.parse_args()
    figures: dict[str, Any] = {}
    figures["largest share of four machines"] = {count: _largest_share(count) for count in (10**4, 250_000, 2 * 10**6)}
    figures["a billion samples on 256 ranks"] = _billion(arguments.every_sample)
    pieces = _pieces_of(10**7)
    for world_size in (1, 8):
        pools = {f"shuffle_window {window}": _pool(pieces, world_size, window) for window in (16, 64, 256)}
        pools["full shuffle"] = Pool([10**7])
        mixing = {name: _mixing(pool, world_size) for name, pool in pools.items()}
        figures[f"classes in a step, of {_CLASSES}, on {world_size} ranks"] = mixing
    for name, value in figures.items():
        print(f"{name}: {value}")
    save_result(arguments.out, "plan", figures)


if __name__ == "__main__":
    main()
