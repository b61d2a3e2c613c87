"""Datasets of shards."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_dataset
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigLocation, ConfigPath
from ppdata.sources.base import Source
from ppdata.sources.shards.cache import DEFAULT_CACHE_MB, MEGABYTE, ShardCache
from ppdata.sources.shards.tar import TarShards
from ppdata.sources.storage.files import Location, Storage
from ppdata.sources.storage.retries import DEFAULT_RETRIES, DEFAULT_TIMEOUT, Patience

DEFAULT_SHUFFLE_WINDOW = 64


@options
class ShardOptions(DatasetOptions):
    data_dir: OneOrMore[ConfigLocation]
    image_column: str | None = None
    text_column: str | None = None
    shuffle_window: PositiveInt = DEFAULT_SHUFFLE_WINDOW  # in pieces
    cache_dir: ConfigPath | None = None
    cache_mb: PositiveFloat = DEFAULT_CACHE_MB
    url_timeout: PositiveFloat = DEFAULT_TIMEOUT
    url_retries: NonNegativeInt = DEFAULT_RETRIES


class ShardDataset(ConfiguredDataset):
    """The base class of datasets whose one source is a `ShardSource`."""

    options = ShardOptions
    settings: ShardOptions

    def open_sources(self, settings: ShardOptions, placement: Placement) -> Sequence[Source]:
        entries = [entry.absolute() if isinstance(entry, Path) else entry for entry in settings.data_dir]
        storage = Storage(Patience(settings.url_timeout, settings.url_retries))
        cache = ShardCache(settings.cache_dir, int(settings.cache_mb * MEGABYTE))
        return [self.open_shards(entries, storage, cache, placement)]

    def open_shards(self, entries: list[Location], storage: Storage, cache: ShardCache, placement: Placement) -> Source:
        raise NotImplementedError


@register_dataset.add_built_in
class TarDataSet(ShardDataset):
    """WebDataset's tar files, in the folder or at the URL `data_dir`."""

    def open_shards(self, entries: list[Location], storage: Storage, cache: ShardCache, placement: Placement) -> Source:
        logger = placement.surroundings.logger
        return TarShards(entries, storage, cache, self.settings.image_column, self.settings.text_column, logger)


@register_dataset.add_built_in
class ParquetDataSet(ShardDataset):
    """Parquet files in the layout of Hugging Face's image datasets, in the folder or at the URL `data_dir`."""

    def open_shards(self, entries: list[Location], storage: Storage, cache: ShardCache, placement: Placement) -> Source:
        require_pyarrow(placement.where)
        from ppdata.sources.shards.parquet import ParquetShards

        return ParquetShards(entries, storage, cache, self.settings.image_column, self.settings.text_column)


def require_pyarrow(where: str) -> None:
    if find_spec("pyarrow") is None:
        raise ConfigError(f"{where}: Parquet needs pyarrow. Install it, or install ppdata with its [parquet] extra.")
