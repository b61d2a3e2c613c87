"""Batches of pages that come out with one shape, since padding a page would misplace its boxes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from ppdata.sampling.plan import Draw, Order, Plan
from ppdata.sampling.pool import Pool
from ppdata.sampling.schedule import Schedule


class ShapePlan(Plan):
    """One pass, outside training. It never drops a sample, since most shapes fill no whole batch."""

    def __init__(
        self, pools: Sequence[Pool], schedule: Schedule, order: Order, shape_of: Callable[[int, int, int], Hashable]
    ) -> None:
        super().__init__(pools, schedule, order)
        size = schedule.scales[0].size
        self._batches: list[tuple[int, list[int]]] = []
        for member, pool in enumerate(pools):
            indices = pool.select(np.arange(len(pool)), order.key("pass", 0, member), order.shuffle).tolist()
            filling: defaultdict[Hashable, list[int]] = defaultdict(list)
            for index, key in zip(indices, order.sample_keys(0, 0, member, indices), strict=True):
                batch = filling[shape := shape_of(member, index, key)]
                if not batch:
                    self._batches.append((member, batch))
                batch.append(index)
                if len(batch) == size:
                    del filling[shape]
        self.steps = len(self._batches)

    def draw(self, epoch: int, step: int) -> Draw:
        member, indices = self._batches[step]
        return Draw([self.tickets(epoch, step, member, np.array(indices), is_uniform=False)])
