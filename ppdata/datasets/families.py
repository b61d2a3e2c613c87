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

_Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]  # such as 2014


@options
class FormulaOptions(DatasetOptions):
    data_dir: ConfigPath
    split: OneOrMore[_Name]
    encoding: Encoding = DEFAULT_ENCODING


@register_dataset.add_built_in
class FormulaDataSet(ConfiguredDataset):
    """Formulas in CROHME's layout, in a zip or a folder."""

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
    """Words listed in CSV files with a header, or in IAM's words.txt."""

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
    """Folders, at any depth, that each hold an image and its code."""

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
    """One part of Recipe1M, with its photos."""

    options = RecipeOptions

    def open_sources(self, settings: RecipeOptions, placement: Placement) -> Sequence[Source]:
        photos = settings.image_dir or settings.data_dir
        return [Recipes(settings.data_dir, settings.part, photos, placement.mode == "Train")]
