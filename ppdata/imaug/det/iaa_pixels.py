"""The augmenters of `IaaAugment` that change colors or blur, and leave the polygons where they are.

Their names, settings and defaults are those of imgaug 0.4.
"""

from functools import partial
from random import Random
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from ppdata.base.errors import ConfigError
from ppdata.base.options import Proportion, options
from ppdata.base.samples import Sample
from ppdata.imaug.base import warped_of
from ppdata.imaug.det.iaa_base import Augmenter, Range, draw_integer
from ppdata.pixels.lazy.warped import WarpedImage

_CHANNELS = 3
_LEVELS = np.arange(256, dtype=np.float32)
_MIDDLE_LEVEL = 127
_RGB_WEIGHTS = (0.299, 0.587, 0.114)  # how much red, green and blue add to gray
_MAX_KERNEL_SIDE = 255


@options
class _PixelAugmenter(Augmenter):
    def _image_of(self, data: Sample) -> WarpedImage:
        image = warped_of(data)
        if image.shape[2:] != (_CHANNELS,) or image.dtype != np.uint8:
            raise ConfigError(
                f"IaaAugment's {type(self).__name__} needs an HxWx3 uint8 image, but got {image.dtype} of shape "
                f"{image.shape}. Put it before any operator that normalizes, and leave DecodeImage's channel_first off."
            )
        return image


@options
class _LevelChange(_PixelAugmenter):
    """Replaces each of the 256 levels by another. It needs no pixels yet, so the image is still warped only once."""

    per_channel: Proportion = 0  # the probability that each channel draws its own value; true means 1

    def apply(self, data: Sample, rng: Random) -> None:
        if rng.random() < self.per_channel:
            tables = [self._draw_levels(rng) for _ in range(_CHANNELS)]
        else:
            tables = [self._draw_levels(rng)] * _CHANNELS
        table = np.dstack(tables).clip(0, 255).astype(np.uint8)
        data["image"] = self._image_of(data).tinted(partial(cv2.LUT, lut=table))

    def _draw_levels(self, rng: Random) -> np.ndarray:
        raise NotImplementedError


@options
class Add(_LevelChange):
    """Add `value` to every level."""

    value: Range[float] = (-20, 20)

    def _draw_levels(self, rng: Random) -> np.ndarray:
        return _LEVELS + round(rng.uniform(*self.value))


@options
class Multiply(_LevelChange):
    """Multiply every level by `mul`."""

    mul: Range[float] = (0.8, 1.2)

    def _draw_levels(self, rng: Random) -> np.ndarray:
        return _LEVELS * rng.uniform(*self.mul)


@options
class LinearContrast(_LevelChange):
    """Multiply each level's distance from middle gray by `alpha`."""

    alpha: Range[float] = (0.6, 1.4)

    def _draw_levels(self, rng: Random) -> np.ndarray:
        return _MIDDLE_LEVEL + (_LEVELS - _MIDDLE_LEVEL) * rng.uniform(*self.alpha)


@options
class ContrastNormalization(LinearContrast):
    """The older name of `LinearContrast`. It has another default."""

    alpha: Range[float] = (1, 1)


@options
class GammaContrast(_LevelChange):
    """Raise each level, as a fraction of 255, to the power `gamma`."""

    gamma: Range[PositiveFloat] = (0.7, 1.7)

    def _draw_levels(self, rng: Random) -> np.ndarray:
        return 255 * (_LEVELS / 255) ** rng.uniform(*self.gamma)


@options
class Invert(_LevelChange):
    """Replace each level by 255 minus that level."""

    def apply_by_chance(self, data: Sample, rng: Random) -> None:
        self.apply(data, rng)  # Under `per_channel`, each channel has its own chance, so `p` is used below.

    def _draw_levels(self, rng: Random) -> np.ndarray:
        return 255 - _LEVELS if rng.random() < self.p else _LEVELS


