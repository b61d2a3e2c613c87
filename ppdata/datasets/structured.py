"""PaddleOCR's datasets of tables and of printed formulas."""

from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt

from ppdata.base.errors import BadSample
from ppdata.base.options import option_names, options, parse
from ppdata.base.registry import register_dataset
from ppdata.datasets.base import ListedBatching
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.file_list import LabelFileOptions
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.common.output import KeepKeys
from ppdata.imaug.create import AnyOperator
from ppdata.imaug.formula.subwords import LatexOCRTokens
from ppdata.sources.base import Source
from ppdata.sources.latex import LatexPickle
from ppdata.sources.pubtab import PubTabFile
from ppdata.sources.storage.images import ImageStore


@register_dataset.add_built_in
class PubTabDataSet(ConfiguredDataset):
    """Tables in PubTabNet's layout. Each line of a label file is the JSON of one table."""

    options = LabelFileOptions

    def open_sources(self, settings: LabelFileOptions, placement: Placement) -> Sequence[Source]:
        return [PubTabFile(path, settings.images_for(path), settings.encoding) for path in settings.label_file_list]


register_dataset.built_in["PubTabTableRecDataset"] = PubTabDataSet  # PaddleX's name


@options
class LatexOptions(DatasetOptions):
    data: ConfigPath
    data_dir: ConfigPath
    min_dimensions: tuple[PositiveInt, PositiveInt] = (32, 32)  # width and height
    max_dimensions: tuple[PositiveInt, PositiveInt] = (672, 192)
    batch_size_per_pair: PositiveInt
    keep_smaller_batches: bool = True
    label_file_list: Any = None  # PaddleX always adds this key, and nothing reads it


@register_dataset.add_built_in
class LaTeXOCRDataSet(ConfiguredDataset):
    """Printed formulas from LaTeX-OCR's pickle, `data`. A batch has `batch_size_per_pair` images of one size."""

    options = LatexOptions
    settings: LatexOptions

    def open_sources(self, settings: LatexOptions, placement: Placement) -> Sequence[Source]:
        drops_smaller_batches = not settings.keep_smaller_batches
        self.listed_batching = ListedBatching(settings.batch_size_per_pair, drops_smaller_batches)
        return [LatexPickle(settings.data, ImageStore(settings.data_dir))]

    def complete_operators(self, operators: list[AnyOperator]) -> list[AnyOperator]:
        """In PaddleOCR, this dataset tokenizes the labels and chooses the fields. Here two operators do that."""
        if not operators:
            return operators
        given = {key: self.global_config[key] for key in option_names(LatexOCRTokens) if key in self.global_config}
        tokenizer = parse(LatexOCRTokens, given, "Global")
        without_keep_keys = [operator for operator in operators if not hasattr(operator, "keep_keys")]
        return [*without_keep_keys, tokenizer, KeepKeys(keep_keys=["image", "label", "attention_mask"])]

    def refuse_size(self, size: tuple[int, int]) -> BadSample | None:
        height, width = size
        min_width, min_height = self.settings.min_dimensions
        max_width, max_height = self.settings.max_dimensions
        if min_width <= width <= max_width and min_height <= height <= max_height:
            return None
        return BadSample("size out of range", f"{width}x{height}", "Widen min_dimensions or max_dimensions.")
