"""Choosing the pool for a dataset of shards, and making sure that the cache is large enough for its plan."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from pathlib import Path

from ppdata.base.errors import ConfigError
from ppdata.base.resources import ranks_on_this_machine
from ppdata.datasets.base import Dataset
from ppdata.datasets.pool import Pool
from ppdata.datasets.shards import ShardDataset
from ppdata.sampling.plan import Plan, PlanSettings
from ppdata.sampling.shard_order import ShardPool
from ppdata.sources.shards.cache import MEGABYTE, SHARE_KEPT_WHEN_FULL
from ppdata.sources.shards.source import ShardSource

_WINDOWS_IN_USE = 2  # for each rank: the one that it reads, and the one that it fetches


def pool_in_windows(dataset: Dataset, settings: PlanSettings) -> Pool:
    """A `ShardPool` for a dataset of shards. Any other dataset keeps its own pool."""
    source = dataset.sources[0]
    if not isinstance(dataset, ShardDataset) or not isinstance(source, ShardSource):
        return dataset.pool
    # Without a shuffle, the start of the line would be the first shards, and no fair part of the data.
    if dataset.pool.has_fraction and not settings.shuffle:
        return dataset.pool
    (fraction,) = dataset.settings.ratio_list or [1]
    return ShardPool(source.pieces.sample_counts, fraction, dataset.settings.shuffle_window, settings.world_size)


def cached_source_of(dataset: Dataset) -> ShardSource | None:
    """The dataset's source, if its samples go through the cache."""
    source = dataset.sources[0].whole
    return source if isinstance(source, ShardSource) and source.needs_cache else None


def check_cache_fits(datasets: Sequence[Dataset], plan: Plan) -> None:
    """With too small a cache, training would fetch a whole piece for nearly each sample."""
    if not plan.settings.training:
        return
    needed_by_folder: Counter[Path] = Counter()  # in bytes; the datasets of a mix may share a cache
    for dataset, pool in zip(datasets, plan.pools, strict=True):
        source = cached_source_of(dataset)
        if source is None:
            continue
        needed = int(source.pieces.sizes.sum())
        if isinstance(pool, ShardPool):
            needed = min(needed, _window_size(source, pool) * _WINDOWS_IN_USE * ranks_on_this_machine(default=1))
            purpose = f"{_WINDOWS_IN_USE} windows for each rank of this machine"
            other_fix = "lower shuffle_window"
        else:
            purpose = "all the shards, since this sampler or validation_split takes samples from anywhere"
            other_fix = "do without these and give Eval shards of its own"
        needed_by_folder[source.cache.folder] += ceil(needed / SHARE_KEPT_WHEN_FULL)
        needed_in_all = needed_by_folder[source.cache.folder]
        if needed_in_all > source.cache.max_bytes:
            given_mb = round(source.cache.max_bytes / MEGABYTE, 2)
            raise ConfigError(
                f"{dataset.where}.cache_mb: {given_mb:g} is too small. The cache must hold "
                f"{purpose}. Raise it to {ceil(needed_in_all / MEGABYTE)}, or {other_fix}."
            )


def _window_size(source: ShardSource, pool: ShardPool) -> int:
    """In bytes. A window also needs the whole of the two pieces at its ends."""
    sizes = source.pieces.sizes
    share_of_samples = len(pool) / len(source) / pool.window_count
    return int(sizes.sum() * share_of_samples + sizes.max())
