"""RandAugment (Cubuk et al., 2020), with the strengths that PaddleOCR uses."""

from collections.abc import Callable
from math import ceil
from typing import Annotated

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from pydantic import Field, NonNegativeInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of

_Color = tuple[int, int, int]
# A change gets a picture, a strength, and the color for new areas. The strength may be negative.
_Change = Callable[[Image.Image, float, _Color], Image.Image]

_GRAY = (128, 128, 128)
_FULL_MAGNITUDE = 10  # This magnitude gives a strength of 1 or -1.

# What each change does at a strength of 1.
_SHEAR = 0.3
_SHIFT = 150 / 331  # as a share of the picture's width or height
_ENHANCEMENT = 0.9
_DEGREES = 30
_POSTERIZE_BITS = 4
_SOLARIZE_THRESHOLD = 256


def _shear_x(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    matrix = (1, _SHEAR * strength, 0, 0, 1, 0)
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=fill)


def _shear_y(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    matrix = (1, 0, 0, _SHEAR * strength, 1, 0)
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=fill)


def _shift_x(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    matrix = (1, 0, _SHIFT * strength * picture.width, 0, 1, 0)
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, fillcolor=fill)


def _shift_y(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    matrix = (1, 0, 0, 0, 1, _SHIFT * strength * picture.height)
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, fillcolor=fill)


def _change_saturation(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageEnhance.Color(picture).enhance(1 + _ENHANCEMENT * strength)


def _change_contrast(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageEnhance.Contrast(picture).enhance(1 + _ENHANCEMENT * strength)


def _change_sharpness(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageEnhance.Sharpness(picture).enhance(1 + _ENHANCEMENT * strength)


def _change_brightness(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageEnhance.Brightness(picture).enhance(1 + _ENHANCEMENT * strength)


def _rotate(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    """As in PaddleOCR, the rotation is always counterclockwise, and the new corners are always gray."""
    return picture.rotate(_DEGREES * abs(strength), fillcolor=_GRAY)


def _posterize(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    """Keep only the highest bits of each value."""
    return ImageOps.posterize(picture, int(_POSTERIZE_BITS * abs(strength)))


def _solarize(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    """Invert the values that reach a threshold."""
    return ImageOps.solarize(picture, ceil(_SOLARIZE_THRESHOLD * abs(strength)))


def _maximize_contrast(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageOps.autocontrast(picture)


def _equalize(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageOps.equalize(picture)


def _invert(picture: Image.Image, strength: float, fill: _Color) -> Image.Image:
    return ImageOps.invert(picture)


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
        picture = Image.fromarray(color_image_of(sample, self))
        for change in rng.choices(_CHANGES, k=self.num_layers):
            sign = rng.choice((-1, 1))
            strength = sign * self.magnitude / _FULL_MAGNITUDE
            picture = change(picture, strength, self.fillcolor)
        sample["image"] = np.array(picture)
        return sample
