"""The augmenters of `IaaAugment` that blur. Their names, settings and defaults are those of imgaug 0.4."""

from random import Random
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from ppdata.base.options import options
from ppdata.base.samples import Sample
from ppdata.imaug.det.iaa_base import PixelAugmenter, Range, pick_integer

_MAX_KERNEL_SIDE = 255


@options
class GaussianBlur(PixelAugmenter):
    """Blur with a Gaussian kernel.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        sigma: the standard deviation, in pixels, from 0 to 100.
    """

    sigma: Range[Annotated[float, Field(ge=0, le=100)]] = (0, 3)

    def apply(self, sample: Sample, rng: Random) -> None:
        sigma = rng.uniform(*self.sigma)
        if sigma == 0:  # To OpenCV, 0 would mean that it should choose a sigma.
            return
        # imgaug's kernels are about half as wide as OpenCV's own choice, so they blur less.
        if sigma < 3:
            width_in_sigmas = 3.3
        elif sigma < 5:
            width_in_sigmas = 2.9
        else:
            width_in_sigmas = 2.6
        side = _next_odd(max(5, int(width_in_sigmas * sigma)))
        sample["image"] = cv2.GaussianBlur(self._color_image_of(sample).compute(), (side, side), sigma)


@options
class AverageBlur(PixelAugmenter):
    """Replace each pixel by the mean of the square around it.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        k: the side of the square, in pixels, up to 255. 0 and 1 change nothing.
    """

    k: Range[Annotated[int, Field(ge=0, le=_MAX_KERNEL_SIDE)]] = (1, 7)

    def apply(self, sample: Sample, rng: Random) -> None:
        side = pick_integer(self.k, rng)
        if side > 1:
            sample["image"] = cv2.blur(self._color_image_of(sample).compute(), (side, side))


@options
class MedianBlur(PixelAugmenter):
    """Replace each pixel by the median of the square around it.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        k: the side of the square, in pixels, from 1 to 255. An even number is raised by one.
    """

    k: Range[Annotated[int, Field(ge=1, le=_MAX_KERNEL_SIDE)]] = (1, 7)

    def apply(self, sample: Sample, rng: Random) -> None:
        side = _next_odd(pick_integer(self.k, rng))
        if side > 1:
            sample["image"] = cv2.medianBlur(self._color_image_of(sample).compute(), side)


@options
class MotionBlur(PixelAugmenter):
    """Blur along a line, as a moving camera does.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        k: the length of the line, in pixels, from 3 to 255. An even number is raised by one.
        angle: the direction of the line, in degrees clockwise from the vertical.
        direction: how the weight is spread along the line. 0 spreads it evenly, and -1 and 1 favor one end.
        order: the interpolation that rotates the line. 0 is nearest neighbor, and 1 is linear.
    """

    k: Range[Annotated[int, Field(ge=3, le=_MAX_KERNEL_SIDE)]] = (3, 7)
    angle: Range[float] = (0, 360)
    direction: Range[Annotated[float, Field(ge=-1, le=1)]] = (-1, 1)
    order: Literal[0, 1] = 1

    def apply(self, sample: Sample, rng: Random) -> None:
        side = _next_odd(pick_integer(self.k, rng))
        middle = side // 2
        top_weight = (rng.uniform(*self.direction) + 1) / 2
        line = np.zeros((side, side), np.float32)
        line[:, middle] = np.linspace(top_weight, 1 - top_weight, side)
        turn = cv2.getRotationMatrix2D((middle, middle), -rng.uniform(*self.angle), 1)
        interpolation = cv2.INTER_LINEAR if self.order == 1 else cv2.INTER_NEAREST
        kernel = cv2.warpAffine(line, turn, (side, side), flags=interpolation)
        sample["image"] = cv2.filter2D(self._color_image_of(sample).compute(), -1, kernel / kernel.sum())


def _next_odd(number: int) -> int:
    return number if number % 2 == 1 else number + 1
