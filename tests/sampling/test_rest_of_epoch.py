"""Resuming on other numbers of ranks, with plans alone. Every sample is counted."""

import json
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ppdata import ConfigError
from ppdata.datasets.pool import Pool
from ppdata.loader.state import States
from ppdata.sampling.by_width import WidthPlan
from ppdata.sampling.grouped import GroupedPlan, SameShape, WithinBudget
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.plan import PassPlan, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule
from ppdata.sampling.shard_order import ShardPool
from ppdata.sampling.timetable import Timetable


def shard_pool(size, plan_settings):
    """Shards of ten samples, in windows of two shards."""
    sample_counts = np.array([min(10, size - start) for start in range(0, size, 10)], np.int64)
    return ShardPool(sample_counts, 1, 2, plan_settings.world_size)


def one_scale(batch_size):
    return Schedule([Scale(batch_size)])


def two_scales(batch_size):
    return Schedule([Scale(batch_size + 2, (32, 320)), Scale(batch_size, (48, 320))])


def budget_groups(size, batch_size, plan_settings):
    sizes = np.random.default_rng(0).integers(1, 20, (size, 2))
    indices = np.arange(size, dtype=np.int64)
    return {1: WithinBudget(indices, sizes, batch_size, (900, 900), 4, plan_settings.first_world_size)}


def shape_groups(size, batch_size, full_batches_only):
    return {1: SameShape(range(size), [index % 3 for index in range(size)], batch_size, full_batches_only)}


def make_plan(kind, size, batch_size, plan_settings):
    pools = [Pool([size])]
    schedule = one_scale(batch_size)
    match kind:
        case "plain" | "drop_last":
            return PassPlan(pools, schedule, plan_settings)
        case "shards":
            return PassPlan([shard_pool(size, plan_settings)], schedule, plan_settings)
        case "multi-scale shards":
            return PassPlan([shard_pool(size, plan_settings)], two_scales(batch_size), plan_settings)
        case "ratio_list":
            return PassPlan([Pool([size, size], [1, 0.4])], schedule, plan_settings)
        case "multi-scale":
            return PassPlan(pools, two_scales(batch_size), plan_settings)
        case "by width":
            return WidthPlan(pools[0], two_scales(batch_size), plan_settings, np.linspace(1, 9, size), 480)
        case "pixel budget":
            return GroupedPlan(pools, schedule, plan_settings, [budget_groups(size, batch_size, plan_settings)])
        case "by shape" | "full batches by shape":
            groups = shape_groups(size, batch_size, full_batches_only=kind != "by shape")
            return GroupedPlan(pools, schedule, plan_settings, [groups])
    pools = [Pool([size]), Pool([size * 5])]
    match kind:
        case "mix":
            return MixPlan(pools, schedule, plan_settings, [0.7, 0.3], None)
        case "mix of shards":
            shard_pools = [shard_pool(len(pool), plan_settings) for pool in pools]
            return MixPlan(shard_pools, schedule, plan_settings, [0.7, 0.3], None)
        case "multi-scale mix":
            return MixPlan(pools, two_scales(batch_size), plan_settings, [0.7, 0.3], None)
        case "mix with steps_per_epoch":
            return MixPlan(pools, schedule, plan_settings, [0.7, 0.3], 7)
    assert kind == "pixel budget mix"
    groups = [budget_groups(len(pool), batch_size, plan_settings) for pool in pools]
    return GroupedPlan(pools, schedule, plan_settings, groups, [0.7, 0.3])


SINGLE = ["plain", "drop_last", "ratio_list", "multi-scale", "by width", "pixel budget", "by shape"]
SINGLE += ["full batches by shape", "shards", "multi-scale shards"]
MIXES = ["mix", "multi-scale mix", "mix with steps_per_epoch", "pixel budget mix", "mix of shards"]
sizes = st.integers(60, 250)
batch_sizes = st.integers(1, 9)
# Each run has a number of ranks, and stops after a share of the steps that are left in the epoch.
runs = st.lists(st.tuples(st.integers(1, 6), st.floats(0, 0.99)), min_size=2, max_size=5)


