"""What all plans share, and the usual plan, which makes one pass over the data in each epoch."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.base.random_keys import derive_key
from ppdata.datasets.pool import Pool
from ppdata.sampling.schedule import Schedule
from ppdata.sampling.shard_order import ShardPool
from ppdata.sampling.user_order import UserOrder


class PlannedSamples(NamedTuple):
    """The samples that a batch takes from one dataset."""

    dataset_number: int  # in a mix; a single dataset has the number 0
    indices: list[int]
    keys: Sequence[int]  # each sample's random key
    can_be_extra_samples: bool  # whether they are varied enough to be each other's extra samples
    pass_number: int = 0  # of the pass over the dataset that the last of them belongs to


class PlannedBatch(NamedTuple):
    """All that is needed to make one batch."""

    parts: list[PlannedSamples]  # one for each dataset that the batch takes samples from
    shape: tuple[int, int] | None = None  # (height, width), if the plan chooses it
    repeated: int = 0  # how many of the samples are used a second time in this epoch, to fill batches
    # The plan's own note, such as a batch's number or a position. With it, the plan finds similar substitutes.
    place_in_plan: int = 0


class MixStart(NamedTuple):
    """Where a mix goes on in its datasets, after the number of ranks has changed."""

    epoch: int
    slots: tuple[int, ...]  # for each dataset, the first slot of that epoch
    first_world_size: int  # of the run that began the mix
    # For each dataset of shards, who has read the pass that is under way: world sizes, with the samples that each took.
    stages_of_passes: tuple[tuple[tuple[int, int], ...], ...]


@dataclass(frozen=True)
class PlanSettings:
    """All that a plan depends on, apart from the data and the batch sizes."""

    seed: int
    training: bool = True
    shuffle: bool = True
    drop_last: bool = False
    rank: int = 0
    world_size: int = 1
    mix_start: MixStart | None = None

    @property
    def first_world_size(self) -> int:
        """A mix's passes outlast an epoch. So what decides their order must not follow a new number of ranks."""
        return self.world_size if self.mix_start is None else self.mix_start.first_world_size

    def key(self, purpose: str, epoch: int, *parts: int) -> int:
        """A random key that is the same on all ranks. Outside training, it is also the same in all epochs."""
        return derive_key(self.seed, purpose, epoch if self.training else 0, *parts)

    def slots_of_rank(self, start: int, count: int) -> np.ndarray:
        """The next `count` slots of this rank, after it has had `start` of them.

        A *slot* is a place in the row of samples that all ranks together use. The ranks take the slots in turn.
        So with 3 ranks, rank 1 has the slots 1, 4, 7, 10 and so on, and `slots_of_rank(2, 2)` is [7, 10].
        """
        first = start * self.world_size + self.rank
        stop = (start + count) * self.world_size
        return np.arange(first, stop, self.world_size, dtype=np.int64)

    def sample_keys(self, epoch: int, step: int, dataset_number: int, indices: list[int]) -> Sequence[int]:
        if self.training:
            first_key = self.key("sample", epoch, dataset_number, self.rank, step)
            return range(first_key, first_key + len(indices))
        # These keys follow from the indices, so that a score does not depend on the batch size.
        first_key = self.key("sample", epoch, dataset_number)
        return [first_key + index for index in indices]


