"""Batches of lines with similar aspect ratios, each only as wide as its lines need (`ds_width`)."""

from random import Random

import numpy as np

from ppdata.base.shuffle import permute
from ppdata.datasets.pool import Pool
from ppdata.sampling.plan import PassPlan, PlannedBatch, PlanSettings
from ppdata.sampling.schedule import Schedule


class WidthPlan(PassPlan):
    """Cuts the pass, sorted by ratio, into batches, and shuffles those."""

    def __init__(self, pool: Pool, schedule: Schedule, order: PlanSettings, ratios: np.ndarray, max_width: int) -> None:
        super().__init__([pool], schedule, order)
        self._ratios = ratios
        self._max_width = max_width
        self._sorted: tuple[int, np.ndarray] | None = None

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        order = self.settings
        cut = int(permute(np.array([step]), self.steps, order.key("cuts", epoch))[0]) if order.shuffle else step
        (size, shape), start = self.schedule.span(cut, order.key("scales", epoch))
        slots = order.own_slots(start, min(size, self.per_rank - start))
        # Repeats are spread over all ratios. Wrapping around would put the narrowest lines beside the widest.
        slot_count = self.per_rank * order.world_size
        offset = order.key("offset", epoch) % self.total
        places = (slots * self.total + offset) // slot_count
        repeated = np.count_nonzero(places == ((slots - 1) * self.total + offset) // slot_count)
        indices = self._by_ratio(epoch)[places]
        assert shape is not None
        height = shape[0]
        width = height * max(1, round(min(self._ratios[indices].mean(), self._max_width / height)))
        tickets = self.tickets(epoch, step, 0, indices, is_uniform=False)
        return PlannedBatch([tickets], (height, width), int(repeated), int(places[len(places) // 2]))

    def substitute(self, draw: PlannedBatch, epoch: int, member: int, rng: Random, attempt: int) -> int:
        # Ever farther, since bad lines cluster: the widest are those whose labels are too long.
        reach = len(draw.parts[0].indices) * self.settings.world_size << attempt
        place = rng.randrange(max(0, draw.place - reach), min(self.total, draw.place + reach))
        return int(self._by_ratio(epoch)[place])

    def description(self) -> list[object]:
        return [*super().description(), self._max_width]

    def _by_ratio(self, epoch: int) -> np.ndarray:
        key = self.settings.key("pass", epoch, 0)
        if self._sorted is None or self._sorted[0] != key:
            indices = self.pools[0].select(np.arange(self.total), key, self.settings.shuffle)
            self._sorted = key, indices[np.argsort(self._ratios[indices], kind="stable")]
        return self._sorted[1]
