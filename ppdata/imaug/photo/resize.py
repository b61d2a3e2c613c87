"""Bringing photographs to a fixed size."""

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of, image_of
from ppdata.imaug.common.output import IMAGENET_LEVELS
from ppdata.pixels.lazy.arrays import NormalizedImage


@register_operator.add_built_in
@options
class ResizePhoto(Operator):
    """Resize a photograph to a fixed size, by stretching it or by cropping it.

    With `size: [224, 224]` and `short_side: 256`, the result shows what you get if you scale the short side to 256
    pixels and then crop 224 by 224. Put it directly after `DecodeImage`, which can then decode a large JPEG at a
    smaller size.

    Reads: image (HxWxC or HxW).
    Writes: image (of `size`).

    Settings:
        size: the (height, width) of the output, in pixels.
        short_side: the length to which the short side is scaled before the crop, in pixels. It must be at least the
            longer side of `size`. Without it, the whole image is stretched to `size`.
        random_crop: with `short_side`, whether the crop lies at a random place. If false, it is centered.
    """

    needs = (DECODED,)

    size: tuple[PositiveInt, PositiveInt]
    short_side: PositiveInt | None = None
    random_crop: bool = False

    def __post_init__(self) -> None:
        if self.short_side and self.short_side < max(self.size):
            raise ValueError(
                f"short_side must be at least {max(self.size)} to hold the crop, but is {self.short_side}."
            )

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        height, width = self.size
        if self.short_side:
            # Cropping comes first, so that no pixel is resized only to be thrown away.
            source_pixels_per_pixel = min(image.shape[:2]) / self.short_side
            rows = self._choose_span(image.shape[0], height * source_pixels_per_pixel, context)
            columns = self._choose_span(image.shape[1], width * source_pixels_per_pixel, context)
            image = image[rows, columns]
        resized = _resize_without_aliasing(image, height, width)
        # OpenCV drops the last axis of an image that has one channel. This puts it back.
        sample["image"] = resized.reshape(height, width, *image.shape[2:])
        return sample

    def _choose_span(self, side: int, wanted_length: float, context: Context) -> slice:
        length = min(side, max(1, round(wanted_length)))
        spare = side - length
        start = context.rng.randint(0, spare) if self.random_crop else spare // 2
        return slice(start, start + length)


@register_operator.add_built_in
@options
class SmallCopy(Operator):
    """Add a second, small copy of the image, which is normalized with ImageNet's mean and standard deviation.

    Reads: image (uint8, HxWx3).
    Writes: small_image (float32, 3 x height x width).

    Settings:
        size: the (height, width) of the copy, in pixels.
    """

    needs = (DECODED,)
    makes = ("small_image",)

    size: tuple[PositiveInt, PositiveInt] = (128, 128)

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = color_image_of(sample, self)
        sample["image"] = image  # If the image was lazy, later operators need not compute it again.
        sample["small_image"] = NormalizedImage(_resize_without_aliasing(image, *self.size), IMAGENET_LEVELS)
        return sample


def _resize_without_aliasing(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Halve the image as often as possible, and then resize it linearly. OpenCV averages fast only when it halves."""
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        half_height = image.shape[0] // 2
        half_width = image.shape[1] // 2
        even_part = image[: 2 * half_height, : 2 * half_width]
        image = cv2.resize(even_part, (half_width, half_height), interpolation=cv2.INTER_AREA)
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height))
