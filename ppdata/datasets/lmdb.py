"""Datasets of LMDBs."""

from collections.abc import Sequence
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
    label_file_list: Any = None  # some of PaddleOCR's LMDB configs hold one, which nothing reads


@register_dataset.add_built_in
class LMDBDataSet(ConfiguredDataset):
    """Every LMDB at or under `data_dir`. `ratio_list` has a number for each entry of `data_dir`."""

    options = LMDBOptions
    layout: ClassVar[type[RecognitionLMDB]] = RecognitionLMDB

    def open_sources(self, settings: LMDBOptions, placement: Placement) -> Sequence[Source]:
        trees = [find_environments(root, placement.surroundings.logger) for root in settings.data_dir]
        if settings.ratio_list and len(settings.ratio_list) not in (1, len(trees)):
            error = ConfigError(f"{placement.where}.ratio_list: expected one number for each entry of data_dir.")
            placement.surroundings.refuse_or_warn(error, "All samples are used.")
            settings.ratio_list = None
        if settings.ratio_list and len(settings.ratio_list) > 1:
            settings.ratio_list = [ratio for ratio, tree in zip(settings.ratio_list, trees, strict=True) for _ in tree]
        paths = [path for tree in trees for path in tree]
        readahead = fit_in_memory(paths)
        return [self.layout(path, settings.encoding, readahead) for path in paths]


@register_dataset.add_built_in
class LMDBDataSetSR(LMDBDataSet):
    """As `LMDBDataSet`, with a sharp and a blurred image for each label."""

    layout = PairLMDB
