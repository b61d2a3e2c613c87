"""Photographs at a fixed size."""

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


def shrunk(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize without aliasing. Halving is the one case of averaging that OpenCV does fast."""
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


@register_operator.add_built_in
@options
class ResizePhoto(Operator):
    """Stretch to `size` (height, width). With `short_side`, scale to that and crop `size`, centered or at random."""

    needs = (DECODED,)

    size: tuple[PositiveInt, PositiveInt]
    short_side: PositiveInt | None = None
    random_crop: bool = False

    def __post_init__(self) -> None:
        if self.short_side and self.short_side < max(self.size):
            raise ValueError(f"short_side must be at least {max(self.size)}, to hold the crop.")

    def apply(self, data: Sample, context: Context) -> Sample:
        image = image_of(data)
        if self.short_side:
            scale = min(image.shape[:2]) / self.short_side
            window = []
            for side, size in zip(image.shape, self.size, strict=False):
                extent = min(side, max(1, round(size * scale)))
                start = context.rng.randint(0, side - extent) if self.random_crop else (side - extent) // 2
                window.append(slice(start, start + extent))
            image = image[tuple(window)]
        data["image"] = shrunk(image, *self.size).reshape(*self.size, *image.shape[2:])
        return data


@register_operator.add_built_in
@options
class SmallCopy(Operator):
    """Add `small_image`: the image at `size` (height, width), ImageNet normalized, with its channels first."""

    needs = (DECODED,)
    makes = ("small_image",)

    size: tuple[PositiveInt, PositiveInt] = (128, 128)

    def apply(self, data: Sample, context: Context) -> Sample:
        data["image"] = color_image_of(data, self)
        data["small_image"] = NormalizedImage(shrunk(data["image"], *self.size), IMAGENET_LEVELS)
        return data
