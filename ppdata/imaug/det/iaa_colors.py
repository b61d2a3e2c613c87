"""The augmenters of `IaaAugment` that change colors. Their names, settings and defaults are those of imgaug 0.4."""

from functools import partial
from random import Random
from typing import Literal

import cv2
import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from ppdata.base.options import Proportion, options
from ppdata.base.samples import Sample
from ppdata.imaug.det.iaa_base import CHANNELS, PixelAugmenter, Range

_LEVELS = np.arange(256, dtype=np.float32)
_MIDDLE_LEVEL = 127
_RGB_WEIGHTS = (0.299, 0.587, 0.114)  # how much red, green and blue add to gray


@options
class _LevelChange(PixelAugmenter):
    """Replaces each of the 256 levels by another, through a table. The image stays lazy.

    Settings:
        per_channel: the probability that each channel draws its own value. `true` means 1.
    """

    per_channel: Proportion = 0

    def apply(self, sample: Sample, rng: Random) -> None:
        if rng.random() < self.per_channel:
            tables = [self._pick_levels(rng) for _ in range(CHANNELS)]
        else:
            tables = [self._pick_levels(rng)] * CHANNELS
        table = np.dstack(tables).clip(0, 255).astype(np.uint8)
        sample["image"] = self._color_image_of(sample).tinted(partial(cv2.LUT, lut=table))

    def _pick_levels(self, rng: Random) -> np.ndarray:
        raise NotImplementedError


@options
class Add(_LevelChange):
    """Make the image lighter or darker, by adding a number to every level.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        value: the number to add, in levels. It is rounded to a whole number.
    """

    value: Range[float] = (-20, 20)

    def _pick_levels(self, rng: Random) -> np.ndarray:
        return _LEVELS + round(rng.uniform(*self.value))


@options
class Multiply(_LevelChange):
    """Make the image lighter or darker, by multiplying every level.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        mul: the factor.
    """

    mul: Range[float] = (0.8, 1.2)

    def _pick_levels(self, rng: Random) -> np.ndarray:
        return _LEVELS * rng.uniform(*self.mul)


@options
class LinearContrast(_LevelChange):
    """Change the contrast, by moving each level toward middle gray or away from it.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        alpha: the factor for each level's distance from 127. Below 1, the contrast falls.
    """

    alpha: Range[float] = (0.6, 1.4)

    def _pick_levels(self, rng: Random) -> np.ndarray:
        return _MIDDLE_LEVEL + (_LEVELS - _MIDDLE_LEVEL) * rng.uniform(*self.alpha)


@options
class ContrastNormalization(LinearContrast):
    """Change the contrast. This is the older name of `LinearContrast`, and has another default.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        alpha: the factor for each level's distance from 127. Below 1, the contrast falls.
    """

    alpha: Range[float] = (1, 1)


@options
class GammaContrast(_LevelChange):
    """Raise each level, as a fraction of 255, to a power.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        gamma: the power. Above 1, the image becomes darker.
    """

    gamma: Range[PositiveFloat] = (0.7, 1.7)

    def _pick_levels(self, rng: Random) -> np.ndarray:
        return 255 * (_LEVELS / 255) ** rng.uniform(*self.gamma)


@options
class Invert(_LevelChange):
    """Replace each level by 255 minus that level.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        per_channel: the probability that `p` is applied to each channel separately. `true` means 1.
    """

    def apply_by_chance(self, sample: Sample, rng: Random) -> None:
        # With `per_channel`, each channel has its own chance. So `p` is used in `_pick_levels`, and not here.
        self.apply(sample, rng)

    def _pick_levels(self, rng: Random) -> np.ndarray:
        return 255 - _LEVELS if rng.random() < self.p else _LEVELS


@options
class Grayscale(PixelAugmenter):
    """Mix the image with its gray version.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        alpha: the share of gray. With 1, no color is left.
        from_colorspace: the order of the image's channels, `RGB` or `BGR`. The default is imgaug's, although most
            configs decode to BGR.
    """

    alpha: Range[Proportion] = (1, 1)
    from_colorspace: Literal["RGB", "BGR"] = "RGB"

    def apply(self, sample: Sample, rng: Random) -> None:
        weights = _RGB_WEIGHTS if self.from_colorspace == "RGB" else _RGB_WEIGHTS[::-1]
        alpha = rng.uniform(*self.alpha)
        to_gray = np.array([weights] * CHANNELS)
        mixture = alpha * to_gray + (1 - alpha) * np.eye(CHANNELS)
        sample["image"] = self._color_image_of(sample).tinted(partial(cv2.transform, m=mixture))


@options
class AdditiveGaussianNoise(PixelAugmenter):
    """Add noise from a normal distribution to each pixel.

    Reads: image (uint8, HxWx3).
    Writes: image.

    Settings:
        loc: the mean of the noise, in levels.
        scale: the standard deviation of the noise, in levels.
        per_channel: the probability that each channel gets its own noise, so that the noise has color. `true` means 1.
    """

    loc: Range[float] = (0, 0)
    scale: Range[NonNegativeFloat] = (0, 15)
    per_channel: Proportion = 0

    def apply(self, sample: Sample, rng: Random) -> None:
        image = self._color_image_of(sample)
        channels = CHANNELS if rng.random() < self.per_channel else 1
        generator = np.random.default_rng(rng.getrandbits(64))
        noise = generator.standard_normal((image.height, image.width, channels), np.float32)
        noise *= rng.uniform(*self.scale)
        noise += rng.uniform(*self.loc)
        if channels == 1:
            noise = cv2.merge([noise] * CHANNELS)  # type: ignore[assignment]
        sample["image"] = cv2.add(image.compute(), noise, dtype=cv2.CV_8U)
