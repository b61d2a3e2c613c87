"""Resizing a page for evaluation and inference."""

import math
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.pixels.lazy.warped import WarpedImage

_STRIDE = 32  # Detectors need sides that are multiples of this.
_STRIDE_FOR_RESIZE_LONG = 128
_DEFAULT_SHORT_SIDE = 736


@register_operator.add_built_in
@options
class DetResizeForTest(Operator):
    """Resize a page to a size that a detector can take.

    The first of `image_shape`, `limit_side_len` and `resize_long` that is set decides the size. If none is set, the
    short side is enlarged to 736 pixels if it is shorter. An image whose width and height add up to less than 64 is
    first padded with black, to at least 32 by 32.

    The polygons stay in the coordinates of the source image, as PaddleOCR's metric expects.

    Reads: image (HxWxC).
    Writes: image, shape (float64: the old height, the old width, and the ratios of new to old height and width).

    Settings:
        image_shape: a fixed (height, width), in pixels.
        keep_ratio: with `image_shape`, use only its height. The width follows the aspect ratio, and is rounded up to a
            multiple of 32.
        limit_side_len: a limit for one side, in pixels. The aspect ratio is kept, and then each side is rounded to a
            multiple of 32.
        limit_type: what `limit_side_len` means. With `min`, the short side is at least that long. With `max`, the long
            side is at most that long. With `resize_long`, the long side is exactly that long.
        resize_long: the length of the long side, in pixels. Each side is then rounded up to a multiple of 128.
        max_side_limit: the longest side before rounding, in pixels. It does not apply if `image_shape` or the setting
            `resize_long` decides the size.
    """

    needs = (DECODED,)
    makes = ("shape",)

    image_shape: tuple[PositiveInt, PositiveInt] | None = None
    keep_ratio: bool = False
    limit_side_len: PositiveFloat | None = None
    limit_type: Literal["min", "max", "resize_long"] = "min"
    resize_long: PositiveFloat | None = None
    max_side_limit: PositiveInt = 4000

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = warped_of(sample)
        old_height, old_width = image.height, image.width
        padded_height, padded_width = _size_after_padding(old_height, old_width)
        if (padded_height, padded_width) != (old_height, old_width):
            # The padding is computed now, so that a plain resize follows, which gives exactly PaddleOCR's pixels.
            image = WarpedImage(image.padded(0, 0, padded_width, padded_height).compute())
        height, width = self.output_size(old_height, old_width)
        sample["image"] = image.resized(width, height)
        sample["shape"] = np.array([old_height, old_width, height / padded_height, width / padded_width])
        return sample

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        """The (height, width) that an image of this size gets."""
        height, width = _size_after_padding(height, width)
        if self.image_shape:
            new_height, new_width = self.image_shape
            if self.keep_ratio:
                new_width = _round_up(width * new_height / height, _STRIDE)
            return new_height, new_width
        if self.limit_side_len:
            return self._limited_size(height, width, self.limit_side_len, self.limit_type)
        if self.resize_long:
            ratio = self.resize_long / max(height, width)
            new_height = max(1, int(height * ratio))
            new_width = max(1, int(width * ratio))
            return _round_up(new_height, _STRIDE_FOR_RESIZE_LONG), _round_up(new_width, _STRIDE_FOR_RESIZE_LONG)
        return self._limited_size(height, width, _DEFAULT_SHORT_SIDE, "min")

    def _limited_size(self, height: int, width: int, limit: float, limit_type: str) -> tuple[int, int]:
        if limit_type == "min":
            ratio = max(1, limit / min(height, width))
        elif limit_type == "max":
            ratio = min(1, limit / max(height, width))
        else:
            ratio = limit / max(height, width)
        height, width = int(height * ratio), int(width * ratio)
        if max(height, width) > self.max_side_limit:
            ratio = self.max_side_limit / max(height, width)
            height, width = int(height * ratio), int(width * ratio)
        return _round_to_stride(height), _round_to_stride(width)


def _size_after_padding(height: int, width: int) -> tuple[int, int]:
    is_tiny = height + width < 2 * _STRIDE
    if is_tiny:
        return max(_STRIDE, height), max(_STRIDE, width)
    return height, width


def _round_up(length: float, multiple: int) -> int:
    return math.ceil(length / multiple) * multiple


def _round_to_stride(length: int) -> int:
    return max(_STRIDE, round(length / _STRIDE) * _STRIDE)
