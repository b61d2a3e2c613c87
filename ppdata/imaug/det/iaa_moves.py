"""The augmenters of `IaaAugment` that move the image, and its polygons with it."""

import math
from collections.abc import Mapping
from random import Random
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat

from ppdata.base.options import options
from ppdata.base.samples import Sample
from ppdata.imaug.base import warped_of
from ppdata.imaug.det.iaa_base import Augmenter, Range, pick_integer
from ppdata.imaug.det.pages import move_polygons
from ppdata.imaug.det.warping import warp
from ppdata.pixels.lazy.warped import rotation, scaling, shift

_ShearAngle = Annotated[float, Field(ge=-80, le=80)]  # Near 90 degrees, the image becomes endlessly long.


@options
class Fliplr(Augmenter):
    """Swap left and right.

    Reads: image, and polys if the sample has them.
    Writes: image, polys.
    """

    def apply(self, sample: Sample, rng: Random) -> None:
        image = warped_of(sample)
        matrix = self._mirror(image.width, image.height)
        sample["image"] = image.mapped(matrix, image.width, image.height)
        move_polygons(sample, matrix)

    def _mirror(self, width: int, height: int) -> np.ndarray:
        return shift(width - 1, 0) @ scaling(-1, 1)


@options
class Flipud(Fliplr):
    """Swap top and bottom.

    Reads: image, and polys if the sample has them.
    Writes: image, polys.
    """

    def _mirror(self, width: int, height: int) -> np.ndarray:
        return shift(0, height - 1) @ scaling(1, -1)


