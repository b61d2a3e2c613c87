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
from ppdata.sampling.apportion import spread_spare_rows
from ppdata.sampling.by_width import WidthPlan
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.packing import pack
from ppdata.sampling.plan import PassPlan, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule
from tests.helpers import DECODE, RESIZE, Words, config_for, digests, keep, labels_of

SAMPLER = {"name": "MultiScaleSampler", "scales": [[64, 32], [64, 48], [64, 64]], "first_bs": 8, "fix_bs": False}


def drawn(plan, epoch=0):
    """Each batch of an epoch, as a list of (dataset number, index)."""
    batches = [plan.draw(epoch, step) for step in range(plan.steps)]
    return [[(part.dataset_number, index) for part in batch.parts for index in part.indices] for batch in batches]


def settings_of_ranks(world_size, **settings):
    return [PlanSettings(1, rank=rank, world_size=world_size, **settings) for rank in range(world_size)]


@given(st.integers(1, 3000), st.integers(0, 2**62))
def test_a_shuffle_is_a_permutation(size, key):
    assert sorted(permute(np.arange(size), size, key)) == list(range(size))


def test_shuffles_favor_no_place():
    counts = np.bincount([permute(np.arange(5), 5, key)[2] for key in range(10_000)])
    assert np.abs(counts - 2000).max() < 4 * 40


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 8))
def test_ranks_are_even_and_cover_the_set(size, batch_size, ranks):
    schedule = Schedule([Scale(batch_size)])
    shares = [drawn(PassPlan([Pool([size])], schedule, settings)) for settings in settings_of_ranks(ranks)]
    samples = [sample for share in shares for batch in share for sample in batch]
    assert len({tuple(map(len, share)) for share in shares}) == 1
    assert len(set(samples)) == size
    assert len(samples) - size < ranks


def test_three_ranks_are_disjoint_and_complete(tmp_path):
    words = Words(tmp_path, 204)
    labels = []
    for rank in range(3):
        labels += labels_of(build_dataloader(config_for(words.section()), "Train", rank=rank, world_size=3))
    assert sorted(labels) == sorted(words.labels)
    assert build_parts(config_for(words.section()), "Eval", Ranks(2, 3)).batch_maker.plan.per_rank == 204


@given(st.lists(st.integers(1, 100), min_size=1, max_size=6), st.integers(1, 64), st.integers(1, 3))
def test_a_mix_holds_its_shares_in_each_batch_and_in_the_long_run(weights, batch_size, ranks):
    pools = [Pool([50])] * len(weights)
    settings = settings_of_ranks(ranks)[-1]
    plan = MixPlan(pools, Schedule([Scale(batch_size)]), settings, [weight / 100 for weight in weights], 20)
    shares = [Fraction(weight * batch_size, sum(weights)) for weight in weights]
    totals = Counter()
    batches = [batch for epoch in range(3) for batch in drawn(plan, epoch)]
    for count, batch in enumerate(batches, 1):
        in_batch = Counter(number for number, _ in batch)
        totals += in_batch
        assert len(batch) == batch_size
        assert all(abs(in_batch[number] - share) < 1 for number, share in enumerate(shares))
        assert all(abs(totals[number] - share * count) < 2 for number, share in enumerate(shares))


def test_a_large_dataset_is_covered_across_epochs_and_ranks():
    pools = [Pool([16]), Pool([160])]
    plans = [MixPlan(pools, Schedule([Scale(8)]), settings, [1, 1], None) for settings in settings_of_ranks(2)]
    assert plans[0].steps == 2
    samples = [sample for plan in plans for epoch in range(10) for batch in drawn(plan, epoch) for sample in batch]
    assert sorted(index for number, index in samples if number == 1) == list(range(160))


@pytest.fixture
def mix(tmp_path):
    sets = [Words(tmp_path / name, 112, name) for name in "abc"]
    sections = [sets[0].section(), sets[1].to_lmdb(tmp_path / "db"), sets[2].section()]
    sections = [{**section, "batch_ratio": ratio} for section, ratio in zip(sections, (0.7, 0.2, 0.1), strict=True)]
    return {"name": "BalancedDataSet", "datasets": sections}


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
    ratios = np.linspace(1, 9, size)
    schedule = Schedule([Scale(7, (32, 320)), Scale(4, (48, 320))])
    plans = [WidthPlan(Pool([size]), schedule, settings, ratios, 480) for settings in settings_of_ranks(ranks)]
    assert len({sample for plan in plans for batch in drawn(plan) for sample in batch}) == size - plans[0].dropped
    assert plans[0].dropped < ranks


def test_the_examples_in_the_docstrings():
    plans = [PassPlan([Pool([9])], Schedule([Scale(3)]), settings) for settings in settings_of_ranks(2, shuffle=False)]
    batches = [[plan.draw(0, step).parts[0].indices for step in range(plan.steps)] for plan in plans]
    assert batches == [[[0, 2, 4], [6, 8]], [[1, 3, 5], [7, 0]]]
    assert MixPlan([Pool([16]), Pool([160])], Schedule([Scale(8)]), PlanSettings(1), [1, 1], None).steps == 4
    by_width = WidthPlan(Pool([4]), Schedule([Scale(2, (32, 320))]), PlanSettings(1), np.array([2, 9, 2, 7]), 480)
    assert {by_width.draw(0, step).shape for step in range(2)} == {(32, 64), (32, 256)}
    assert spread_spare_rows(np.array([1, 2], np.int64), 3).tolist() == [[0, 0], [0, 1], [1, 1], [1, 2]]
    sizes = np.array([[10, 10], [10, 10], [10, 10], [20, 20]], np.int64)
    assert pack(sizes, np.arange(4, dtype=np.int64), 8, 300, 1000).tolist() == [0, 3, 4]
