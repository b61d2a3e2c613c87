"""Plans whose batches follow from the samples' sizes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from ppdata.base.random_keys import derive_key
from ppdata.datasets.pool import Pool
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.packing import exchange, pack
from ppdata.sampling.plan import PassPlan, Plan, PlannedBatch, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule

NO_LIMIT = 1 << 62


class Grouping:
    """Samples cut into batches. Regrouping keeps each batch's size, so that every epoch has as many steps."""

    indices: np.ndarray
    starts: np.ndarray  # of each batch in `indices`, and the end
    dropped = 0
    _latest: tuple[int, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    def batch(self, number: int, key: int | None) -> np.ndarray:
        if key is not None and (self._latest is None or self._latest[0] != key):
            self._latest = key, self._regrouped(np.random.default_rng(key))
        indices = self.indices if key is None or self._latest is None else self._latest[1]
        return indices[self.starts[number] : self.starts[number + 1]]

    def _regrouped(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def fit_for(self, number: int, batch: list[int]) -> np.ndarray:
        """The samples that could take the place of any in a batch."""
        raise NotImplementedError


class SameShape(Grouping):
    def __init__(self, indices: Iterable[int], shapes: Iterable[Hashable], size: int, whole_only: bool = False) -> None:
        groups: dict[Hashable, list[int]] = {}
        for index, shape in zip(indices, shapes, strict=True):
            groups.setdefault(shape, []).append(index)
        self._groups = [np.array(group) for group in groups.values()]
        self._used = [len(group) - len(group) % size * whole_only for group in self._groups]
        self.dropped = sum(map(len, self._groups)) - sum(self._used)
        batches = [
            (at, min(size, used - start)) for at, used in enumerate(self._used) for start in range(0, used, size)
        ]
        self._group_of = [at for at, _ in batches]
        self.starts = np.cumsum([0, *(count for _, count in batches)])
        self.indices = self._joined(self._groups)

    def _joined(self, groups: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.arange(0), *(group[:used] for group, used in zip(groups, self._used, strict=True))])

    def _regrouped(self, rng: np.random.Generator) -> np.ndarray:
        return self._joined(map(rng.permutation, self._groups))

    def fit_for(self, number: int, batch: list[int]) -> np.ndarray:
        return self._groups[self._group_of[number]]


class WithinBudget(Grouping):
    """Takes `indices` in their order. Regrouping swaps samples up to `reach` places apart."""

    def __init__(
        self, indices: np.ndarray, sizes: np.ndarray, size: int, limits: tuple[int, int], reach: int, multiple: int
    ) -> None:
        self.indices, self._sizes, self._limits, self._reach = indices, sizes, limits, reach
        self.starts = pack(sizes, indices, size, *limits)
        while len(self) % multiple and len(self) < len(indices):  # so that ranks share no batch
            largest = int(np.diff(self.starts).argmax())
            self.starts = np.insert(self.starts, largest + 1, self.starts[largest : largest + 2].sum() // 2)

    def _regrouped(self, rng: np.random.Generator) -> np.ndarray:
        indices, places = self.indices.copy(), rng.permutation(len(self.indices))
        others = rng.integers(np.maximum(places - self._reach, 0), np.minimum(places + self._reach + 1, len(places)))
        exchange(self._sizes, indices, self.starts, np.stack([places, others], axis=1), *self._limits)
        return indices

    def fit_for(self, number: int, batch: list[int]) -> np.ndarray:
        (max_pixels, max_padded), sizes = self._limits, self._sizes[self.indices]
        padded = self._sizes[batch].max(axis=0)
        room = padded * max(1, (max_padded / padded.prod()) ** 0.5)
        return self.indices[(sizes <= room).all(axis=1) & (sizes.prod(axis=1) * len(batch) <= max_pixels)]


class GroupedPlan(Plan):
    """Deals out whole batches as other plans deal out samples. So the members of a mix take turns."""

    def __init__(
        self,
        pools: Sequence[Pool],
        schedule: Schedule,
        order: PlanSettings,
        groupings: Sequence[dict[float, Grouping]],  # for each member, by the fraction that an epoch uses
        ratios: Sequence[float] | None = None,
        steps: int | None = None,
    ) -> None:
        super().__init__(pools, schedule, order)
        self._groupings = [list(own.values()) for own in groupings]
        dealt = [Pool([len(grouping) for grouping in own.values()], list(own)) for own in groupings]
        one_by_one, order = Schedule([Scale(1)]), replace(order, drop_last=False)
        self._dealer: Plan
        if ratios:
            means = [sum(len(part.indices) for part in own) / sum(map(len, own)) for own in self._groupings]
            turns = [ratio / mean for ratio, mean in zip(ratios, means, strict=True)]
            self._dealer = MixPlan(dealt, one_by_one, order, turns, steps)
        else:
            self._dealer = PassPlan(dealt, one_by_one, order)
        self.steps = self._dealer.steps
        self.dropped = sum(grouping.dropped for own in self._groupings for grouping in own)

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        order, turn = self.settings, self._dealer.draw(epoch, step)
        ((member, (number,), _, _),) = turn.parts
        grouping, own_number = self._find(member, number)
        passes = turn.place if isinstance(self._dealer, MixPlan) else epoch
        indices = grouping.batch(own_number, order.key("groups", passes) if order.training and order.shuffle else None)
        return PlannedBatch(
            [self.tickets(epoch, step, member, indices, False)], None, turn.repeated * len(indices), number
        )

    def substitute(self, draw: PlannedBatch, epoch: int, member: int, rng: Random, attempt: int) -> int:
        grouping, number = self._find(member, draw.place)
        return int(rng.choice(grouping.fit_for(number, draw.parts[0].indices).tolist()))

    def any_sample(self, member: int, rng: Random) -> int:
        """The index of a sample of any size, from among those that this plan uses."""
        groupings = self._groupings[member]
        (grouping,) = rng.choices(groupings, [len(each.indices) for each in groupings])
        return int(grouping.indices[rng.randrange(len(grouping.indices))])

    def description(self) -> list[object]:
        cuts = [derive_key(grouping.starts.tobytes().hex()) for own in self._groupings for grouping in own]
        return [*super().description(), self._dealer.description(), cuts]

    def _find(self, member: int, number: int) -> tuple[Grouping, int]:
        for grouping in self._groupings[member]:
            if number < len(grouping):
                break
            number -= len(grouping)
        return grouping, number