class Plan:
    """The base class of plans. `draw(epoch, step)` gives one rank's batch, for each step in `range(steps)`.

    Saved loader states hold the class names of plans, so those names must not change.
    """

    steps: int  # in each epoch; all ranks have equally many
    dropped = 0  # how many samples an epoch does not reach, over all ranks
    # These two say how the rest of an epoch can go to another number of ranks.
    knows_other_ranks = True  # whether one process can plan the batches of any rank and any world size
    has_full_batches = True  # whether users count on the size of each batch, so that it must not be cut

    def __init__(
        self, pools: Sequence[Pool], schedule: Schedule, settings: PlanSettings, user_orders: Sequence[UserOrder] = ()
    ) -> None:
        """There is one pool for each dataset. With a user's sampler, there is also one order for each dataset."""
        self.pools = pools
        self.schedule = schedule
        self.settings = settings
        self._user_orders = user_orders
        self._pass_lengths = [len(order) for order in user_orders] or [len(pool) for pool in pools]

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        raise NotImplementedError

    @property
    def reads_in_runs(self) -> bool:
        """Whether a rank's batches lie together in storage. They then stay together when the ranks change."""
        return any(isinstance(pool, ShardPool) for pool in self.pools)

    def as_rank(self, rank: int) -> "Plan":
        """This plan for another rank of the same world size. It is quick, since the two share their data."""
        plan = copy(self)
        plan.settings = replace(self.settings, rank=rank)
        return plan

    def mix_start_at(self, epoch: int) -> MixStart | None:
        """Where this epoch begins in the datasets of a mix. None if each epoch is a pass of its own."""
        return None

    def pick(self, part: PlannedSamples, rng: Random) -> int:
        """A random index from the same dataset as `part`. With a user's sampler, it is one that the same pass uses."""
        if self._user_orders:
            order = self._user_orders[part.dataset_number].of_pass(part.pass_number)
            return int(order[rng.randrange(len(order))])
        key = self.key_of_pass(part.dataset_number, part.pass_number)
        return self.pools[part.dataset_number].pick_near(part.indices[-1], key, self.settings.shuffle, rng)

    def extra_samples_for(self, part: PlannedSamples) -> PlannedSamples:
        """As many random samples as `part` has, for an operator such as `RecConAug` to mix into those."""
        count = len(part.indices)
        first_key = derive_key("extra samples", part.keys[0])
        generator = np.random.default_rng(first_key)
        if self._user_orders:
            indices = generator.choice(self._user_orders[part.dataset_number].of_pass(part.pass_number), count)
        else:
            key = self.key_of_pass(part.dataset_number, part.pass_number)
            pool = self.pools[part.dataset_number]
            indices = pool.pick_many_near(part.indices[-1], key, self.settings.shuffle, count, generator)
        return part._replace(indices=indices.tolist(), keys=range(first_key, first_key + count))

    def key_of_pass(self, dataset_number: int, pass_number: int) -> int:
        return self.settings.key("pass", pass_number, dataset_number)

    def substitute(self, batch: PlannedBatch, epoch: int, dataset_number: int, rng: Random, attempt: int) -> int:
        """The index of a sample to try in the place of a bad one. `attempt` counts the tries that have failed."""
        part_by_dataset = {part.dataset_number: part for part in batch.parts}
        return self.pick(part_by_dataset[dataset_number], rng)

    def description(self) -> list[object]:
        """Two plans with equal descriptions give the same batches. It is the same on all ranks.

        A saved loader state holds a hash of it, so its form must not change.
        """
        quotas = [pool.quotas for pool in self.pools]
        scales = [list(scale) for scale in self.schedule.scales]
        samplers = [order.description for order in self._user_orders]
        pools = [entry for pool in self.pools for entry in pool.description]
        return [type(self).__name__, self.steps, quotas, scales, self.settings.shuffle, *samplers, *pools]

    def hash_of_user_orders(self, epoch: int, step: int) -> str | None:
        """A hash of what a user's sampler gives for the passes that this step is in. None if there is no such sampler.

        `description` knows only the first pass, but a change to the sampler's code may affect only later passes.
        """
        if not self._user_orders:
            return None
        pass_numbers = self._pass_numbers(epoch, step)
        hashes = [order.hash_of_pass(number) for order, number in zip(self._user_orders, pass_numbers, strict=True)]
        return f"{derive_key(*hashes):x}"

    def _pass_numbers(self, epoch: int, step: int) -> list[int]:
        """For each dataset, the pass in which this step begins."""
        return [epoch] * len(self.pools)

    def _indices_at(self, dataset_number: int, pass_number: int, positions: np.ndarray) -> np.ndarray:
        """The samples at these positions of one pass over one dataset."""
        if self._user_orders:
            return self._user_orders[dataset_number].of_pass(pass_number)[positions]
        key = self.key_of_pass(dataset_number, pass_number)
        return self.pools[dataset_number].select(positions, key, self.settings.shuffle)

    @property
    def _batches_are_varied(self) -> bool:
        # Under a user's sampler, extra samples must be ones that it chose. Those in the batch are, and are decoded.
        is_varied = self.settings.shuffle or bool(self._user_orders)
        return self.settings.training and is_varied

    def _with_keys(
        self,
        epoch: int,
        step: int,
        dataset_number: int,
        indices: np.ndarray,
        can_be_extra_samples: bool,
        pass_number: int = 0,
    ) -> PlannedSamples:
        index_list = indices.tolist()
        keys = self.settings.sample_keys(epoch, step, dataset_number, index_list)
        return PlannedSamples(dataset_number, index_list, keys, can_be_extra_samples, pass_number)


