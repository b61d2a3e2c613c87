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
from ppdata.imaug.det.iaa_base import Augmenter, Range, draw_integer
from ppdata.imaug.det.pages import move_polygons
from ppdata.imaug.det.warping import warp
from ppdata.pixels.lazy.warped import rotation, scaling, shift

_ShearAngle = Annotated[float, Field(ge=-80, le=80)]  # Near 90 degrees, the image becomes endlessly long.


@options
class Fliplr(Augmenter):
    """Swap left and right."""

    def apply(self, data: Sample, rng: Random) -> None:
        image = warped_of(data)
        matrix = self._mirror(image.width, image.height)
        data["image"] = image.mapped(matrix, image.width, image.height)
        move_polygons(data, matrix)

    def _mirror(self, width: int, height: int) -> np.ndarray:
        return shift(width - 1, 0) @ scaling(-1, 1)


@options
class Flipud(Fliplr):
    """Swap top and bottom."""

    def _mirror(self, width: int, height: int) -> np.ndarray:
        return shift(0, height - 1) @ scaling(1, -1)


# This is no `@options` class, because pydantic 2.10 cannot use one of those as a field of another.
class _Axes(BaseModel):
    """A range for x and a range for y. Without `y`, one value is drawn from `x` and is used for both axes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    x: Range[float] = (0, 0)
    y: Range[float] | None = None

    def draw(self, rng: Random) -> tuple[float, float]:
        x = rng.uniform(*self.x)
        return x, x if self.y is None else rng.uniform(*self.y)

    def draw_integers(self, rng: Random) -> tuple[int, int]:
        x = draw_integer((round(self.x[0]), round(self.x[1])), rng)
        return x, x if self.y is None else draw_integer((round(self.y[0]), round(self.y[1])), rng)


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

    `scale`, `shear` and the two translations also take {x: ..., y: ...}, to draw a value for each axis.
    """

    rotate: Range[float] = (0, 0)  # degrees counterclockwise, as in PaddleOCR since 2.10
    scale: Annotated[_ScaleAxes, BeforeValidator(_read_scale)] | None = None
    shear: Annotated[_ShearAxes, BeforeValidator(_read_shear)] | None = None  # degrees
    translate_percent: Annotated[_Axes, BeforeValidator(_read_translation)] | None = None  # 0.1 is a tenth of a side
    translate_px: Annotated[_Axes, BeforeValidator(_read_translation)] | None = None
    cval: Annotated[int, Field(ge=0, le=255)] = 0  # the gray level of new pixels
    fit_output: bool = False  # whether the size changes so that the whole image stays visible

    def __post_init__(self) -> None:
        if self.translate_percent and self.translate_px:
            raise ValueError("translate_percent and translate_px do the same thing. Keep one of them.")

    def apply(self, data: Sample, rng: Random) -> None:
        image = warped_of(data)
        center_x, center_y = (image.width - 1) / 2, (image.height - 1) / 2
        move_x, move_y = self._draw_translation(image.width, image.height, rng)
        matrix = shift(center_x + move_x, center_y + move_y) @ self._draw_matrix(rng) @ shift(-center_x, -center_y)
        warp(data, matrix, "fit" if self.fit_output else None, self.cval)

    def _draw_translation(self, width: int, height: int, rng: Random) -> tuple[float, float]:
        if self.translate_percent:
            x, y = self.translate_percent.draw(rng)
            return x * width, y * height
        if self.translate_px:
            return self.translate_px.draw_integers(rng)
        return 0, 0

    def _draw_matrix(self, rng: Random) -> np.ndarray:
        turn = rotation(rng.uniform(*self.rotate))
        if not (self.scale or self.shear):
            return turn
        scale_x, scale_y = self.scale.draw(rng) if self.scale else (1, 1)
        degrees_x, degrees_y = self.shear.draw(rng) if self.shear else (0, 0)
        # The signs and the order are imgaug's.
        shear_x, shear_y = np.eye(3), np.eye(3)
        shear_x[0, 1] = -math.tan(math.radians(degrees_x))
        shear_y[1, 0] = math.tan(math.radians(degrees_y))
        return turn @ shear_x @ scaling(scale_x, scale_y) @ shear_y


@options
class Resize(Augmenter):
    """Multiply the width and the height by one factor from the range `size`."""

    p: Literal[1] = 1  # PaddleOCR always resizes
    size: tuple[PositiveFloat, PositiveFloat] = (1, 1)

    def apply(self, data: Sample, rng: Random) -> None:
        image, factor = warped_of(data), rng.uniform(*self.size)
        _resize(data, max(1, int(image.width * factor)), max(1, int(image.height * factor)))


@options
class Rot90(Augmenter):
    """Make `k` quarter turns clockwise. With `keep_size`, stretch the result to the old width and height."""

    k: Range[int] = (1, 1)
    keep_size: bool = True

    def apply(self, data: Sample, rng: Random) -> None:
        original = warped_of(data)
        for _ in range(draw_integer(self.k, rng) % 4):
            image = warped_of(data)
            quarter_turn = np.array([[0, -1, image.height - 1], [1, 0, 0], [0, 0, 1]], np.float64)
            data["image"] = image.mapped(quarter_turn, image.height, image.width)
            move_polygons(data, quarter_turn)
        if self.keep_size and data["image"].shape != original.shape:
            _resize(data, original.width, original.height)


def _resize(data: Sample, width: int, height: int) -> None:
    image = warped_of(data)
    data["image"] = image.resized(width, height)
    move_polygons(data, scaling(width / image.width, height / image.height))
