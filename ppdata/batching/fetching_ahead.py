"""Fetching the pieces of shards before the batches that need them."""

from collections.abc import Sequence
from math import ceil

from ppdata.datasets.base import Dataset
from ppdata.sampling.plan import Plan, PlannedBatch
from ppdata.sampling.shard_order import ShardPool
from ppdata.sampling.shard_planning import cached_source_of
from ppdata.sampling.timetable import Timetable

_WINDOWS_AHEAD = 0.75  # below 1, so that a rank never needs more than two windows
_WINDOWS_TO_REMEMBER = 8
# A rank's stretch may end a few samples inside another machine's window. Those need only their own pieces.
LAST_STEPS_WITHOUT_WINDOWS = 2


class ShardFetcher:
    """Asks the plan for a later batch, and has its windows fetched. No batch depends on this."""

    def __init__(self, datasets: Sequence[Dataset], plan: Plan) -> None:
        self._plan = plan
        self._sources = [cached_source_of(dataset) for dataset in datasets]
        self._has_shards = any(source is not None for source in self._sources)
        largest_batch = max(scale.size for scale in plan.schedule.scales)
        steps_of_windows = [
            len(pool) / pool.window_count / largest_batch
            for source, pool in zip(self._sources, plan.pools, strict=True)
            if source is not None and isinstance(pool, ShardPool)
        ]
        self._steps_ahead = ceil(min(steps_of_windows, default=0) * _WINDOWS_AHEAD)
        self._latest_windows: list[list[object]] = [[] for _ in datasets]

    def fetch_for(self, planned: PlannedBatch, timetable: Timetable, epoch: int, step: int) -> None:
        if not self._has_shards:
            return
        last_step = max(0, timetable.steps_in(epoch) - 1 - LAST_STEPS_WITHOUT_WINDOWS)
        if step > last_step:
            return
        self._fetch_windows_of(planned)
        # The run may end with this epoch. The loader itself starts on the next one a few batches early.
        later_step = min(step + self._steps_ahead, last_step)
        if later_step > step:
            _, later_batch = timetable.draw(epoch, later_step)
            self._fetch_windows_of(later_batch)

    def _fetch_windows_of(self, planned: PlannedBatch) -> None:
        for part in planned.parts:
            source = self._sources[part.dataset_number]
            pool = self._plan.pools[part.dataset_number]
            if source is None:
                continue
            if isinstance(pool, ShardPool):
                key = self._plan.key_of_pass(part.dataset_number, part.pass_number)
                order = pool.order(key, self._plan.settings.shuffle)
                window = order.window_of(part.indices[-1])
                if self._is_new(part.dataset_number, (key, window)):
                    source.fetch_ahead(order.pieces_of(window))
            elif self._is_new(part.dataset_number, "all") and source.pieces.sizes.sum() < source.cache.max_bytes:
                source.fetch_ahead(range(len(source.pieces.sizes)))

    def _is_new(self, dataset_number: int, window: object) -> bool:
        latest = self._latest_windows[dataset_number]
        if window in latest:
            return False
        self._latest_windows[dataset_number] = [*latest, window][-_WINDOWS_TO_REMEMBER:]
        return True