class PassPlan(Plan):
    """Each epoch is one pass over the data. Several datasets, as in a mix in `Eval`, come one after the other.

    For example, take 9 samples, 2 ranks and the batch size 3, without shuffling:

        rank 0:  [0, 2, 4]  [6, 8]
        rank 1:  [1, 3, 5]  [7, 0]

    Sample 0 comes twice, because all ranks must have equally many. With `drop_last`, each rank has only its first
    batch. Multi-scale training ignores `drop_last`: it repeats samples until the last cycle of scales is complete.
    """

    def __init__(
        self, pools: Sequence[Pool], schedule: Schedule, settings: PlanSettings, user_orders: Sequence[UserOrder] = ()
    ) -> None:
        super().__init__(pools, schedule, settings, user_orders)
        self.total = sum(self._pass_lengths)  # the samples of one pass, over all datasets and ranks
        batch_size, shape = schedule.scales[0]
        if shape is not None and settings.training:
            # These are PaddleOCR's numbers. Learning-rate schedules depend on the length of an epoch.
            cycles = _divide_and_round_up(self.total // settings.world_size, schedule.samples_per_cycle)
            self.per_rank = cycles * schedule.samples_per_cycle
            self.steps = cycles * len(schedule.scales)
        else:
            self.per_rank = _divide_and_round_up(self.total, settings.world_size)
            if settings.drop_last:
                self.per_rank -= self.per_rank % batch_size
            self.steps = _divide_and_round_up(self.per_rank, batch_size)
            self.has_full_batches = settings.drop_last
        self.dropped = max(0, self.total - self.per_rank * settings.world_size)
        if self.steps == 0:
            raise self._no_batch_error(batch_size)

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        scale, start = self.schedule.scale_and_start(step, self.settings.key("scales", epoch))
        # Within one pass, the number of a slot is also a position.
        positions = self.settings.slots_of_rank(start, min(scale.size, self.per_rank - start))
        repeated = 0
        if positions[-1] >= self.total:  # the pass is used up, so we go on from its beginning
            repeated = int(np.count_nonzero(positions >= self.total))
            is_one_pool = len(self.pools) == 1 and not self._user_orders
            positions = self.pools[0].wrapped(positions) if is_one_pool else positions % self.total
        parts = []
        for dataset_number, positions_in_dataset in enumerate(self._split_by_dataset(positions)):
            if len(positions_in_dataset) > 0:
                indices = self._indices_at(dataset_number, epoch, positions_in_dataset)
                parts.append(self._with_keys(epoch, step, dataset_number, indices, self._batches_are_varied, epoch))
        return PlannedBatch(parts, scale.shape, repeated)

    def _split_by_dataset(self, positions: np.ndarray) -> list[np.ndarray]:
        """With datasets of 5 and 3 samples, the positions [3, 4, 5, 6] become [3, 4] and [0, 1]."""
        if len(self._pass_lengths) == 1:
            return [positions]
        split = []
        first = 0
        for length in self._pass_lengths:
            is_inside = (positions >= first) & (positions < first + length)
            split.append(positions[is_inside] - first)
            first += length
        return split

    def _no_batch_error(self, batch_size: int) -> ConfigError:
        supply = "the sampler gives" if self._user_orders else "there are"
        world_size = self.settings.world_size
        on_each_rank = f" on each of {world_size} ranks" if world_size > 1 else ""
        return ConfigError(
            f"An epoch would have no batch: {supply} {self.total} samples, and the batch size is "
            f"{batch_size}{on_each_rank}. Add data, lower the batch size, or set drop_last: false."
        )


def _divide_and_round_up(number: int, divisor: int) -> int:
    return (number + divisor - 1) // divisor
