"""Flips, rotations, resizes and perspective. Each moves the polygons at once, and leaves the pixels for later."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import suggest
from ppdata.base.options import OneOrMore, Proportion, options, parse
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det import iaa_moves, iaa_pixels
from ppdata.imaug.det.iaa_base import Augmenter
from ppdata.imaug.det.pages import PAGE_KEYS, as_polygons, keep_polygons
from ppdata.imaug.det.warping import drop_polygons_outside, warp
from ppdata.pixels.kernels.polygons import areas_and_perimeters
from ppdata.pixels.lazy.warped import rotation, shift

_AUGMENTERS: dict[str, type[Augmenter]] = {
    "Fliplr": iaa_moves.Fliplr,
    "Flipud": iaa_moves.Flipud,
    "Affine": iaa_moves.Affine,
    "Resize": iaa_moves.Resize,
    "Rot90": iaa_moves.Rot90,
    "Add": iaa_pixels.Add,
    "Multiply": iaa_pixels.Multiply,
    "LinearContrast": iaa_pixels.LinearContrast,
    "ContrastNormalization": iaa_pixels.ContrastNormalization,
    "GammaContrast": iaa_pixels.GammaContrast,
    "Invert": iaa_pixels.Invert,
    "Grayscale": iaa_pixels.Grayscale,
    "AdditiveGaussianNoise": iaa_pixels.AdditiveGaussianNoise,
    "GaussianBlur": iaa_pixels.GaussianBlur,
    "AverageBlur": iaa_pixels.AverageBlur,
    "MedianBlur": iaa_pixels.MedianBlur,
    "MotionBlur": iaa_pixels.MotionBlur,
}
_DEFAULT_AUGMENTERS = (
    {"type": "Fliplr", "args": {"p": 0.5}},
    {"type": "Affine", "args": {"rotate": (-10, 10)}},
    {"type": "Resize", "args": {"size": (0.5, 3)}},
)


@register_operator.add_built_in
@options
class IaaAugment(Operator):
    """Apply a list of {type, args} in order. The names and settings are imgaug's, and a list of two is a range.

    These move the polygons too: Fliplr, Flipud, Resize (size, as factors), Rot90 (k, keep_size), and
    Affine (rotate, counterclockwise; scale, shear, translate_percent, translate_px, cval, fit_output).
    These change colors: Add (value), Multiply (mul), LinearContrast and ContrastNormalization (alpha),
    GammaContrast (gamma), Invert and AdditiveGaussianNoise (loc, scale), each with per_channel; and
    Grayscale (alpha, from_colorspace).
    These blur: GaussianBlur (sigma), AverageBlur (k), MedianBlur (k) and MotionBlur (k, angle, direction, order).
    All but Resize also take a probability p, which is 1 by default.
    """

    needs = (DECODED,)
    only_augments = True

    augmenter_args: list[Any] | None = None

    def __post_init__(self) -> None:
        entries = _DEFAULT_AUGMENTERS if self.augmenter_args is None else self.augmenter_args
        self._steps = [_augmenter(entry, f"augmenter_args.{at}") for at, entry in enumerate(entries)]

    def apply(self, data: Sample, context: Context) -> Sample:
        for step in self._steps:
            step.apply_by_chance(data, context.rng)
        return data


def _augmenter(entry: object, where: str) -> Augmenter:
    if isinstance(entry, list | tuple):
        entry = dict(zip(("type", "args"), entry, strict=False))
    if not isinstance(entry, Mapping) or not entry.keys() <= {"type", "args"}:
        raise ValueError(f"{where}: expected `type` and `args`, but found {entry!r}.")
    if (name := str(entry.get("type"))) not in _AUGMENTERS:
        raise ValueError(
            f"{where}.type: unknown augmenter {name!r}. {suggest(name, _AUGMENTERS)} "
            "PaddleOCR's other augmenters are found when you run from its checkout."
        )
    return parse(_AUGMENTERS[name], entry.get("args"), f"{where}.args")


@register_operator.add_built_in
@options
class RandomPerspective(Operator):
    """Tilt, rotate, scale and shear about the center. Polygons that leave the picture or shrink too far are dropped."""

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
        warp(data, matrix, "fit" if self.fit_output else None, (tuple(self.fill_value) * 3)[:3])
        keep_polygons(data, areas_and_perimeters(data["polys"])[0] > areas * self.min_area_ratio)
        drop_polygons_outside(data)
        return data


@register_operator.add_built_in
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
