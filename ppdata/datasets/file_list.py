"""Datasets of label files."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat

from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_dataset
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigLocation
from ppdata.sources.base import Source
from ppdata.sources.label_file import LabelFile
from ppdata.sources.label_quotes import LabelQuotes
from ppdata.sources.storage.files import Location
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.retries import DEFAULT_RETRIES, DEFAULT_TIMEOUT


def _unescape_tab(value: object) -> object:
    """Outside double quotes, YAML reads a backslash and a `t` as two characters. The user surely means a tab."""
    return "\t" if value == "\\t" else value


Delimiter = Annotated[str, Field(min_length=1), BeforeValidator(_unescape_tab)]


@options
class LabelFileOptions(DatasetOptions):
    spellings: ClassVar = {"file_list": "label_file_list"}

    label_file_list: OneOrMore[ConfigLocation]
    data_dir: ConfigLocation | None = None
    encoding: Encoding = DEFAULT_ENCODING
    strip_prefix: str = ""
    url_timeout: PositiveFloat = DEFAULT_TIMEOUT
    url_retries: NonNegativeInt = DEFAULT_RETRIES

    def images_for(self, label_file: Location) -> ImageStore:
        return ImageStore(self.data_dir or label_file.parent, self.strip_prefix, self.url_timeout, self.url_retries)


@options
class FileListOptions(LabelFileOptions):
    delimiter: Delimiter = "\t"
    ds_width: bool = False
    label_quotes: LabelQuotes = "auto"


@register_dataset.add_built_in
class SimpleDataSet(ConfiguredDataset):
    """Images that are listed in label files. Each line has an image's path, a tab and the label."""

    options = FileListOptions

    def open_sources(self, settings: FileListOptions, placement: Placement) -> Sequence[Source]:
        self.by_width = settings.ds_width
        return [
            LabelFile(
                path,
                settings.images_for(path),
                settings.delimiter,
                settings.encoding,
                settings.ds_width,
                settings.label_quotes,
            )
            for path in settings.label_file_list
        ]


@register_dataset.add_built_in
class MultiScaleDataSet(SimpleDataSet):
    """A `SimpleDataSet` that resizes and normalizes each line to the shape that `MultiScaleSampler` gives its batch."""

    default_shape = (48, 320)


# PaddleX's configs use other names for these datasets.
register_dataset.built_in["TextDetDataset"] = SimpleDataSet
register_dataset.built_in["TextRecDataset"] = SimpleDataSet
register_dataset.built_in["KieDataset"] = SimpleDataSet
register_dataset.built_in["MSTextRecDataset"] = MultiScaleDataSet