@options
class Grayscale(_PixelAugmenter):
    """Mix the image with its gray version. With `alpha` 1, no color is left."""

    alpha: Range[Proportion] = (1, 1)
    from_colorspace: Literal["RGB", "BGR"] = "RGB"  # imgaug's default, although most configs decode to BGR

    def apply(self, data: Sample, rng: Random) -> None:
        weights = _RGB_WEIGHTS if self.from_colorspace == "RGB" else _RGB_WEIGHTS[::-1]
        alpha = rng.uniform(*self.alpha)
        mixture = alpha * np.array([weights] * _CHANNELS) + (1 - alpha) * np.eye(_CHANNELS)
        data["image"] = self._image_of(data).tinted(partial(cv2.transform, m=mixture))


@options
class AdditiveGaussianNoise(_PixelAugmenter):
    """Add noise with the mean `loc` and the standard deviation `scale`, both in levels."""

    loc: Range[float] = (0, 0)
    scale: Range[NonNegativeFloat] = (0, 15)
    per_channel: Proportion = 0  # the probability that the noise has color; true means 1

    def apply(self, data: Sample, rng: Random) -> None:
        image = self._image_of(data)
        channels = _CHANNELS if rng.random() < self.per_channel else 1
        generator = np.random.default_rng(rng.getrandbits(64))
        noise = generator.standard_normal((image.height, image.width, channels), np.float32)
        noise *= rng.uniform(*self.scale)
        noise += rng.uniform(*self.loc)
        if channels == 1:
            noise = cv2.merge([noise] * _CHANNELS)  # type: ignore[assignment]
        data["image"] = cv2.add(image.compute(), noise, dtype=cv2.CV_8U)


@options
class GaussianBlur(_PixelAugmenter):
    """Blur with the standard deviation `sigma`, in pixels."""

    sigma: Range[Annotated[float, Field(ge=0, le=100)]] = (0, 3)

    def apply(self, data: Sample, rng: Random) -> None:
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
        data["image"] = cv2.GaussianBlur(self._image_of(data).compute(), (side, side), sigma)


@options
class AverageBlur(_PixelAugmenter):
    """Replace each pixel by the mean of a square of `k` by `k` pixels."""

    k: Range[Annotated[int, Field(ge=0, le=_MAX_KERNEL_SIDE)]] = (1, 7)

    def apply(self, data: Sample, rng: Random) -> None:
        side = draw_integer(self.k, rng)
        if side > 1:
            data["image"] = cv2.blur(self._image_of(data).compute(), (side, side))


@options
class MedianBlur(_PixelAugmenter):
    """Replace each pixel by the median of a square of `k` by `k` pixels. An even `k` is raised by one."""

    k: Range[Annotated[int, Field(ge=1, le=_MAX_KERNEL_SIDE)]] = (1, 7)

    def apply(self, data: Sample, rng: Random) -> None:
        side = _next_odd(draw_integer(self.k, rng))
        if side > 1:
            data["image"] = cv2.medianBlur(self._image_of(data).compute(), side)


@options
class MotionBlur(_PixelAugmenter):
    """Blur along a line of `k` pixels. An even `k` is raised by one."""

    k: Range[Annotated[int, Field(ge=3, le=_MAX_KERNEL_SIDE)]] = (3, 7)
    angle: Range[float] = (0, 360)  # degrees clockwise from the vertical
    direction: Range[Annotated[float, Field(ge=-1, le=1)]] = (-1, 1)  # 0 blurs evenly; -1 and 1 favor one end
    order: Literal[0, 1] = 1  # the interpolation that turns the line: 0 is nearest, and 1 is linear

    def apply(self, data: Sample, rng: Random) -> None:
        side = _next_odd(draw_integer(self.k, rng))
        middle = side // 2
        top_weight = (rng.uniform(*self.direction) + 1) / 2
        line = np.zeros((side, side), np.float32)
        line[:, middle] = np.linspace(top_weight, 1 - top_weight, side)
        turn = cv2.getRotationMatrix2D((middle, middle), -rng.uniform(*self.angle), 1)
        interpolation = cv2.INTER_LINEAR if self.order == 1 else cv2.INTER_NEAREST
        kernel = cv2.warpAffine(line, turn, (side, side), flags=interpolation)
        data["image"] = cv2.filter2D(self._image_of(data).compute(), -1, kernel / kernel.sum())


def _next_odd(number: int) -> int:
    return number if number % 2 == 1 else number + 1
