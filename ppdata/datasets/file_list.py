"""Datasets of label files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat

from ppdata.datasets.base import DatasetOptions, Placement
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.options import OneOrMore, options
from ppdata.paths import ConfigPath
from ppdata.registry import register_dataset
from ppdata.sources.base import Source
from ppdata.sources.images import ImageStore
from ppdata.sources.label_file import LabelFile
from ppdata.textfile import DEFAULT_ENCODING, Encoding

# YAML reads an escape only in double quotes.
Delimiter = Annotated[str, Field(min_length=1), BeforeValidator(lambda value: "\t" if value == "\\t" else value)]


@options
class LabelFileOptions(DatasetOptions):
    spellings: ClassVar = {"file_list": "label_file_list"}

    label_file_list: OneOrMore[ConfigPath]
    data_dir: ConfigPath | None = None
    encoding: Encoding = DEFAULT_ENCODING
    strip_prefix: str = ""
    url_timeout: PositiveFloat = 10
    url_retries: NonNegativeInt = 3

    def images_for(self, label_file: Path) -> ImageStore:
        return ImageStore(self.data_dir or label_file.parent, self.strip_prefix, self.url_timeout, self.url_retries)


@options
class FileListOptions(LabelFileOptions):
    delimiter: Delimiter = "\t"
    ds_width: bool = False


@register_dataset.add_builtin
class SimpleDataSet(ConfiguredDataset):
    """Images named by one or more label files."""

    options = FileListOptions

    def open_sources(self, settings: FileListOptions, placement: Placement) -> Sequence[Source]:
        self.by_width = settings.ds_width
        return [
            LabelFile(path, settings.images_for(path), settings.delimiter, settings.encoding, settings.ds_width)
            for path in settings.label_file_list
        ]


@register_dataset.add_builtin
class MultiScaleDataSet(SimpleDataSet):
    """A `SimpleDataSet` that resizes and normalises each line to the shape that `MultiScaleSampler` gives its batch."""

    default_shape = (48, 320)


# PaddleX's names.
register_dataset.builtin |= dict.fromkeys(["TextDetDataset", "TextRecDataset", "KieDataset"], SimpleDataSet)
register_dataset.builtin["MSTextRecDataset"] = MultiScaleDataSet
