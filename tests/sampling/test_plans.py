from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import BatchBalancedDataLoader, SimpleDataSet, build_dataloader
from ppdata.base.shuffle import permute
from ppdata.builder import build_parts
from ppdata.datasets.pool import Pool
from ppdata.loader.assembly import Ranks
from ppdata.sampling.by_width import WidthPlan
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.plan import PassPlan, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule
from tests.helpers import DECODE, RESIZE, Words, config_for, digests, keep, labels_of

SAMPLER = {"name": "MultiScaleSampler", "scales": [[64, 32], [64, 48], [64, 64]], "first_bs": 8, "fix_bs": False}


def drawn(plan, epoch=0):
    draws = (plan.draw(epoch, step) for step in range(plan.steps))
    return [[(tickets.dataset_number, index) for tickets in draw.parts for index in tickets.indices] for draw in draws]


@given(st.integers(1, 3000), st.integers(0, 2**62))
def test_a_shuffle_is_a_permutation(size, key):
    assert sorted(permute(np.arange(size), size, key)) == list(range(size))


def test_shuffles_favor_no_place():
    counts = np.bincount([permute(np.arange(5), 5, key)[2] for key in range(10_000)])
    assert np.abs(counts - 2000).max() < 4 * 40


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 8))
def test_ranks_are_even_and_cover_the_set(size, batch_size, ranks):
    orders = [PlanSettings(1, rank=rank, world_size=ranks) for rank in range(ranks)]
    shares = [drawn(PassPlan([Pool([size])], Schedule([Scale(batch_size)]), order)) for order in orders]
    samples = [sample for share in shares for batch in share for sample in batch]
    assert len({tuple(map(len, share)) for share in shares}) == 1
    assert len(set(samples)) == size
    assert len(samples) - size < ranks


def test_three_ranks_are_disjoint_and_complete(tmp_path):
    words = Words(tmp_path, 204)
    pipelines = [build_parts(config_for(words.section()), "Train", Ranks(rank, 3)).batch_maker for rank in range(3)]
    labels = [
        label for own in pipelines for step in range(own.plan.steps) for label in own.make(0, step, np.empty)[0][1]
    ]
    assert sorted(labels) == sorted(words.labels)
    assert build_parts(config_for(words.section()), "Eval", Ranks(2, 3)).batch_maker.plan.per_rank == 204


@given(st.lists(st.integers(1, 100), min_size=1, max_size=6), st.integers(1, 64), st.integers(1, 3))
def test_a_mix_holds_its_shares_in_each_batch_and_in_the_long_run(weights, batch_size, ranks):
    pools, order = [Pool([50])] * len(weights), PlanSettings(1, rank=ranks - 1, world_size=ranks)
    plan = MixPlan(pools, Schedule([Scale(batch_size)]), order, [weight / 100 for weight in weights], 20)
    shares = [Fraction(weight * batch_size, sum(weights)) for weight in weights]
    totals = Counter()
    for count, batch in enumerate((batch for epoch in range(3) for batch in drawn(plan, epoch)), 1):
        members = Counter(member for member, _ in batch)
        totals += members
        assert len(batch) == batch_size
        assert all(abs(members[member] - share) < 1 for member, share in enumerate(shares))
        assert all(abs(totals[member] - share * count) < 2 for member, share in enumerate(shares))


def test_a_large_member_is_covered_across_epochs_and_ranks():
    orders = [PlanSettings(1, rank=rank, world_size=2) for rank in range(2)]
    plans = [MixPlan([Pool([16]), Pool([160])], Schedule([Scale(8)]), order, [1, 1], None) for order in orders]
    assert plans[0].steps == 2
    samples = [sample for plan in plans for epoch in range(10) for batch in drawn(plan, epoch) for sample in batch]
    assert sorted(index for member, index in samples if member == 1) == list(range(160))


@pytest.fixture
def mix(tmp_path):
    sets = [Words(tmp_path / name, 112, name) for name in "abc"]
    members = [sets[0].section(), sets[1].to_lmdb(tmp_path / "db"), sets[2].section()]
    members = [{**member, "batch_ratio": ratio} for member, ratio in zip(members, (0.7, 0.2, 0.1), strict=True)]
    return {"name": "BalancedDataSet", "datasets": members}


def test_shares_of_seven_two_and_one_tenths_at_batch_size_16(mix):
    loader = build_dataloader(config_for(mix, batch_size_per_card=16), "Train")
    batches = [Counter(label[0] for label in labels) for _ in range(3) for _, labels in loader]
    assert all(batch["a"] in (11, 12) and batch["b"] in (3, 4) and batch["c"] in (1, 2) for batch in batches)
    assert sum(batches, Counter()) == {"a": 336, "b": 96, "c": 48}


def test_a_mix_with_multi_scale_batches(mix):
    for images, labels in build_dataloader(config_for(mix, SAMPLER), "Train"):
        assert images.shape[0] == {32: 8, 48: 5, 64: 4}[images.shape[2]]
        assert abs(sum(label[0] == "a" for label in labels) - 0.7 * len(labels)) < 1


def test_the_python_entry_gives_the_same_batches_and_takes_any_dataset(words):
    section = words.section(transforms=[DECODE, RESIZE, keep("image", "label")])
    dataset = SimpleDataSet(section, {})
    config = config_for({"name": "BalancedDataSet", "datasets": [{**section, "batch_ratio": r} for r in (3, 1)]})
    loader = BatchBalancedDataLoader([dataset, dataset], [3, 1], False, "cpu", {"batch_size": 8, "shuffle": True})
    assert digests(loader) == digests(build_dataloader(config, "Train"))
    plain = [(np.zeros((3, 32, 100), np.float32), "plain")] * 50
    with BatchBalancedDataLoader([dataset, plain], [1, 1], loader_args={"batch_size": 8, "num_workers": 2}) as loader:
        assert [labels.count("plain") for _, labels in loader] == [4] * 10


def test_multi_scale_batches_and_ratio_draws_change_each_epoch(words):
    loader = build_dataloader(config_for(words.section(name="MultiScaleDataSet", ratio_list=[0.5]), SAMPLER), "Train")
    epochs = [labels_of(loader) for _ in range(20)]
    assert len(set(map(tuple, epochs))) == 20
    assert {label for labels in epochs for label in labels} == set(words.labels)


def test_ds_width_makes_each_batch_as_wide_as_its_lines(words):
    words.write(f"{line}\t{64 if number < 20 else 256}\t32" for number, line in enumerate(words.lines))
    sampler = {"scales": [[320, 32]], "first_bs": 10}
    batches = build_dataloader(config_for(words.section(name="MultiScaleDataSet", ds_width=True), sampler), "Train")
    widths = {label: images.shape[3] for images, labels in batches for label in labels}
    assert widths == {label: 64 if number < 20 else 256 for number, label in enumerate(words.labels)}


@given(st.integers(4, 200), st.integers(1, 4))
def test_width_batches_cover_the_set(size, ranks):
    ratios, schedule = np.linspace(1, 9, size), Schedule([Scale(7, (32, 320)), Scale(4, (48, 320))])
    plans = [
        WidthPlan(Pool([size]), schedule, PlanSettings(1, rank=r, world_size=ranks), ratios, 480) for r in range(ranks)
    ]
    assert len({sample for plan in plans for batch in drawn(plan) for sample in batch}) == size - plans[0].dropped
    assert plans[0].dropped < ranks
