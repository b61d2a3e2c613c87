"""Fitting a text line to SAR and RobustScanner, which need a width that their backbone can divide."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import image_of
from ppdata.imaug.rec.resize import LineResizer, fit_line, natural_width


@register_operator.add_built_in
@options
class SARRecResizeImg(LineResizer):
    """Resize a text line for SAR, scale its values to the range -1 to 1, and pad it on the right with -1.

    The line keeps its aspect ratio as nearly as the settings allow. With image_shape [3, 48, 48, 160] and
    width_downsample_ratio 0.25, a line that is 48 high and 81 wide becomes 80 wide, and is padded to 160.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, channels x height x largest width), valid_ratio (float, the share that is not padding),
        resized_shape (channels, height and width before padding), pad_shape (the same after padding).

    Settings:
        image_shape: [channels, height, smallest width, largest width]. The smallest width may be null.
        width_downsample_ratio: the factor by which the model's backbone shrinks the width. With 0.25, the line's width
            is rounded to a multiple of 4.
    """

    makes: ClassVar[Sequence[str]] = ("valid_ratio", "resized_shape", "pad_shape")

    image_shape: tuple[Literal[1, 3], PositiveInt, PositiveInt | None, PositiveInt]
    width_downsample_ratio: Annotated[float, Field(gt=0, le=1)] = 0.25

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        channels, height, min_width, max_width = self.image_shape
        width_step = int(1 / self.width_downsample_ratio)
        used_width = round(natural_width(image, height) / width_step) * width_step
        used_width = max(used_width, min_width or 1)
        used_width = min(used_width, max_width)
        padded_shape = (channels, height, max_width)
        sample["resized_shape"] = (channels, height, used_width)
        sample["pad_shape"] = padded_shape
        sample["image"] = fit_line(image, padded_shape, used_width, fill=-1)
        sample["valid_ratio"] = used_width / max_width
        return sample


@register_operator.add_built_in
@options
class RobustScannerRecResizeImg(SARRecResizeImg):
    """Resize a text line for RobustScanner, and add the positions of the characters that it predicts.

    The image is resized as by SARRecResizeImg: its values go from -1 to 1, and it is padded on the right with -1.
    With max_text_length 4, the positions are [0, 1, 2, 3]. PaddleOCR spells their key in two ways, so both are written.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, channels x height x largest width), valid_ratio (float, the share that is not padding),
        resized_shape (channels, height and width before padding), pad_shape (the same after padding),
        word_positons and word_positions (ints, max_text_length).

    Settings:
        max_text_length: the number of characters that the model predicts.
    """

    makes = (*SARRecResizeImg.makes, "word_positons", "word_positions")

    max_text_length: PositiveInt

    def apply(self, sample: Sample, context: Context) -> Sample:
        positions = np.arange(self.max_text_length, dtype=np.int64)
        sample["word_positons"] = positions
        sample["word_positions"] = positions
        return super().apply(sample, context)
