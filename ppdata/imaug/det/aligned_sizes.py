"""More ways to give a page the size that a model needs for evaluation and inference."""

import math

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_PIXELS, MAX_SIDE
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of, warped_of
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.pixels.lazy.warped import WarpedImage

_CT_STRIDE = 32
_PGNET_STRIDE = 128
_TOTAL_TEXT_RATIO = 1.25


def _aligned(length: int, stride: int) -> int:
    return max(1, math.ceil(length / stride)) * stride


def _resized(image: WarpedImage, width: int, height: int) -> WarpedImage:
    """These operators limit only one side, so the other one can become huge."""
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        detail = f"{image.width}x{image.height} would become {width}x{height}"
        raise BadSample("image too narrow", detail, "Cut it into shorter pieces.")
    return image.resized(width, height)


def with_short_side(image: WarpedImage, short_side: float) -> WarpedImage:
    """Resize as CT does. Each side is then rounded up to a multiple of 32."""
    ratio = short_side / min(image.width, image.height)
    width = _aligned(int(image.width * ratio + 0.5), _CT_STRIDE)
    height = _aligned(int(image.height * ratio + 0.5), _CT_STRIDE)
    return _resized(image, width, height)


@register_operator.add_built_in
@options
class ScaleAlignedShort(Operator):
    """Resize a page for CT, so that its short side has a fixed length. Each side is rounded up to a multiple of 32.

    The polygons stay in the coordinates of the source image.

    Reads: image (HxWxC).
    Writes: image, shape (int64: the old height, width and channels, and then the new ones).

    Settings:
        short_size: the length of the short side, in pixels.
    """

    needs = (DECODED,)
    makes = ("shape",)

    short_size: PositiveInt = 640

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = warped_of(sample)
        sample["image"] = with_short_side(image, self.short_size)
        sample["shape"] = np.array([*image.shape, *sample["image"].shape], np.int64)
        return sample


@register_operator.add_built_in
@options
class E2EResizeForTest(Operator):
    """Resize a page for PGNet. Each side is rounded up to a multiple of 128.

    The polygons stay in the coordinates of the source image.

    Reads: image (HxWxC).
    Writes: image, shape (float64: the old height, the old width, and the ratios of new to old height and width).

    Settings:
        max_side_len: a length in pixels. `valid_set` says what it means.
        valid_set: with `totaltext`, the page is enlarged by a quarter, but to a height of at most `max_side_len`. With
            any other value, its long side gets the length `max_side_len`.
    """

    needs = (DECODED,)
    makes = ("shape",)

    max_side_len: PositiveInt
    valid_set: str

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = warped_of(sample)
        if self.valid_set == "totaltext":
            ratio = min(_TOTAL_TEXT_RATIO, self.max_side_len / image.height)
        else:
            ratio = self.max_side_len / max(image.width, image.height)
        width = _aligned(int(image.width * ratio), _PGNET_STRIDE)
        height = _aligned(int(image.height * ratio), _PGNET_STRIDE)
        sample["image"] = _resized(image, width, height)
        sample["shape"] = np.array([image.height, image.width, height / image.height, width / image.width])
        return sample


@register_operator.add_built_in
@options
class Pad(Operator):
    """Pad an image with zeros, below and on the right.

    Reads: image (HxWxC).
    Writes: image.

    Settings:
        size: the (height, width) of the output in pixels, or one number for both. A larger image is a bad sample.
        size_div: without `size`, each side is rounded up to a multiple of this.
    """

    needs = (DECODED,)

    size: tuple[PositiveInt, PositiveInt] | PositiveInt | None = None
    size_div: PositiveInt = 32

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample["image"]
        height, width = image.shape[:2]
        new_height, new_width = self._output_size(height, width)
        if new_height < height or new_width < width:
            raise BadSample("image larger than Pad's size", f"{width}x{height}", f"Raise `size`, which is {self.size}.")
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            sample["image"] = image.padded((new_height, new_width))
        else:
            pixels = image_of(sample)
            sample["image"] = cv2.copyMakeBorder(
                pixels, 0, new_height - height, 0, new_width - width, cv2.BORDER_CONSTANT
            )
        return sample

    def _output_size(self, height: int, width: int) -> tuple[int, int]:
        if self.size is None:
            return _aligned(height, self.size_div), _aligned(width, self.size_div)
        return self.size if isinstance(self.size, tuple) else (self.size, self.size)
