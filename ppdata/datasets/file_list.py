"""Datasets of label files."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeInt, PositiveFloat

from ppdata.datasets.base import Dataset, DatasetOptions, Placement
from ppdata.options import OneOrMore, options, parse
from ppdata.paths import ConfigPath
from ppdata.registry import register_dataset
from ppdata.sources.images import ImageStore
from ppdata.sources.label_file import LabelFile
from ppdata.textfile import DEFAULT_ENCODING, Encoding


@options
class FileListOptions(DatasetOptions):
    spellings: ClassVar = {"file_list": "label_file_list"}

    label_file_list: OneOrMore[ConfigPath]
    data_dir: ConfigPath | None = None
    delimiter: Annotated[str, Field(min_length=1)] = "\t"
    encoding: Encoding = DEFAULT_ENCODING
    strip_prefix: str = ""
    url_timeout: PositiveFloat = 10
    url_retries: NonNegativeInt = 3
    ds_width: bool = False


@register_dataset.add_builtin
class SimpleDataSet(Dataset):
    """Images named by one or more label files."""

    default_shape: ClassVar[tuple[int, int] | None] = None

    def __init__(
        self,
        config: Mapping[str, Any],
        global_config: Mapping[str, Any] | None = None,
        placement: Placement | None = None,
    ) -> None:
        placement = placement or Placement()
        placement = placement._replace(shape=placement.shape or self.default_shape)
        settings = parse(FileListOptions, config, placement.where)
        delimiter = settings.delimiter.replace("\\t", "\t")  # YAML reads an escape only in double quotes
        self.by_width = settings.ds_width
        sources = []
        for path in settings.label_file_list:
            folder = settings.data_dir or path.parent
            images = ImageStore(folder, settings.strip_prefix, settings.url_timeout, settings.url_retries)
            sources.append(LabelFile(path, images, delimiter, settings.encoding, settings.ds_width))
        super().__init__(sources, settings, global_config, placement)


@register_dataset.add_builtin
class MultiScaleDataSet(SimpleDataSet):
    """A `SimpleDataSet` that resizes and normalises each line to the shape that `MultiScaleSampler` gives its batch."""

    default_shape = (48, 320)  # for indexing a dataset that has no sampler yet


# PaddleX's names.
register_dataset.builtin |= dict.fromkeys(["TextDetDataset", "TextRecDataset", "KieDataset"], SimpleDataSet)
register_dataset.builtin["MSTextRecDataset"] = MultiScaleDataSet
