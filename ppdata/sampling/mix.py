"""Batches that hold each member in a fixed share."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, gcd, lcm

import numpy as np

from ppdata.datasets.pool import Pool
from ppdata.sampling.apportion import spread_extras
from ppdata.sampling.plan import Plan, PlannedBatch, PlanSettings
from ppdata.sampling.schedule import Schedule

_FINEST_SHARE = 10**6


class MixPlan(Plan):
    """Each member is an endless stream of shuffled passes. A step's place in each follows from its number alone."""

    def __init__(
        self, pools: Sequence[Pool], schedule: Schedule, order: PlanSettings, ratios: Sequence[float], steps: int | None
    ) -> None:
        super().__init__(pools, schedule, order)
        self.weights = _whole_weights(ratios)
        self._quotas = [_Quotas(self.weights, scale.size) for scale in schedule.scales]
        per_weight = Fraction(schedule.samples_per_cycle * order.world_size, len(schedule.scales) * sum(self.weights))
        once_through = (
            len(pool) / (weight * per_weight) for pool, weight in zip(pools, self.weights, strict=True) if weight
        )
        self.steps = steps or ceil(min(once_through))

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        order = self.settings
        scale, starts = self._taken_before(epoch * self.steps + step)
        _, stops = self._taken_before(epoch * self.steps + step + 1)
        _, epoch_starts = self._taken_before(epoch * self.steps)
        tickets, repeated = [], 0
        for member, pool in enumerate(self.pools):
            slots = order.own_slots(starts[member], stops[member] - starts[member])
            if not len(slots):
                continue
            passes, positions = np.divmod(slots, len(pool))
            indices = np.concatenate(
                [
                    pool.select(positions[passes == number], order.key("pass", number, member), order.shuffle)
                    for number in np.unique(passes).tolist()
                ]
            )
            tickets.append(self.tickets(epoch, step, member, indices, order.shuffle))
            repeated += int(np.count_nonzero(slots >= epoch_starts[member] * order.world_size + len(pool)))
        return PlannedBatch(tickets, self.schedule.scales[scale].shape, repeated, int(passes[-1]))

    def description(self) -> list[object]:
        return [*super().description(), self.weights]

    def _taken_before(self, step: int) -> tuple[int, list[int]]:
        """The scale of a step, counted across epochs, and what each rank has taken from each member before it."""
        scale, uses = self.schedule.at(step, self.settings.key("scales", 0))
        taken = np.sum([quotas.after(used) for quotas, used in zip(self._quotas, uses, strict=True)], axis=0)
        return scale, taken.tolist()


class _Quotas:
    """Divides batches of one size. Each member gets its share rounded down, or one more, in a repeating pattern."""

    def __init__(self, weights: list[int], size: int) -> None:
        total = sum(weights)
        self._least, remainders = np.divmod(np.array(weights) * size, total)
        common = gcd(total, *remainders.tolist())
        self._period = total // common
        self._extras = spread_extras(remainders // common, self._period)

    def after(self, batches: int) -> np.ndarray:
        periods, rest = divmod(batches, self._period)
        return batches * self._least + periods * self._extras[-1].astype(np.int64) + self._extras[rest]


def _whole_weights(ratios: Sequence[float]) -> list[int]:
    """Whole numbers in the same proportion: exactly for decimals as people type them, else to a millionth."""
    shares = [Fraction(ratio / sum(ratios)).limit_denominator(_FINEST_SHARE) for ratio in ratios]
    total = min(lcm(*(share.denominator for share in shares)), _FINEST_SHARE)
    return [max(round(share * total), int(ratio > 0)) for share, ratio in zip(shares, ratios, strict=True)]
