"""What all plans share, and the plans that go through the data once an epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.base.random_keys import derive_key
from ppdata.datasets.pool import Pool
from ppdata.sampling.schedule import Schedule


class PlannedSamples(NamedTuple):
    """The samples that a batch takes from one member of a mix. A lone dataset is member 0."""

    dataset_number: int
    indices: list[int]
    keys: Sequence[int]  # each sample's random key
    is_uniform: bool  # whether they are a uniform draw, and so fit to be each other's partners


class PlannedBatch(NamedTuple):
    """One batch, planned."""

    parts: list[PlannedSamples]
    shape: tuple[int, int] | None = None
    repeated: int = 0  # how many of them this epoch has already used
    place: int = 0  # where the plan stood, for its own use


@dataclass(frozen=True)
class PlanSettings:
    """All that a plan depends on besides sizes."""

    seed: int
    training: bool = True
    shuffle: bool = True
    drop_last: bool = False
    rank: int = 0
    world_size: int = 1

    def key(self, purpose: str, epoch: int, *parts: int) -> int:
        """The same on all ranks; and outside training, in all epochs."""
        return derive_key(self.seed, purpose, epoch if self.training else 0, *parts)

    def own_slots(self, start: int, count: int) -> np.ndarray:
        """Ranks take the samples of a pass in turn. These are the places of this rank's, from its `start`th."""
        return np.arange(start * self.world_size + self.rank, (start + count) * self.world_size, self.world_size)

    def sample_keys(self, epoch: int, step: int, member: int, indices: list[int]) -> Sequence[int]:
        if self.training:
            first = self.key("sample", epoch, member, self.rank, step)
            return range(first, first + len(indices))
        first = self.key("sample", epoch, member)  # by index, so that a score does not depend on the batch size
        return [first + index for index in indices]


class Plan:
    steps: int
    dropped = 0  # samples that each epoch does not reach, over all ranks

    def __init__(self, pools: Sequence[Pool], schedule: Schedule, order: PlanSettings) -> None:
        self.pools = pools
        self.schedule = schedule
        self.settings = order

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        raise NotImplementedError

    def substitute(self, draw: PlannedBatch, epoch: int, member: int, rng: Random, attempt: int) -> int:
        """An index to take a bad sample's place."""
        return self.pools[member].pick(rng)

    def description(self) -> list[object]:
        """Equal for plans with the same batches, whatever the rank."""
        order = self.settings
        quotas = [pool.quotas for pool in self.pools]
        return [type(self).__name__, self.steps, quotas, [list(scale) for scale in self.schedule.scales], order.shuffle]

    def tickets(self, epoch: int, step: int, member: int, indices: np.ndarray, is_uniform: bool) -> PlannedSamples:
        listed = indices.tolist()
        return PlannedSamples(member, listed, self.settings.sample_keys(epoch, step, member, listed), is_uniform)


class PassPlan(Plan):
    """One pass an epoch over the members, laid end to end."""

    def __init__(self, pools: Sequence[Pool], schedule: Schedule, order: PlanSettings) -> None:
        super().__init__(pools, schedule, order)
        self._firsts = np.cumsum([0, *map(len, pools)])
        self.total = total = int(self._firsts[-1])
        size, shape = schedule.scales[0]
        if shape and order.training:
            # Whole cycles, as in PaddleOCR: learning-rate schedules depend on this length.
            cycles = -(-(total // order.world_size) // schedule.samples_per_cycle)
            self.steps, self.per_rank = cycles * len(schedule.scales), cycles * schedule.samples_per_cycle
        else:
            self.per_rank = -(-total // order.world_size)
            self.per_rank -= self.per_rank % size if order.drop_last else 0
            self.steps = -(-self.per_rank // size)
        self.dropped = max(0, total - self.per_rank * order.world_size)
        if not self.steps:
            ranks = f" on each of {order.world_size} ranks" if order.world_size > 1 else ""
            raise ConfigError(
                f"An epoch would have no batch: there are {total} samples, and the batch size is {size}{ranks}. "
                "Add data, lower the batch size, or set drop_last: false."
            )

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        order = self.settings
        (size, shape), start = self.schedule.span(step, order.key("scales", epoch))
        slots = order.own_slots(start, min(size, self.per_rank - start))
        repeated = int(np.count_nonzero(slots >= self.total)) if slots[-1] >= self.total else 0
        positions = slots % self.total if repeated else slots
        tickets = []
        for member, (pool, first) in enumerate(zip(self.pools, self._firsts, strict=False)):
            own = (
                positions
                if len(pool) == self.total
                else positions[(positions >= first) & (positions < first + len(pool))] - first
            )
            if len(own):
                indices = pool.select(own, order.key("pass", epoch, member), order.shuffle)
                tickets.append(self.tickets(epoch, step, member, indices, order.shuffle and order.training))
        return PlannedBatch(tickets, shape, repeated)
