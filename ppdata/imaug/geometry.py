"""Flips, rotations, resizes and perspective. Each moves the polygons at once, and leaves the pixels for later."""

import math
from collections.abc import Mapping
from random import Random
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, NonNegativeFloat, PositiveFloat, PositiveInt

from ppdata.context import Context, Sample
from ppdata.errors import suggest
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.pages import PAGE_KEYS, as_polygons, keep_polygons, move_polygons
from ppdata.imaug.warped import BLACK, Colour, rotation, scaling, shift, warped_of
from ppdata.kernels.polygons import areas_and_perimeters, box_corners, moved
from ppdata.options import OneOrMore, Proportion, options, parse
from ppdata.registry import register_operator

_Range = Annotated[
    tuple[float, float], BeforeValidator(lambda value: (value, value) if isinstance(value, int | float) else value)
]


def _warp(data: Sample, matrix: np.ndarray, fit_output: bool, fill: Colour) -> None:
    image = warped_of(data)
    width, height = image.width, image.height
    if fit_output:
        corners = moved(box_corners(0, 0, width, height), matrix)
        low = np.floor(corners.min(axis=0))
        width, height = (np.ceil(corners.max(axis=0)) - low).astype(int).tolist()
        matrix = shift(*-low) @ matrix
    data["image"] = image.mapped(matrix, width, height, fill)
    move_polygons(data, matrix)


@options
class Fliplr:
    p: Proportion = 1

    def apply(self, data: Sample, rng: Random) -> None:
        image = warped_of(data)
        matrix = self._mirror(image.width, image.height)
        data["image"] = image.mapped(matrix, image.width, image.height)
        move_polygons(data, matrix)

    def _mirror(self, width: int, height: int) -> np.ndarray:
        return shift(width - 1, 0) @ scaling(-1, 1)


@options
class Flipud(Fliplr):
    def _mirror(self, width: int, height: int) -> np.ndarray:
        return shift(0, height - 1) @ scaling(1, -1)


@options
class Affine:
    p: Proportion = 1
    rotate: _Range = (0, 0)
    fit_output: bool = False

    def apply(self, data: Sample, rng: Random) -> None:
        image = warped_of(data)
        x, y = (image.width - 1) / 2, (image.height - 1) / 2
        _warp(data, shift(x, y) @ rotation(rng.uniform(*self.rotate)) @ shift(-x, -y), self.fit_output, BLACK)


@options
class Resize:
    p: Literal[1] = 1  # PaddleOCR always resizes
    size: tuple[PositiveFloat, PositiveFloat] = (1, 1)

    def apply(self, data: Sample, rng: Random) -> None:
        image, factor = warped_of(data), rng.uniform(*self.size)
        width, height = max(1, int(image.width * factor)), max(1, int(image.height * factor))
        data["image"] = image.resized(width, height)
        move_polygons(data, scaling(width / image.width, height / image.height))


_AUGMENTERS = {kind.__name__: kind for kind in (Fliplr, Flipud, Affine, Resize)}


@register_operator.add_builtin
@options
class IaaAugment(Operator):
    """A list of {type, args}: Fliplr and Flipud (p), Affine (p, rotate, fit_output) and Resize (size, as factors)."""

    needs = (DECODED,)
    only_augments = True

    augmenter_args: list[Any] | None = None

    def __post_init__(self) -> None:
        self._steps: list[Any] = [Fliplr(p=0.5), Affine(rotate=(-10, 10)), Resize(size=(0.5, 3))]
        if self.augmenter_args is not None:
            self._steps = [_augmenter(entry, f"augmenter_args.{at}") for at, entry in enumerate(self.augmenter_args)]

    def apply(self, data: Sample, context: Context) -> Sample:
        for step in self._steps:
            if context.rng.random() < step.p:
                step.apply(data, context.rng)
        return data


def _augmenter(entry: object, where: str) -> Any:
    if isinstance(entry, list | tuple):
        entry = dict(zip(("type", "args"), entry, strict=False))
    if not isinstance(entry, Mapping) or not entry.keys() <= {"type", "args"}:
        raise ValueError(f"{where}: expected `type` and `args`, but found {entry!r}.")
    if (name := str(entry.get("type"))) not in _AUGMENTERS:
        raise ValueError(f"{where}.type: unknown augmenter {name!r}. {suggest(name, _AUGMENTERS)}")
    return parse(_AUGMENTERS[name], entry.get("args"), f"{where}.args")


