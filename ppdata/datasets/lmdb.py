"""Datasets of LMDBs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_dataset
from ppdata.base.text_files import Encoding
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigPath
from ppdata.sources.base import Source
from ppdata.sources.lmdb import PairLMDB, RecognitionLMDB, find_environments
from ppdata.sources.storage.lmdb_reader import fit_in_memory


@options
class LMDBOptions(DatasetOptions):
    spellings: ClassVar = {"file_list": "data_dir"}

    data_dir: OneOrMore[ConfigPath]
    encoding: Encoding = "utf-8"
    ext_op_transform_idx: NonNegativeInt = 1
    label_file_list: Any = None  # some of PaddleOCR's LMDB configs have this key, and nothing reads it


@register_dataset.add_built_in
class LMDBDataSet(ConfiguredDataset):
    """Every LMDB at or under `data_dir`. `ratio_list` has a number for each entry of `data_dir`."""

    options = LMDBOptions
    layout: ClassVar[type[RecognitionLMDB]] = RecognitionLMDB

    def open_sources(self, settings: LMDBOptions, placement: Placement) -> Sequence[Source]:
        # Each entry of data_dir may hold several LMDBs.
        paths_by_entry = [find_environments(root, placement.surroundings.logger) for root in settings.data_dir]
        settings.ratio_list = _ratio_of_each_lmdb(settings.ratio_list, paths_by_entry, placement)
        paths = [path for entry_paths in paths_by_entry for path in entry_paths]
        readahead = fit_in_memory(paths)
        return [self.layout(path, settings.encoding, readahead) for path in paths]


@register_dataset.add_built_in
class LMDBDataSetSR(LMDBDataSet):
    """LMDBs for super-resolution, in TextZoom's layout. Each sample has a sharp image, a blurred one and a label."""

    layout = PairLMDB


def _ratio_of_each_lmdb(
    ratios: list[float] | None, paths_by_entry: list[list[Path]], placement: Placement
) -> list[float] | None:
    """If the entries of data_dir hold 2 LMDBs and 1 LMDB, [0.5, 1] becomes [0.5, 0.5, 1]. One number applies to all."""
    if not ratios or len(ratios) == 1:
        return ratios
    if len(ratios) != len(paths_by_entry):
        error = ConfigError(f"{placement.where}.ratio_list: expected one number for each entry of data_dir: {ratios}.")
        placement.surroundings.refuse_or_warn(error, "All samples are used.")
        return None
    result = []
    for ratio, paths in zip(ratios, paths_by_entry, strict=True):
        result += [ratio] * len(paths)
    return result