class Run:
    """All ranks of one run."""

    def __init__(self, kind, size, batch_size, world_size, state=None):
        def replan(plan_settings):
            return make_plan(kind, size, batch_size, plan_settings)

        self.epoch = self.step = 0
        self.states = []
        self.timetables = []
        for rank in range(world_size):
            plan = replan(PlanSettings(1, drop_last=kind == "drop_last", rank=rank, world_size=world_size))
            self.states.append(States([], plan, replan))
            timetable = Timetable(plan)
            if state is not None:
                timetable, self.epoch, self.step = self.states[-1].read(state)
            self.timetables.append(timetable)

    def steps_left(self):
        (step_count,) = {timetable.steps_in(self.epoch) for timetable in self.timetables}
        return step_count - self.step

    def take(self, step_count):
        batches = []
        for _ in range(step_count):
            for timetable in self.timetables:
                number = timetable.number_of(self.epoch, self.step)
                assert timetable.epoch_and_step_of(number) == (self.epoch, self.step)
                batches.append(timetable.draw(self.epoch, self.step)[1])
            self.step += 1
        if self.steps_left() == 0:
            self.epoch += 1
            self.step = 0
        return batches

    def finish_epoch(self):
        return self.take(self.steps_left())

    def state(self):
        ranks = zip(self.states, self.timetables, strict=True)
        (text,) = {json.dumps(states.write(timetable, self.epoch, self.step)) for states, timetable in ranks}
        assert len(text) < 400
        return json.loads(text)


def samples_in(batches):
    return Counter((part.dataset_number, index) for batch in batches for part in batch.parts for index in part.indices)


def size_of(batch):
    return sum(len(part.indices) for part in batch.parts)


def interrupted_epoch(config, runs, state=None):
    """The batches of one epoch over all runs, and the last run, which finishes the epoch."""
    batches = []
    for world_size, share in runs:
        run = Run(*config, world_size, state)
        batches += run.take(max(1, int(share * run.steps_left())))
        state = run.state()
        if run.step == 0:
            return batches, run
    return batches + run.finish_epoch(), run


@pytest.mark.parametrize("kind", SINGLE + MIXES)
@settings(max_examples=25)
@given(sizes, batch_sizes, runs)
def test_an_epoch_has_the_same_samples_however_often_the_ranks_change(kind, size, batch_size, runs):
    config = (kind, size, batch_size)
    uninterrupted = Run(*config, runs[0][0]).finish_epoch()
    batches, last_run = interrupted_epoch(config, runs)
    assert not samples_in(uninterrupted) - samples_in(batches)
    assert samples_in(batches).keys() == samples_in(uninterrupted).keys()
    assert min(map(size_of, batches)) >= 1

    filling = (samples_in(batches) - samples_in(uninterrupted)).total()
    other_ranks = len(last_run.timetables) - 1
    if last_run.timetables[0].plan.has_full_batches:
        forms = {(batch.shape, size_of(batch)) for batch in uninterrupted}
        assert {(batch.shape, size_of(batch)) for batch in batches} == forms
        assert filling <= other_ranks * max(map(size_of, batches))
    else:
        assert filling <= other_ranks
    if kind in SINGLE:
        assert sum(batch.repeated for batch in batches) == samples_in(batches).total() - len(samples_in(batches))


@pytest.mark.parametrize("kind", SINGLE)
@settings(max_examples=5)
@given(sizes, batch_sizes, runs)
def test_the_next_epoch_is_that_of_a_run_that_always_had_the_new_ranks(kind, size, batch_size, runs):
    _, run = interrupted_epoch((kind, size, batch_size), runs)
    other_run = Run(kind, size, batch_size, len(run.timetables))
    other_run.epoch = 1
    assert run.state() == other_run.state()
    assert run.finish_epoch() == other_run.finish_epoch()


