"""Batches of lines that have similar aspect ratios (`ds_width`)."""

from random import Random

import numpy as np

from ppdata.base.shuffle import permute
from ppdata.datasets.pool import Pool
from ppdata.sampling.plan import PassPlan, PlannedBatch, PlanSettings
from ppdata.sampling.schedule import Schedule


class WidthPlan(PassPlan):
    """Sorts the lines by aspect ratio, cuts that list into batches, and shuffles the batches.

    A batch is only as wide as its lines need. Its width is its height times their mean ratio, rounded to a whole
    number. For example, take lines with the ratios 2, 9, 2 and 7, batches of 2, and the height 32. The lines with the
    ratio 2 make a batch that is 64 wide, and the other two make one that is 256 wide. `max_width` limits the ratio.
    """

    def __init__(
        self, pool: Pool, schedule: Schedule, settings: PlanSettings, aspect_ratios: np.ndarray, max_width: int
    ) -> None:
        super().__init__([pool], schedule, settings)
        self._aspect_ratios = aspect_ratios
        self._max_width = max_width
        # Sorting is slow, so the result for the latest epoch is kept. Copies for other ranks share this dict.
        self._sorted_by_key: dict[int, np.ndarray] = {}

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        settings = self.settings
        batch_number = step  # in the sorted list
        if settings.shuffle:
            batch_number = int(permute(np.array([step]), self.steps, settings.key("cuts", epoch))[0])
        scale, start = self.schedule.scale_and_start(batch_number, settings.key("scales", epoch))
        slots = settings.slots_of_rank(start, min(scale.size, self.per_rank - start))
        positions = self._positions_of(slots, epoch)
        is_repeated = positions == self._positions_of(slots - 1, epoch)
        indices = self._sorted_indices(epoch)[positions]

        assert scale.shape is not None
        height = scale.shape[0]
        ratio = min(self._aspect_ratios[indices].mean(), self._max_width / height)
        width = height * max(1, round(ratio))
        part = self._with_keys(epoch, step, 0, indices, can_be_extra_samples=False)
        middle_position = int(positions[len(positions) // 2])
        return PlannedBatch([part], (height, width), int(np.count_nonzero(is_repeated)), place_in_plan=middle_position)

    def substitute(self, batch: PlannedBatch, epoch: int, dataset_number: int, rng: Random, attempt: int) -> int:
        """A line with a similar ratio."""
        # Bad lines often lie together: the widest lines are those whose labels are too long. So each attempt looks
        # twice as far as the one before.
        samples_per_step = len(batch.parts[0].indices) * self.settings.world_size
        distance = samples_per_step * 2**attempt
        position = rng.randrange(
            max(0, batch.place_in_plan - distance), min(self.total, batch.place_in_plan + distance)
        )
        return int(self._sorted_indices(epoch)[position])

    def description(self) -> list[object]:
        return [*super().description(), self._max_width]

    def _positions_of(self, slots: np.ndarray, epoch: int) -> np.ndarray:
        """Stretch the sorted list over all the slots of an epoch. 4 lines in 6 slots may give 0, 0, 1, 2, 2, 3.

        Other plans fill the last slots from the beginning of the pass. Here, that would put the narrowest lines into
        one batch with the widest.
        """
        slot_count = self.per_rank * self.settings.world_size
        offset = self.settings.key("offset", epoch) % self.total  # so that each epoch repeats other lines
        return (slots * self.total + offset) // slot_count

    def _sorted_indices(self, epoch: int) -> np.ndarray:
        key = self.settings.key("pass", epoch, 0)
        if key not in self._sorted_by_key:
            indices = self._indices_at(0, epoch, np.arange(self.total))
            self._sorted_by_key.clear()
            self._sorted_by_key[key] = indices[np.argsort(self._aspect_ratios[indices], kind="stable")]
        return self._sorted_by_key[key]
