"""Batches that follow from the sizes of the images. A grouping makes the batches, and `GroupedPlan` hands them out."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from ppdata.base.random_keys import derive_key
from ppdata.datasets.pool import Pool
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.packing import exchange, pack
from ppdata.sampling.plan import MixStart, PassPlan, Plan, PlannedBatch, PlanSettings
from ppdata.sampling.schedule import Scale, Schedule


class Grouping:
    """Samples that are cut into batches.

    With the indices [4, 0, 2, 3, 1] and the starts [0, 3, 5], the batches are [4, 0, 2] and [3, 1].

    Training *regroups* the samples for each pass: they move between batches, but each batch keeps its size. So every
    epoch has equally many steps.
    """

    has_full_batches = False

    def __init__(self, indices: np.ndarray, starts: np.ndarray, dropped: int = 0) -> None:
        self.indices = indices
        self.starts = starts
        self.dropped = dropped  # how many samples a pass leaves out
        # Regrouping is slow, so the latest result is kept.
        self._key_of_regrouped: int | None = None
        self._regrouped = indices

    def __len__(self) -> int:
        """The number of batches."""
        return len(self.starts) - 1

    def batch(self, number: int, key: int | None) -> np.ndarray:
        """The indices of one batch, after regrouping with this random key. With None, there is no regrouping."""
        rows = slice(self.starts[number], self.starts[number + 1])
        if key is None:
            return self.indices[rows]
        if key != self._key_of_regrouped:
            self._regrouped = self._regroup(np.random.default_rng(key))
            self._key_of_regrouped = key
        return self._regrouped[rows]

    def _regroup(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def substitutes_for(self, number: int, batch: list[int]) -> np.ndarray:
        """The samples whose sizes let them take the place of any sample in this batch."""
        raise NotImplementedError


class SameShape(Grouping):
    """Batches in which all images have one shape.

    With 5 images of one shape, 2 of another, and the batch size 2, the batches have 2, 2, 1 and 2 images.
    With `full_batches_only`, the batch of 1 is dropped.
    """

    def __init__(
        self, indices: Iterable[int], shapes: Iterable[Hashable], batch_size: int, full_batches_only: bool = False
    ) -> None:
        self.has_full_batches = full_batches_only
        indices_by_shape: dict[Hashable, list[int]] = {}
        for index, shape in zip(indices, shapes, strict=True):
            indices_by_shape.setdefault(shape, []).append(index)
        self._groups = [np.array(group, np.int64) for group in indices_by_shape.values()]
        self._used_counts: list[int] = []  # how many samples of each group a pass uses
        self._group_of_batch: list[np.ndarray] = []
        batch_sizes = []
        dropped = 0
        for group in self._groups:
            used_count = len(group)
            if full_batches_only:
                used_count -= len(group) % batch_size
            self._used_counts.append(used_count)
            dropped += len(group) - used_count
            for start in range(0, used_count, batch_size):
                batch_sizes.append(min(batch_size, used_count - start))
                self._group_of_batch.append(group)
        super().__init__(self._join_used_samples(self._groups), np.cumsum([0, *batch_sizes], dtype=np.int64), dropped)

    def _join_used_samples(self, groups: list[np.ndarray]) -> np.ndarray:
        used = [group[:count] for group, count in zip(groups, self._used_counts, strict=True)]
        return np.concatenate(used) if used else np.arange(0, dtype=np.int64)

    def _regroup(self, rng: np.random.Generator) -> np.ndarray:
        return self._join_used_samples([rng.permutation(group) for group in self._groups])

    def substitutes_for(self, number: int, batch: list[int]) -> np.ndarray:
        return self._group_of_batch[number]


class WithinBudget(Grouping):
    """Batches that stay within a budget of pixels. It takes `indices` in order, and starts a new batch when it must.

    With max_pixels 1000, ten images of 100 pixels share a batch, but only two images of 400 pixels.

    Args:
        sizes: the height and the width of each sample, by index.
        limits: max_pixels, for a batch's largest area times its count; and max_padded_area, for one padded image.
        max_distance: regrouping swaps samples that are at most this far apart in `indices`.
    """

    def __init__(
        self,
        indices: np.ndarray,
        sizes: np.ndarray,
        batch_size: int,
        limits: tuple[int, int],
        max_distance: int,
        world_size: int,
    ) -> None:
        self._sizes = sizes
        self._max_pixels, self._max_padded_area = limits
        self._max_distance = max_distance
        super().__init__(indices, pack(sizes, indices, batch_size, self._max_pixels, self._max_padded_area))
        # If the ranks cannot divide the batches evenly, some batch would have to be used twice.
        while len(self) % world_size != 0 and len(self) < len(indices):
            self._split_largest_batch()

    def _split_largest_batch(self) -> None:
        largest = int(np.diff(self.starts).argmax())
        middle = (self.starts[largest] + self.starts[largest + 1]) // 2
        self.starts = np.insert(self.starts, largest + 1, middle)

    def _regroup(self, rng: np.random.Generator) -> np.ndarray:
        count = len(self.indices)
        positions = rng.permutation(count)
        lowest = np.maximum(positions - self._max_distance, 0)
        stops = np.minimum(positions + self._max_distance + 1, count)
        pairs = np.stack([positions, rng.integers(lowest, stops)], axis=1)
        indices = self.indices.copy()
        exchange(self._sizes, indices, self.starts, pairs, self._max_pixels, self._max_padded_area)
        return indices

    def substitutes_for(self, number: int, batch: list[int]) -> np.ndarray:
        padded_size = self._sizes[batch].max(axis=0)
        # If both sides grow by this factor, the padded image just reaches its limit.
        growth = max(1, (self._max_padded_area / padded_size.prod()) ** 0.5)
        sizes = self._sizes[self.indices]
        is_within_padded_area = (sizes <= padded_size * growth).all(axis=1)
        is_within_pixels = sizes.prod(axis=1) * len(batch) <= self._max_pixels
        return self.indices[is_within_padded_area & is_within_pixels]


class GroupedPlan(Plan):
    """Hands out batches that groupings have made.

    An inner plan chooses the batch for each step. It treats each batch as if it were one sample. For example, with 6
    batches and 2 ranks, and without shuffling, rank 0 gets the batches 0, 2 and 4.

    In a mix, the datasets therefore take turns, and each batch is from one dataset. The ratios still count samples.
    With equal ratios, a dataset with batches of 4 gets twice as many turns as one with batches of 8.
    """

    def __init__(
        self,
        pools: Sequence[Pool],
        schedule: Schedule,
        settings: PlanSettings,
        groupings: Sequence[dict[float, Grouping]],
        ratios: Sequence[float] | None = None,
        steps: int | None = None,
    ) -> None:
        """Each dataset has one grouping for each value in its `ratio_list`. A pass uses that fraction of the batches.

        `ratios` and `steps` are those of a mix.
        """
        super().__init__(pools, schedule, settings)
        self._groupings = [list(by_fraction.values()) for by_fraction in groupings]
        batch_pools = []
        for by_fraction in groupings:
            batch_counts = [len(grouping) for grouping in by_fraction.values()]
            batch_pools.append(Pool(batch_counts, fractions=list(by_fraction)))
            self.dropped += sum(grouping.dropped for grouping in by_fraction.values())
        one_at_a_time = Schedule([Scale(1)])
        inner_settings = replace(settings, drop_last=False)
        self._inner_plan: Plan
        if ratios:
            turns = [ratio / self._mean_batch_size(number) for number, ratio in enumerate(ratios)]
            self._inner_plan = MixPlan(batch_pools, one_at_a_time, inner_settings, turns, steps)
        else:
            self._inner_plan = PassPlan(batch_pools, one_at_a_time, inner_settings)
        self.steps = self._inner_plan.steps
        self.has_full_batches = any(grouping.has_full_batches for each in self._groupings for grouping in each)

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        turn = self._inner_plan.draw(epoch, step)
        choice = turn.parts[0]
        batch_number = choice.indices[0]
        grouping, number_in_grouping = self._find_batch(choice.dataset_number, batch_number)
        key = None
        if self.settings.training and self.settings.shuffle:
            key = self.settings.key("groups", choice.pass_number)
        indices = grouping.batch(number_in_grouping, key)
        part = self._with_keys(epoch, step, choice.dataset_number, indices, can_be_extra_samples=False)
        repeated = len(indices) if turn.repeated else 0
        return PlannedBatch([part], repeated=repeated, place_in_plan=batch_number)

    def as_rank(self, rank: int) -> Plan:
        plan = super().as_rank(rank)
        assert isinstance(plan, GroupedPlan)
        plan._inner_plan = self._inner_plan.as_rank(rank)
        return plan

    def mix_start_at(self, epoch: int) -> MixStart | None:
        return self._inner_plan.mix_start_at(epoch)

    def substitute(self, batch: PlannedBatch, epoch: int, dataset_number: int, rng: Random, attempt: int) -> int:
        """A sample whose size fits the batch."""
        grouping, number_in_grouping = self._find_batch(dataset_number, batch.place_in_plan)
        candidates = grouping.substitutes_for(number_in_grouping, batch.parts[0].indices)
        return int(rng.choice(candidates.tolist()))

    def any_sample(self, dataset_number: int, rng: Random) -> int:
        """The index of a random sample of any size, from among those that this plan uses."""
        groupings = self._groupings[dataset_number]
        sample_counts = [len(grouping.indices) for grouping in groupings]
        indices = rng.choices(groupings, sample_counts)[0].indices
        return int(indices[rng.randrange(len(indices))])

    def description(self) -> list[object]:
        hashes_of_starts = []
        for groupings in self._groupings:
            hashes_of_starts += [derive_key(grouping.starts.tobytes().hex()) for grouping in groupings]
        return [*super().description(), self._inner_plan.description(), hashes_of_starts]

    def _mean_batch_size(self, dataset_number: int) -> float:
        groupings = self._groupings[dataset_number]
        sample_count = sum(len(grouping.indices) for grouping in groupings)
        batch_count = sum(len(grouping) for grouping in groupings)
        return sample_count / batch_count

    def _find_batch(self, dataset_number: int, batch_number: int) -> tuple[Grouping, int]:
        """A dataset's batches are numbered across its groupings. This gives the grouping, and the number in it."""
        for grouping in self._groupings[dataset_number]:
            if batch_number < len(grouping):
                break
            batch_number -= len(grouping)
        return grouping, batch_number
