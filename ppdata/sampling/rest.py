"""The rest of an epoch that began on another number of ranks.

An epoch keeps the batches that the plan had for its first ranks. Those that are not done yet are dealt out to the new
ranks. This needs to know nothing about how a plan chooses its samples, so it serves all plans.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ppdata.base.errors import ConfigError
from ppdata.base.random_keys import derive_key
from ppdata.sampling.plan import Plan, PlannedBatch, PlannedSamples


class Stage(NamedTuple):
    """A part of an epoch during which the number of ranks stayed the same."""

    world_size: int
    steps: int  # that each rank has done


@dataclass(frozen=True)
class _Deal:
    """Divides a row of batches among ranks. For 7 batches and 3 ranks, there are two ways:

    in turn     rank 0: 0 3 6     rank 1: 1 4     rank 2: 2 5
    in runs     rank 0: 0 1 2     rank 1: 3 4     rank 2: 5 6
    """

    batch_count: int
    world_size: int
    in_runs: bool

    @property
    def full_steps(self) -> int:
        """The number of steps in which every rank has a batch."""
        return self.batch_count // self.world_size

    @property
    def leftover_count(self) -> int:
        """So many ranks have one more batch."""
        return self.batch_count % self.world_size

    @property
    def steps(self) -> int:
        return self.full_steps + 1 if self.leftover_count else self.full_steps

    def without_steps(self, count: int) -> "_Deal":
        """What is left after `count` steps. Its batches and steps are numbered from 0 again."""
        return _Deal(self.batch_count - count * self.world_size, self.world_size, self.in_runs)

    def number_of(self, rank: int, step: int) -> int:
        if not self.in_runs:
            return step * self.world_size + rank
        longer_runs_before = min(rank, self.leftover_count)
        return rank * self.full_steps + longer_runs_before + step

    def rank_and_step_of(self, number: int) -> tuple[int, int]:
        if not self.in_runs:
            step, rank = divmod(number, self.world_size)
            return rank, step
        batches_in_longer_runs = self.leftover_count * (self.full_steps + 1)
        if number < batches_in_longer_runs:
            return divmod(number, self.full_steps + 1)
        shorter_runs_before, step = divmod(number - batches_in_longer_runs, self.full_steps)
        return self.leftover_count + shorter_runs_before, step


class RestOfEpoch:
    """One rank's share of the batches that the earlier stages of an epoch have left.

    For example, 2 ranks have the batches A C E G and B D F H, and stop after one step. Three ranks then go on with
    C F, D G and E H.

    All ranks must take equally many steps, but the last step may have fewer batches than there are ranks. Those batches
    are then cut into smaller ones. If the plan promises full batches, earlier batches come a second time instead.
    """

    def __init__(self, first_plan: Plan, epoch: int, earlier_stages: Sequence[Stage], rank: int, world_size: int):
        """`first_plan` is the plan for the world size of the first stage."""
        self.first_plan = first_plan
        self.epoch = epoch
        self.earlier_stages = list(earlier_stages)
        self._rank = rank
        self._batches_in_epoch = first_plan.steps * first_plan.settings.world_size
        self._earlier_deals: list[_Deal] = []
        batches_left = self._batches_in_epoch
        for stage in earlier_stages:
            deal = _Deal(batches_left, stage.world_size, first_plan.reads_in_runs)
            check_step(stage.steps, deal.steps)
            self._earlier_deals.append(deal)
            batches_left = deal.without_steps(stage.steps).batch_count
        self._deal = _Deal(batches_left, world_size, first_plan.reads_in_runs)
        self.steps = self._deal.steps

    def share_done(self, step: int) -> float:
        """How much of the whole epoch is done before this step, from 0 to 1."""
        batches_left = self._deal.without_steps(step).batch_count
        return (self._batches_in_epoch - batches_left) / self._batches_in_epoch

    def draw(self, step: int) -> tuple[Plan, PlannedBatch]:
        """The batch, and the plan of the rank that it was first meant for. Steps count from 0 in each stage."""
        deal = self._deal
        if step < deal.full_steps:
            return self._draw_number(deal.number_of(self._rank, step))
        if self.first_plan.has_full_batches:
            return self._draw_whole_last_batch()
        return self._draw_slice_of_last_batch()

    def _draw_number(self, number: int) -> tuple[Plan, PlannedBatch]:
        """Follow a batch back through the stages, to the rank and the step that it has in the first plan."""
        for deal, stage in zip(reversed(self._earlier_deals), reversed(self.earlier_stages), strict=True):
            rank, steps_after_stage = deal.without_steps(stage.steps).rank_and_step_of(number)
            number = deal.number_of(rank, stage.steps + steps_after_stage)
        return self._draw_from_first_plan(number)

    def _draw_from_first_plan(self, number: int) -> tuple[Plan, PlannedBatch]:
        rank, step = self._earlier_deals[0].rank_and_step_of(number)
        plan = self.first_plan.as_rank(rank)
        return plan, plan.draw(self.epoch, step)

    def _draw_whole_last_batch(self) -> tuple[Plan, PlannedBatch]:
        deal = self._deal
        if self._rank < deal.leftover_count:
            return self._draw_number(deal.number_of(self._rank, deal.full_steps))
        if deal.full_steps > 0:
            # This rank's previous batch is sure to be different from the other ranks', and its data is at hand.
            plan, batch = self._draw_number(deal.number_of(self._rank, deal.full_steps - 1))
        else:
            plan, batch = self._draw_from_first_plan((self._rank - deal.leftover_count) % self._batches_in_epoch)
        return plan, self._as_repeated(batch)

    def _draw_slice_of_last_batch(self) -> tuple[Plan, PlannedBatch]:
        """With 2 batches for 5 ranks, the ranks 0, 2 and 4 divide the first, and the ranks 1 and 3 the second."""
        deal = self._deal
        slice_number, owner = divmod(self._rank, deal.leftover_count)
        slice_count = len(range(owner, deal.world_size, deal.leftover_count))
        plan, batch = self._draw_number(deal.number_of(owner, deal.full_steps))
        (part,) = batch.parts  # a batch from several datasets is a mix's, and so must stay full
        size = len(part.indices)
        if slice_number >= size:  # the batch has fewer samples than there are ranks to divide it
            row = slice_number % size
            return plan, self._as_repeated(batch._replace(parts=[_select_rows(part, range(row, row + 1))]))
        rows = range(slice_number, size, slice_count)
        # A batch's repeated samples are its last ones.
        repeated = len([row for row in rows if row >= size - batch.repeated])
        return plan, batch._replace(parts=[_select_rows(part, rows)], repeated=repeated)

    def _as_repeated(self, batch: PlannedBatch) -> PlannedBatch:
        """The same samples with new random keys, so that they are augmented differently the second time."""
        parts = []
        for part in batch.parts:
            first_key = derive_key("repeated", part.keys[0], self._rank)
            parts.append(part._replace(keys=range(first_key, first_key + len(part.indices))))
        return batch._replace(parts=parts, repeated=sum(len(part.indices) for part in parts))


def _select_rows(part: PlannedSamples, rows: range) -> PlannedSamples:
    return part._replace(indices=[part.indices[row] for row in rows], keys=[part.keys[row] for row in rows])


def check_step(step: int, step_count: int) -> None:
    if step >= step_count:
        raise ConfigError(f"This loader state has step {step}, but its epoch has only {step_count} steps.")