@pytest.mark.parametrize("kind", SINGLE + MIXES)
@settings(max_examples=5)
@given(sizes, batch_sizes, st.integers(1, 5), st.integers(1, 5))
def test_a_second_stop_on_the_same_ranks_changes_no_batch(kind, size, batch_size, old_ranks, new_ranks):
    first_run = Run(kind, size, batch_size, old_ranks)
    first_run.take(1)
    run = Run(kind, size, batch_size, new_ranks, first_run.state())
    for _ in range(2):  # the second time, a mix is in an epoch that starts elsewhere in its datasets
        run.take(run.steps_left() // 2)
        resumed = Run(kind, size, batch_size, new_ranks, run.state())
        assert resumed.state() == run.state()
        assert resumed.finish_epoch() == run.finish_epoch()


@given(sizes, batch_sizes, runs)
def test_a_mix_keeps_its_shares_in_each_batch(size, batch_size, runs):
    batches, run = interrupted_epoch(("multi-scale mix", size, batch_size), runs)
    for batch in batches + run.finish_epoch():
        from_first = sum(len(part.indices) for part in batch.parts if part.dataset_number == 0)
        assert abs(from_first - Fraction(7, 10) * size_of(batch)) < 1


@pytest.mark.parametrize("kind", MIXES)
@settings(max_examples=10)
@given(sizes, batch_sizes, st.lists(runs, min_size=3, max_size=3))
def test_a_mix_finishes_its_pass_over_a_large_dataset_across_epochs(kind, size, batch_size, runs_by_epoch):
    config = (kind, size, batch_size)
    counts = Counter()
    state = None
    for runs_of_epoch in runs_by_epoch:
        # The batches that fill an epoch's last step are not part of the pass, so we count the epoch without them.
        counts += samples_in(Run(*config, runs_of_epoch[0][0], state).finish_epoch())
        _, run = interrupted_epoch(config, runs_of_epoch, state)
        state = run.state()
    while sum(count for (dataset, _), count in counts.items() if dataset == 1) < size * 5:
        counts += samples_in(run.take(1))
    assert {index for dataset, index in counts if dataset == 1} == set(range(size * 5))


@given(sizes, batch_sizes, runs)
def test_the_share_done_goes_on_where_it_was(size, batch_size, runs):
    shares = []
    state = None
    for world_size, share in runs:
        run = Run("multi-scale", size, batch_size, world_size, state)
        if shares:
            assert run.timetables[0].share_done(0, run.step) == shares[-1]
        assume(run.steps_left() > 1)
        run.take(max(1, int(share * run.steps_left())))
        shares.append(run.timetables[0].share_done(0, run.step))
        state = run.state()
    assert all(before < after < 1 for before, after in pairwise(shares))


def test_the_example_in_the_docstring_and_the_same_in_runs():
    def numbers_by_rank(kind):
        first_run = Run(kind, 8, 1, 2)
        row = [batch.parts[0].indices for batch in Run(kind, 8, 1, 2).finish_epoch()]
        first_run.take(1)
        rest = [row.index(batch.parts[0].indices) for batch in Run(kind, 8, 1, 3, first_run.state()).finish_epoch()]
        return ["".join("ABCDEFGH"[number] for number in rest[rank::3]) for rank in range(3)]

    assert numbers_by_rank("plain") == ["CF", "DG", "EH"]
    assert numbers_by_rank("shards") == ["CE", "GD", "FH"]


@pytest.mark.parametrize(("kind", "dataset_number", "epoch_count"), [("shards", 0, 1), ("mix of shards", 1, 3)])
@pytest.mark.parametrize("world_size", [2, 3, 7])
def test_new_ranks_do_not_all_need_the_same_shards(kind, dataset_number, epoch_count, world_size):
    first_run = Run(kind, 4000, 10, 4)
    first_run.take(20)
    run = Run(kind, 4000, 10, world_size, first_run.state())
    batches = [batch for _ in range(epoch_count) for batch in run.finish_epoch()]

    def shards_in(batches):
        return {index // 10 for number, index in samples_in(batches) if number == dataset_number}

    fetched = sum(len(shards_in(batches[rank::world_size])) for rank in range(world_size))
    assert fetched < 1.15 * len(shards_in(batches))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"world_size": 0}, "world_size"),
        ({"step": -1}, "step"),
        ({"step": 99}, "only 5 steps"),
        ({"epoch": None}, "epoch"),
        ({"stages": []}, "stages"),
        ({"stages": [[2, 1], [1, 99]]}, "only 8 steps"),
        ({"stages": [[2, 1], [3, 99]]}, "only 3 steps"),
        ({"stages": [[5, 1]]}, "other batch sizes"),
        ({"mix_start": "x"}, "mix_start"),
    ],
)
def test_a_damaged_state_is_refused(change, message):
    run = Run("plain", 80, 8, 2)
    run.take(1)
    with pytest.raises(ConfigError, match=message):
        Run("plain", 80, 8, 3, run.state() | change)
