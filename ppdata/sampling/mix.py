"""Batches in which each dataset has a fixed share."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, gcd, lcm

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.datasets.pool import Pool
from ppdata.sampling.apportion import spread_spare_rows
from ppdata.sampling.plan import MixStart, Plan, PlannedBatch, PlanSettings
from ppdata.sampling.rest_of_pass import places_after
from ppdata.sampling.schedule import Scale, Schedule
from ppdata.sampling.shard_order import ShardPool
from ppdata.sampling.user_order import UserOrder

_MAX_DENOMINATOR = 10**6  # so shares are exact to one millionth


class MixPlan(Plan):
    """Fills each training batch from several datasets.

    With the ratios 0.7 and 0.3, a batch of 16 has 11 or 12 samples from the first dataset. Over many batches, its
    share is exactly 70%.

    Each dataset is read in one pass after another, and a new epoch goes on where the last one stopped. By default, an
    epoch ends when one of the datasets has had a whole pass. For example, take datasets of 16 and 160 samples, equal
    ratios, and batches of 8. An epoch then has 4 steps, and one pass over the larger dataset takes 10 epochs.
    """

    def __init__(
        self,
        pools: Sequence[Pool],
        schedule: Schedule,
        settings: PlanSettings,
        ratios: Sequence[float],
        steps: int | None,
        user_orders: Sequence[UserOrder] = (),
    ) -> None:
        super().__init__(pools, schedule, settings, user_orders)
        self._weights = _whole_weights(ratios)
        self._shares_by_scale = [_BatchShares(self._weights, scale.size) for scale in schedule.scales]
        self.steps = steps or self._steps_of_shortest_pass()
        self._shifts = self._shifts_to(settings.mix_start)

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        first_step_of_epoch = epoch * self.steps
        _, epoch_starts = self._scale_and_starts(first_step_of_epoch)
        scale, starts = self._scale_and_starts(first_step_of_epoch + step)
        _, stops = self._scale_and_starts(first_step_of_epoch + step + 1)
        shifts = self._shifts_in(epoch)
        parts = []
        repeated = 0
        for dataset_number, pass_length in enumerate(self._pass_lengths):
            count = stops[dataset_number] - starts[dataset_number]
            if count == 0:
                continue
            slots = self.settings.slots_of_rank(starts[dataset_number], count)
            pass_numbers, positions = np.divmod(slots + shifts[dataset_number], pass_length)
            indices = self._indices_across_passes(epoch, dataset_number, pass_numbers, positions)
            last_pass = int(pass_numbers[-1])
            parts.append(self._with_keys(epoch, step, dataset_number, indices, self._batches_are_varied, last_pass))
            first_slot_of_epoch = epoch_starts[dataset_number] * self.settings.world_size
            repeated += int(np.count_nonzero(slots >= first_slot_of_epoch + pass_length))
        return PlannedBatch(parts, scale.shape, repeated)

    def mix_start_at(self, epoch: int) -> MixStart:
        slots = tuple(self._first_slots(epoch, 0))
        stages = tuple(self._stages_before(epoch, number, slot) for number, slot in enumerate(slots))
        return MixStart(epoch, slots, self.settings.first_world_size, stages)

    def description(self) -> list[object]:
        return [*super().description(), self._weights]

    def _steps_of_shortest_pass(self) -> int:
        samples_per_step = Fraction(self.schedule.samples_per_cycle, len(self.schedule.scales))
        samples_per_step *= self.settings.world_size
        steps_for_a_pass = []
        for pass_length, weight in zip(self._pass_lengths, self._weights, strict=True):
            if weight > 0:
                share = Fraction(weight, sum(self._weights))
                steps_for_a_pass.append(pass_length / (share * samples_per_step))
        return ceil(min(steps_for_a_pass))

    def _indices_across_passes(
        self, epoch: int, dataset_number: int, pass_numbers: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        """A batch may hold the end of one pass and the beginning of the next."""
        pool = self.pools[dataset_number]
        pieces = []
        for pass_number in np.unique(pass_numbers).tolist():
            positions_in_pass = positions[pass_numbers == pass_number]
            stages = self._earlier_stages(epoch, dataset_number, pass_number)
            if stages and isinstance(pool, ShardPool):
                order = pool.order(self.key_of_pass(dataset_number, pass_number), self.settings.shuffle)
                places = places_after(stages, len(pool), self.settings.world_size, positions_in_pass)
                pieces.append(order.indices_at(places))
            else:
                pieces.append(self._indices_at(dataset_number, pass_number, positions_in_pass))
        return np.concatenate(pieces)

    def _earlier_stages(self, epoch: int, dataset_number: int, pass_number: int) -> tuple[tuple[int, int], ...]:
        """What other numbers of ranks have taken of this pass, if it is over shards."""
        mix_start = self._mix_start_for(epoch)
        if mix_start is None or pass_number != mix_start.slots[dataset_number] // self._pass_lengths[dataset_number]:
            return ()
        return mix_start.stages_of_passes[dataset_number]

    def _stages_before(self, epoch: int, dataset_number: int, slot: int) -> tuple[tuple[int, int], ...]:
        """The earlier stages of the pass that `slot` is in, and this plan's own up to that slot."""
        if not isinstance(self.pools[dataset_number], ShardPool):  # other passes are the same on any number of ranks
            return ()
        pass_number, position = divmod(slot, self._pass_lengths[dataset_number])
        stages = self._earlier_stages(epoch, dataset_number, pass_number)
        taken_here = position - sum(taken for _, taken in stages)
        if taken_here == 0:
            return stages
        return (*stages, (self.settings.world_size, taken_here))

    def _pass_numbers(self, epoch: int, step: int) -> list[int]:
        first_slots = self._first_slots(epoch, step)
        return [slot // length for slot, length in zip(first_slots, self._pass_lengths, strict=True)]

    def _first_slots(self, epoch: int, step: int) -> list[int]:
        """For each dataset, how many samples all ranks together have taken from it before this step."""
        _, starts = self._scale_and_starts(epoch * self.steps + step)
        world_size = self.settings.world_size
        return [start * world_size + shift for start, shift in zip(starts, self._shifts_in(epoch), strict=True)]

    def _shifts_to(self, mix_start: MixStart | None) -> list[int]:
        """Epochs on another number of ranks had other lengths. This is what they add to the slots of each dataset."""
        if mix_start is None:
            return [0] * len(self.pools)
        if not len(mix_start.slots) == len(mix_start.stages_of_passes) == len(self.pools):
            raise ConfigError(f"The mix had {len(mix_start.slots)} datasets, but now it has {len(self.pools)}.")
        _, starts = self._scale_and_starts(mix_start.epoch * self.steps)
        world_size = self.settings.world_size
        return [slot - start * world_size for slot, start in zip(mix_start.slots, starts, strict=True)]

    def _shifts_in(self, epoch: int) -> list[int]:
        return [0] * len(self.pools) if self._mix_start_for(epoch) is None else self._shifts

    def _mix_start_for(self, epoch: int) -> MixStart | None:
        mix_start = self.settings.mix_start
        if mix_start is not None and epoch < mix_start.epoch:  # `set_epoch` can go back
            return None
        return mix_start

    def _scale_and_starts(self, step: int) -> tuple[Scale, list[int]]:
        """The scale of a step, and how many samples a rank has taken from each dataset before that step.

        Here `step` counts on across epochs.
        """
        number, uses = self.schedule.scale_and_uses(step, self.settings.key("scales", 0))
        taken = [shares.taken_by(count) for shares, count in zip(self._shares_by_scale, uses, strict=True)]
        return self.schedule.scales[number], np.sum(taken, axis=0).tolist()


class _BatchShares:
    """Divides batches of one size among the datasets.

    With the weights 7 and 3, the exact shares of a batch of 16 are 11.2 and 4.8. So each batch has at least 11 and 4
    samples, and one row is spare. Of every 5 batches, one gives that row to the first dataset, and four to the second.
    """

    def __init__(self, weights: list[int], batch_size: int) -> None:
        total_weight = sum(weights)
        self._rounded_down, remainders = np.divmod(np.array(weights, np.int64) * batch_size, total_weight)
        divisor = gcd(total_weight, *remainders.tolist())
        self._period = total_weight // divisor  # the pattern repeats after this many batches
        self._spare_rows_before = spread_spare_rows(remainders // divisor, self._period)

    def taken_by(self, batch_count: int) -> np.ndarray:
        """How many samples the first `batch_count` batches take from each dataset."""
        whole_periods, batches_left = divmod(batch_count, self._period)
        spare_rows_per_period = self._spare_rows_before[-1].astype(np.int64)
        spare_rows = whole_periods * spare_rows_per_period + self._spare_rows_before[batches_left]
        return batch_count * self._rounded_down + spare_rows


def _whole_weights(ratios: Sequence[float]) -> list[int]:
    """Whole numbers in the same proportion. For example, [0.7, 0.2, 0.1] becomes [7, 2, 1]."""
    shares = [Fraction(ratio / sum(ratios)).limit_denominator(_MAX_DENOMINATOR) for ratio in ratios]
    common_denominator = lcm(*(share.denominator for share in shares))
    total_weight = min(common_denominator, _MAX_DENOMINATOR)
    weights = []
    for share, ratio in zip(shares, ratios, strict=True):
        weight = round(share * total_weight)
        if ratio > 0:  # even a tiny ratio must not become 0
            weight = max(weight, 1)
        weights.append(weight)
    return weights
