import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.sampling.plan import PassPlan, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule
from ppdata.sampling.shard_order import ShardPool
from ppdata.sources.shards.pieces import cut_anywhere


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40), st.integers(1, 8), st.integers(1, 9), st.booleans())
def test_any_number_of_ranks_gets_stretches_of_one_order(counts, window, world_size, shuffle):
    counts = np.array(counts, np.int64)
    positions = np.arange(counts.sum())
    order = ShardPool(counts, 1, window, 1).select(positions, 5, shuffle)
    assert sorted(order) == list(positions)
    pool = ShardPool(counts, 1, window, world_size)
    stretches = [pool.select(positions[rank::world_size], 5, shuffle) for rank in range(world_size)]
    assert np.concatenate(stretches).tolist() == order.tolist()
    piece_of_sample = np.repeat(np.arange(len(counts)), counts)
    shard_order = pool.order(5, shuffle)
    for index in order.tolist():
        assert piece_of_sample[index] in shard_order.pieces_of(shard_order.window_of(index))


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(2000, 10**10)), min_size=1, max_size=8))
def test_pieces_cover_each_shard(shards):
    counts, sizes = zip(*shards, strict=True)
    pieces = cut_anywhere(counts, sizes)
    assert np.all(pieces.sample_counts > 0)
    assert np.bincount(pieces.shard_numbers, pieces.sample_counts, len(counts)).tolist() == list(counts)


@pytest.mark.parametrize("shard_count", [1, 5, 100])
def test_each_of_four_machines_needs_about_a_quarter(shard_count):
    pieces = cut_anywhere([20_000 // shard_count] * shard_count, [10**8 // shard_count] * shard_count)
    piece_of_sample = np.repeat(np.arange(len(pieces.sizes)), pieces.sample_counts)
    for machine in range(4):
        indices = []
        for rank in (2 * machine, 2 * machine + 1):
            pool = ShardPool(pieces.sample_counts, 1, 64, 8)
            plan = PassPlan([pool], Schedule([Scale(128)]), PlanSettings(1, rank=rank, world_size=8))
            indices += [index for step in range(plan.steps) for index in plan.draw(3, step).parts[0].indices]
        assert pieces.sizes[np.unique(piece_of_sample[indices])].sum() < 0.27 * 10**8


@pytest.mark.parametrize("shape", [None, (32, 100)])
def test_a_rank_fills_its_last_batch_with_its_own_samples(shape):
    pool = ShardPool(np.full(10, 10), 1, 2, 3)
    seen = []
    for rank in range(3):
        plan = PassPlan([pool], Schedule([Scale(8, shape)]), PlanSettings(1, rank=rank, world_size=3))
        seen += {index for step in range(plan.steps) for index in plan.draw(0, step).parts[0].indices}
    assert sorted(seen) == list(range(100))
