"""Datasets of formulas, handwriting, code and recipes."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_dataset
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.file_list import Delimiter, LabelFileOptions
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigPath
from ppdata.sources.base import Source
from ppdata.sources.captions import Captions
from ppdata.sources.folders import SampleFolders
from ppdata.sources.handwriting import HandwritingList
from ppdata.sources.recipes import Recipes
from ppdata.sources.storage.archive import open_archive


def _number_as_text(value: object) -> object:
    """YAML reads a name such as 2014 as a number."""
    return str(value) if type(value) is int else value


_Name = Annotated[str, BeforeValidator(_number_as_text)]


@options
class FormulaOptions(DatasetOptions):
    data_dir: ConfigPath
    split: OneOrMore[_Name]
    encoding: Encoding = DEFAULT_ENCODING


@register_dataset.add_built_in
class FormulaDataSet(ConfiguredDataset):
    """Handwritten formulas in CROHME's layout. `data_dir` is a zip or a folder, and `split` names a folder in it."""

    options = FormulaOptions

    def open_sources(self, settings: FormulaOptions, placement: Placement) -> Sequence[Source]:
        archive = open_archive(settings.data_dir)
        return [Captions(archive, split, settings.encoding) for split in settings.split]


@options
class HandwritingOptions(LabelFileOptions):
    delimiter: Annotated[Delimiter, Field(max_length=1)] = ","
    path_column: _Name = "path"
    text_column: _Name = "text"


@register_dataset.add_built_in
class HandwritingDataSet(ConfiguredDataset):
    """Handwritten words. Each label file is a CSV file, or the words.txt of the IAM database."""

    options = HandwritingOptions

    def open_sources(self, settings: HandwritingOptions, placement: Placement) -> Sequence[Source]:
        columns = settings.path_column, settings.text_column
        return [
            HandwritingList(path, settings.images_for(path), settings.encoding, settings.delimiter, columns)
            for path in settings.label_file_list
        ]


@options
class ImageCodeOptions(DatasetOptions):
    data_dir: OneOrMore[ConfigPath]
    image_name: str = "image.jpg"
    text_name: str = "code.txt"
    encoding: Encoding = DEFAULT_ENCODING


@register_dataset.add_built_in
class ImageCodeDataSet(ConfiguredDataset):
    """Images and their code. Each sample is a folder at any depth under `data_dir`, with an image and a text file."""

    options = ImageCodeOptions

    def open_sources(self, settings: ImageCodeOptions, placement: Placement) -> Sequence[Source]:
        return [
            SampleFolders(root, settings.image_name, settings.text_name, settings.encoding)
            for root in settings.data_dir
        ]


@options
class RecipeOptions(DatasetOptions):
    spellings: ClassVar = {"split": "part"}

    data_dir: ConfigPath
    part: _Name
    image_dir: ConfigPath | None = None


@register_dataset.add_built_in
class RecipeDataSet(ConfiguredDataset):
    """One `part` of Recipe1M, such as `train`. Its photos are under `image_dir`, or else under `data_dir`."""

    options = RecipeOptions

    def open_sources(self, settings: RecipeOptions, placement: Placement) -> Sequence[Source]:
        photos = settings.image_dir or settings.data_dir
        return [Recipes(settings.data_dir, settings.part, photos, for_training=placement.mode == "Train")]