@register_operator.add_builtin
@options
class RandomPerspective(Operator):
    """Tilt, rotate, scale and shear about the centre. Polygons that leave the picture or shrink too far are dropped."""

    needs = (DECODED, *PAGE_KEYS)
    only_augments = True

    prob: Proportion = 0.3
    degrees: NonNegativeFloat = 0
    scale: NonNegativeFloat = 0.2
    shear: NonNegativeFloat = 5
    perspective: NonNegativeFloat = 0.0002
    fit_output: bool = True
    fill_value: OneOrMore[float] | tuple[float, ...] = (123.675, 116.28, 103.53)
    min_area_ratio: NonNegativeFloat = 0.1

    def __post_init__(self) -> None:
        if self.perspective > 0.0015 or self.scale >= 1 or self.shear >= 45:
            raise ValueError("perspective above 0.0015, scale from 1 or shear from 45 can turn a page inside out.")

    def apply(self, data: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob:
            return data

        def draw(limit: float) -> float:
            return context.rng.uniform(-limit, limit)

        image = warped_of(data)
        tilt, shear = np.eye(3), np.eye(3)
        tilt[2, :2] = [draw(self.perspective * 640 / max(image.width, image.height)) for _ in range(2)]
        shear[0, 1], shear[1, 0] = (math.tan(math.radians(draw(self.shear))) for _ in range(2))
        x, y = image.width / 2, image.height / 2
        matrix = shift(x, y) @ shear @ rotation(draw(self.degrees), 1 + draw(self.scale)) @ tilt @ shift(-x, -y)
        areas, _ = areas_and_perimeters(as_polygons(data["polys"]))
        _warp(data, matrix, self.fit_output, (tuple(self.fill_value) * 3)[:3])
        centres = data["polys"].mean(axis=1)
        is_inside = ((centres > 0) & (centres < data["image"].shape[1::-1])).all(axis=1)
        keep_polygons(data, is_inside & (areas_and_perimeters(data["polys"])[0] > areas * self.min_area_ratio))
        return data


@register_operator.add_builtin
@options
class DetResizeForTest(Operator):
    """Resize by the first given of `image_shape`, `limit_side_len` and `resize_long`; else the short side up to 736.

    Polygons stay as they are. `shape` is the old height and width, and the two ratios.
    """

    needs = (DECODED,)
    makes = ("shape",)

    image_shape: tuple[PositiveInt, PositiveInt] | None = None
    keep_ratio: bool = False
    limit_side_len: PositiveFloat | None = None
    limit_type: Literal["min", "max", "resize_long"] = "min"
    resize_long: PositiveFloat | None = None
    max_side_limit: PositiveInt = 4000

    def apply(self, data: Sample, context: Context) -> Sample:
        image = warped_of(data)
        old_size = image.height, image.width
        height, width = self.output_size(*old_size)
        if (padded := _at_least_32(*old_size)) != old_size:
            image = warped_of({"image": image.padded(0, 0, padded[1], padded[0]).compute()})
        data["image"] = image.resized(width, height)
        data["shape"] = np.array([*old_size, height / image.height, width / image.width])
        return data

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        height, width = _at_least_32(height, width)
        if self.image_shape:
            new_height, new_width = self.image_shape
            return new_height, math.ceil(width * new_height / height / 32) * 32 if self.keep_ratio else new_width
        longest = max(height, width)
        if self.resize_long and not self.limit_side_len:
            height, width = (max(1, int(side * (self.resize_long / longest))) for side in (height, width))
            return math.ceil(height / 128) * 128, math.ceil(width / 128) * 128
        limit, kind = (self.limit_side_len, self.limit_type) if self.limit_side_len else (736, "min")
        ratio = {"min": max(1, limit / min(height, width)), "max": min(1, limit / longest)}.get(kind, limit / longest)
        height, width = int(height * ratio), int(width * ratio)
        if max(height, width) > self.max_side_limit:
            ratio = self.max_side_limit / max(height, width)
            height, width = int(height * ratio), int(width * ratio)
        return max(32, round(height / 32) * 32), max(32, round(width / 32) * 32)


def _at_least_32(height: int, width: int) -> tuple[int, int]:
    """Only a tiny image is padded."""
    return (max(32, height), max(32, width)) if height + width < 64 else (height, width)
