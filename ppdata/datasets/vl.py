"""The dataset of PaddleOCR-VL's JSON lines."""

from collections.abc import Sequence

from pydantic import PositiveInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_dataset
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.file_list import LabelFileOptions
from ppdata.datasets.section import Placement
from ppdata.imaug.common.decode import DecodeImage
from ppdata.imaug.create import AnyOperator
from ppdata.sources.base import Source
from ppdata.sources.vl.file import VLFile
from ppdata.sources.vl.images import DEFAULT_MAX_PIXELS, DEFAULT_MIN_PIXELS, PixelLimits


@options
class VLOptions(LabelFileOptions):
    min_pixels: PositiveInt = DEFAULT_MIN_PIXELS
    max_pixels: PositiveInt = DEFAULT_MAX_PIXELS


@register_dataset.add_built_in
class PaddleOCRVLDataSet(ConfiguredDataset):
    """The JSON lines from which PaddleFormers fine-tunes PaddleOCR-VL. A sample has `image`, `prompt` and `label`."""

    options = VLOptions

    def open_sources(self, settings: VLOptions, placement: Placement) -> Sequence[Source]:
        if settings.min_pixels > settings.max_pixels:
            raise ConfigError(
                f"{placement.where}: min_pixels is {settings.min_pixels}, but max_pixels is only {settings.max_pixels}."
            )
        limits = PixelLimits(settings.min_pixels, settings.max_pixels)
        # Operators get only one image and one answer. Without them, the files are only being looked at.
        needs_one_pair = bool(settings.transforms)
        return [
            VLFile(path, settings.images_for(path), settings.encoding, limits, needs_one_pair)
            for path in settings.label_file_list
        ]

    def complete_operators(self, operators: list[AnyOperator]) -> list[AnyOperator]:
        return operators or [DecodeImage()]
