"""Fitting a text line to a model that reads gray images. These operators take a color image as BGR."""

from math import ceil
from typing import Annotated, Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import image_of
from ppdata.imaug.rec.resize import ZERO_TO_ONE, LineResizer, LineShape, SVTRRecResizeImg, fit_line, make_normalization
from ppdata.pixels.kernels.pillow_resize import pillow_resize
from ppdata.pixels.lazy.arrays import Constant

_Interpolation = Literal[0, 1, 2, 3]  # OpenCV's numbers for nearest, linear, cubic and area

_UNCHANGED_VALUES = make_normalization(1)
_CENTERED_ON_128 = make_normalization(1 / 128, mean=1)  # 0 becomes -1, and 128 becomes 0.
_MIDDLE_GRAY = 127.5

_SRN_MAX_SQUARES = 3
_SRN_PIXELS_PER_FEATURE = 64  # SRN's backbone gives one feature for each 8x8 pixels.
_SRN_HIDDEN = -1e9  # Adding this to an attention score hides that place.


def _gray_image_of(sample: Sample) -> np.ndarray:
    image = image_of(sample)
    has_colors = image.ndim == 3 and image.shape[2] == 3
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if has_colors else image


@register_operator.add_built_in
@options
class RFLRecResizeImg(SVTRRecResizeImg):
    """Make a text line gray, resize it for RFL, and scale its values to the range -1 to 1.

    Reads: image (HxWx3 in BGR, or HxW).
    Writes: image (float32, image_shape), valid_ratio (float, the share of the width that is not padding).

    Settings:
        interpolation: 0 for nearest, 1 for linear, 2 for cubic, or 3 for area. With padding, it is always linear.
    """

    interpolation: _Interpolation = 1

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = _gray_image_of(sample)
        interpolation = cv2.INTER_LINEAR if self.padding else self.interpolation
        return self._write_line(sample, image, self.image_shape, self.padding, interpolation=interpolation)


@register_operator.add_built_in
@options
class SPINRecResizeImg(LineResizer):
    """Make a text line gray, stretch it to a fixed size for SPIN, and turn each value into (value - mean) / std.

    Reads: image (HxWx3 in BGR, or HxW).
    Writes: image (float32, 1 x height x width), valid_ratio (always 1.0).

    Settings:
        image_shape: [width, height] of the result. The width comes first.
        interpolation: has no effect. As in PaddleOCR, the resize is always linear.
        mean: one number, in gray levels from 0 to 255. Without it, the mean is 127.5.
        std: one number, in gray levels. Without it, the standard deviation is 127.5.
    """

    image_shape: tuple[PositiveInt, PositiveInt]
    interpolation: _Interpolation = 2
    mean: Annotated[OneOrMore[float], Field(max_length=1)] | None = None
    std: Annotated[OneOrMore[PositiveFloat], Field(max_length=1)] | None = None

    def __post_init__(self) -> None:
        mean = self.mean[0] if self.mean else _MIDDLE_GRAY
        std = self.std[0] if self.std else _MIDDLE_GRAY
        self._normalization = make_normalization(1, mean, std)

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = _gray_image_of(sample)
        width, height = self.image_shape
        return self._write_line(sample, image, (1, height, width), padding=False, normalization=self._normalization)


def _parse_pillow_filter(value: object) -> object:
    """Turn a text such as "Image.BICUBIC" into Pillow's constant. Other values are left for pydantic to check."""
    if not isinstance(value, str):
        return value
    name = value.split(".")[-1]
    return Image.Resampling.__members__.get(name, value)


