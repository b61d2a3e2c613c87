"""RandAugment (Cubuk et al., 2020), with the strengths that PaddleOCR uses.

PaddleOCR makes these changes with Pillow. OpenCV gives nearly the same pixels in a third of the time.
"""

from collections.abc import Callable
from math import ceil
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.imaug.common.color import ROUND_DOWN, scale_and_add

_Color = tuple[int, int, int]
# A change gets an image, a strength, and the color for new areas. The strength may be negative.
_Change = Callable[[np.ndarray, float, _Color], np.ndarray]

_GRAY = (128, 128, 128)
_FULL_MAGNITUDE = 10  # This magnitude gives a strength of 1 or -1.

# What each change does at a strength of 1.
_SHEAR = 0.3
_SHIFT = 150 / 331  # as a share of the image's width or height
_ENHANCEMENT = 0.9
_DEGREES = 30
_POSTERIZE_BITS = 4
_SOLARIZE_THRESHOLD = 256

_LEVELS = np.arange(256)
_SMOOTHING_KERNEL = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13


def _move(image: np.ndarray, to_source: list[list[float]], interpolation: int, fill: _Color) -> np.ndarray:
    """The 2x3 matrix leads from a new pixel to its place in the old image."""
    height, width, _ = image.shape
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, np.array(to_source, np.float64), (width, height), flags=flags, borderValue=fill)


def _shear_x(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    shear = _SHEAR * strength
    # The image's corner stays in its place. It lies half a pixel before the center of the first pixel.
    return _move(image, [[1, shear, shear / 2], [0, 1, 0]], cv2.INTER_CUBIC, fill)


def _shear_y(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    shear = _SHEAR * strength
    return _move(image, [[1, 0, 0], [shear, 1, shear / 2]], cv2.INTER_CUBIC, fill)


def _shift_x(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    distance = _SHIFT * strength * image.shape[1]
    return _move(image, [[1, 0, distance], [0, 1, 0]], cv2.INTER_NEAREST, fill)


def _shift_y(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    distance = _SHIFT * strength * image.shape[0]
    return _move(image, [[1, 0, 0], [0, 1, distance]], cv2.INTER_NEAREST, fill)


def _move_away_from(plain: np.ndarray, image: np.ndarray, strength: float) -> np.ndarray:
    """Make the image differ more from a plainer version of itself, or less if the strength is negative."""
    change = _ENHANCEMENT * strength
    return cv2.addWeighted(image, 1 + change, plain, -change, ROUND_DOWN)


def _change_saturation(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)  # As in PaddleOCR, the channels count as RGB here.
    return _move_away_from(cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB), image, strength)


def _change_contrast(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    mean_level = round(cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0])
    change = _ENHANCEMENT * strength
    return scale_and_add(image, 1 + change, -change * mean_level)


def _change_sharpness(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    smooth = image.copy()  # The outermost pixels stay as they are.
    smooth[1:-1, 1:-1] = cv2.filter2D(image, -1, _SMOOTHING_KERNEL)[1:-1, 1:-1]
    return _move_away_from(smooth, image, strength)


def _change_brightness(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    return scale_and_add(image, 1 + _ENHANCEMENT * strength, 0)


def _rotate(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    """As in PaddleOCR, the rotation is always counterclockwise, and the new corners are always gray."""
    height, width, _ = image.shape
    center = ((width - 1) / 2, (height - 1) / 2)
    turn_back = cv2.getRotationMatrix2D(center, -_DEGREES * abs(strength), 1)
    return _move(image, turn_back.tolist(), cv2.INTER_NEAREST, _GRAY)


def _posterize(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    """Keep only the highest bits of each value."""
    lost_bits = 8 - int(_POSTERIZE_BITS * abs(strength))
    return image & np.uint8(255 >> lost_bits << lost_bits)


def _solarize(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    """Invert the values that reach a threshold."""
    threshold = ceil(_SOLARIZE_THRESHOLD * abs(strength))
    new_levels = np.where(threshold <= _LEVELS, 255 - _LEVELS, _LEVELS)
    return cv2.LUT(image, new_levels.astype(np.uint8))


def _maximize_contrast(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    return cv2.merge([_stretch_levels(channel) for channel in cv2.split(image)])


def _stretch_levels(channel: np.ndarray) -> np.ndarray:
    darkest, lightest, _, _ = cv2.minMaxLoc(channel)
    if darkest == lightest:
        return channel
    gain = 255 / (lightest - darkest)
    return scale_and_add(channel, gain, -darkest * gain)


def _equalize(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    return cv2.merge([_spread_levels(channel) for channel in cv2.split(image)])


def _spread_levels(channel: np.ndarray) -> np.ndarray:
    """Give each level an equal share of the pixels. `cv2.equalizeHist` differs by several levels on a small image."""
    counts = np.bincount(channel.ravel(), minlength=256)
    pixels_per_level = (channel.size - counts[channel.max()]) // 255
    if pixels_per_level == 0:
        return channel
    darker_pixels = counts.cumsum() - counts
    new_levels = (darker_pixels + pixels_per_level // 2) // pixels_per_level
    return cv2.LUT(channel, np.minimum(new_levels, 255).astype(np.uint8))


def _invert(image: np.ndarray, strength: float, fill: _Color) -> np.ndarray:
    return ~image


# A random number picks from this list, so another order would change the batches of every seed.
_CHANGES: list[_Change] = [
    _shear_x,
    _shear_y,
    _shift_x,
    _shift_y,
    _change_saturation,
    _change_contrast,
    _change_sharpness,
    _change_brightness,
    _rotate,
    _posterize,
    _solarize,
    _maximize_contrast,
    _equalize,
    _invert,
]


@register_operator.add_built_in
@options
class RandAugment(Operator):
    """Apply a few changes that are picked at random from a list of 14.

    The list is that of RandAugment (Cubuk et al., 2020): a shear and a shift along each axis, saturation, contrast,
    sharpness, brightness, rotation, posterize, solarize, autocontrast, equalize and invert.
    The same change can be picked twice. The image keeps its size.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        prob: the probability that an image is changed at all.
        num_layers: how many changes are applied to such an image.
        magnitude: the strength of the changes, from 0 to 20. At 10, a rotation has 30 degrees, and a shift is 45% of
            the side. As in PaddleOCR, posterize and solarize get weaker as the magnitude grows.
        fillcolor: the color of the areas that a shear or a shift leaves empty, as three values from 0 to 255.
    """

    needs = (DECODED,)
    only_augments = True

    prob: Proportion = 0.5
    num_layers: NonNegativeInt = 2
    magnitude: Annotated[float, Field(ge=0, le=20)] = 5
    fillcolor: _Color = _GRAY

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() >= self.prob:
            return sample
        image = color_image_of(sample, self)
        for change in rng.choices(_CHANGES, k=self.num_layers):
            sign = rng.choice((-1, 1))
            strength = sign * self.magnitude / _FULL_MAGNITUDE
            image = change(image, strength, self.fillcolor)
        sample["image"] = image
        return sample