# This class does not use `@options`, because pydantic 2.10 cannot use such a class as a field of another.
class _Axes(BaseModel):
    """A range for x and a range for y. Without `y`, one value is drawn from `x` and is used for both axes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    x: Range[float] = (0, 0)
    y: Range[float] | None = None

    def draw(self, rng: Random) -> tuple[float, float]:
        x = rng.uniform(*self.x)
        y = x if self.y is None else rng.uniform(*self.y)
        return x, y

    def pick_integers(self, rng: Random) -> tuple[int, int]:
        x = pick_integer(_rounded(self.x), rng)
        y = x if self.y is None else pick_integer(_rounded(self.y), rng)
        return x, y


def _rounded(ends: tuple[float, float]) -> tuple[int, int]:
    return round(ends[0]), round(ends[1])


class _ScaleAxes(_Axes):
    x: Range[PositiveFloat] = (1, 1)
    y: Range[PositiveFloat] | None = None


class _ShearAxes(_Axes):
    x: Range[_ShearAngle] = (0, 0)
    y: Range[_ShearAngle] | None = None


def _by_axis(value: object, neutral: float) -> object:
    """An axis that is left out of {x, y} gets the `neutral` value, which changes nothing."""
    if isinstance(value, Mapping):
        return {"x": neutral, "y": neutral, **value}
    return {"x": value}


def _read_scale(value: object) -> object:
    return _by_axis(value, neutral=1)


def _read_translation(value: object) -> object:
    return _by_axis(value, neutral=0)


def _read_shear(value: object) -> object:
    if isinstance(value, int | float):
        value = {"x": value}  # In imgaug, one number shears only along x, but a range shears along both axes.
    return _by_axis(value, neutral=0)


@options
class Affine(Augmenter):
    """Scale, shear and rotate the image about its center, and then move it.

    `scale`, `shear` and the two translations also take `{x: ..., y: ...}`, with a number or a range for each axis.
    Without that, one value is drawn and is used for both axes.

    Reads: image, and polys if the sample has them.
    Writes: image, polys.

    Settings:
        rotate: the angle in degrees, counterclockwise, as in PaddleOCR since 2.10.
        scale: the factor for the size. 1 changes nothing.
        shear: the angle in degrees, from -80 to 80. As in imgaug, a single number shears only along x.
        translate_percent: how far to move right and down, as a share of the width and the height. 0.1 is a tenth.
        translate_px: how far to move right and down, in whole pixels. Set only one of the two translations.
        cval: the gray level of new pixels, from 0 to 255.
        fit_output: whether the size changes so that the whole image stays visible.
    """

    rotate: Range[float] = (0, 0)
    scale: Annotated[_ScaleAxes, BeforeValidator(_read_scale)] | None = None
    shear: Annotated[_ShearAxes, BeforeValidator(_read_shear)] | None = None
    translate_percent: Annotated[_Axes, BeforeValidator(_read_translation)] | None = None
    translate_px: Annotated[_Axes, BeforeValidator(_read_translation)] | None = None
    cval: Annotated[int, Field(ge=0, le=255)] = 0
    fit_output: bool = False

    def __post_init__(self) -> None:
        if self.translate_percent and self.translate_px:
            raise ValueError("translate_percent and translate_px do the same thing. Keep one of them.")

    def apply(self, sample: Sample, rng: Random) -> None:
        image = warped_of(sample)
        center_x, center_y = (image.width - 1) / 2, (image.height - 1) / 2
        move_x, move_y = self._pick_translation(image.width, image.height, rng)
        center_to_origin = shift(-center_x, -center_y)
        origin_to_new_center = shift(center_x + move_x, center_y + move_y)
        matrix = origin_to_new_center @ self._pick_matrix(rng) @ center_to_origin
        warp(sample, matrix, "fit" if self.fit_output else None, self.cval)

    def _pick_translation(self, width: int, height: int, rng: Random) -> tuple[float, float]:
        if self.translate_percent:
            x, y = self.translate_percent.draw(rng)
            return x * width, y * height
        if self.translate_px:
            return self.translate_px.pick_integers(rng)
        return 0, 0

    def _pick_matrix(self, rng: Random) -> np.ndarray:
        turn = rotation(rng.uniform(*self.rotate))
        if self.scale is None and self.shear is None:
            return turn
        scale_x, scale_y = self.scale.draw(rng) if self.scale else (1, 1)
        degrees_x, degrees_y = self.shear.draw(rng) if self.shear else (0, 0)
        # The signs and the order are imgaug's.
        shear_x = np.eye(3)
        shear_x[0, 1] = -math.tan(math.radians(degrees_x))
        shear_y = np.eye(3)
        shear_y[1, 0] = math.tan(math.radians(degrees_y))
        return turn @ shear_x @ scaling(scale_x, scale_y) @ shear_y


@options
class Resize(Augmenter):
    """Multiply the width and the height by one random factor.

    Reads: image, and polys if the sample has them.
    Writes: image, polys.

    Settings:
        p: it must be 1, because PaddleOCR always resizes.
        size: the smallest and the largest factor. It must be a list of two numbers.
    """

    p: Literal[1] = 1
    size: tuple[PositiveFloat, PositiveFloat] = (1, 1)

    def apply(self, sample: Sample, rng: Random) -> None:
        image = warped_of(sample)
        factor = rng.uniform(*self.size)
        _resize(sample, max(1, int(image.width * factor)), max(1, int(image.height * factor)))


@options
class Rot90(Augmenter):
    """Rotate the image by quarter turns.

    Reads: image, and polys if the sample has them.
    Writes: image, polys.

    Settings:
        k: the number of quarter turns, clockwise.
        keep_size: whether the result is stretched to the old width and height.
    """

    k: Range[int] = (1, 1)
    keep_size: bool = True

    def apply(self, sample: Sample, rng: Random) -> None:
        original = warped_of(sample)
        turn_count = pick_integer(self.k, rng) % 4
        for _ in range(turn_count):
            image = warped_of(sample)
            quarter_turn = np.array([[0, -1, image.height - 1], [1, 0, 0], [0, 0, 1]], np.float64)
            sample["image"] = image.mapped(quarter_turn, image.height, image.width)
            move_polygons(sample, quarter_turn)
        if self.keep_size and sample["image"].shape != original.shape:
            _resize(sample, original.width, original.height)


def _resize(sample: Sample, width: int, height: int) -> None:
    image = warped_of(sample)
    sample["image"] = image.resized(width, height)
    move_polygons(sample, scaling(width / image.width, height / image.height))