@register_operator.add_built_in
@options
class GrayRecResizeImg(LineResizer):
    """Make a text line gray, resize it and scale its values, as NRTR and ViTSTR need it.

    Reads: image (HxWx3 in BGR, or HxW).
    Writes: image (float32, channels x height x width), valid_ratio (float, the share of the width that is not padding).

    Settings:
        image_shape: [width, height] of the result, which has one channel. With padding, [channels, height, width].
        resize_type: the library whose resize is matched, `PIL` or `OpenCV`. OpenCV's resize is linear.
        inter_type: the filter for `PIL`, such as `Image.BICUBIC`.
        scale: if true, each value becomes value / 128 - 1. If false, it becomes value / 255.
        padding: whether a line keeps its aspect ratio, and is padded on the right with 0. If so, it is always resized
            as with `OpenCV`, and scaled as with `scale: true`.
    """

    image_shape: Annotated[list[PositiveInt], Field(min_length=2, max_length=3)]
    resize_type: Literal["PIL", "OpenCV"]
    inter_type: Annotated[Image.Resampling, BeforeValidator(_parse_pillow_filter)] = Image.Resampling.LANCZOS
    scale: bool = True
    padding: bool = False

    def __post_init__(self) -> None:
        expected_length = 3 if self.padding else 2
        if len(self.image_shape) != expected_length:
            raise ValueError(
                f"image_shape is {self.image_shape}. "
                "Write [channels, height, width] with padding, and otherwise [width, height]."
            )

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = _gray_image_of(sample)
        if self.padding:
            return self._write_line(sample, image, self.image_shape, padding=True, normalization=_CENTERED_ON_128)
        width, height = self.image_shape
        if self.resize_type == "PIL":
            image = pillow_resize(image, width, height, self.inter_type)
        normalization = _CENTERED_ON_128 if self.scale else ZERO_TO_ONE
        return self._write_line(sample, image, (1, height, width), padding=False, normalization=normalization)


@register_operator.add_built_in
@options
class SRNRecResizeImg(LineResizer):
    """Resize a text line for SRN, make it gray, and add the positions and attention masks that SRN takes as inputs.

    The line is stretched to the next aspect ratio of 1, 2 or 3, and is padded on the right with 0. A line that is
    wider than that fills the whole width. The values stay in the range 0 to 255.
    The positions and the masks are the same for all samples. The first mask hides the characters after each place, and
    the second hides those before it.

    Reads: image (HxWx3 in BGR, or HxW).
    Writes: image (float32, 1 x height x width), encoder_word_pos (ints, a column that counts height * width / 64 rows),
        gsrm_word_pos (ints, a column that counts max_text_length rows),
        gsrm_slf_attn_bias1 and gsrm_slf_attn_bias2 (float64, num_heads x max_text_length x max_text_length).

    Settings:
        image_shape: [channels, height, width]. The result always has one channel.
        num_heads: the number of the model's attention heads.
        max_text_length: the number of characters that the model predicts.
    """

    makes = ("encoder_word_pos", "gsrm_word_pos", "gsrm_slf_attn_bias1", "gsrm_slf_attn_bias2")

    image_shape: LineShape
    num_heads: PositiveInt
    max_text_length: PositiveInt

    def __post_init__(self) -> None:
        _, height, width = self.image_shape
        feature_count = height * width // _SRN_PIXELS_PER_FEATURE
        mask_shape = (self.num_heads, self.max_text_length, self.max_text_length)
        hides_later_places = np.triu(np.full(mask_shape, _SRN_HIDDEN), 1)
        hides_earlier_places = hides_later_places.transpose(0, 2, 1)
        self._constant_fields: Sample = {
            "encoder_word_pos": Constant(np.arange(feature_count, dtype=np.int64).reshape(-1, 1)),
            "gsrm_word_pos": Constant(np.arange(self.max_text_length, dtype=np.int64).reshape(-1, 1)),
            "gsrm_slf_attn_bias1": Constant(hides_later_places),
            "gsrm_slf_attn_bias2": Constant(hides_earlier_places),
        }

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        _, height, width = self.image_shape
        squares = ceil(image.shape[1] / image.shape[0])  # how many squares, side by side, cover the line
        used_width = min(squares * height, width) if squares <= _SRN_MAX_SQUARES else width
        sample["image"] = fit_line(image, (1, height, width), used_width, _UNCHANGED_VALUES)
        sample.update(self._constant_fields)
        return sample
