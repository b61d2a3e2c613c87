"""A random perspective for pages."""

import math
from random import Random

import numpy as np
from pydantic import NonNegativeFloat

from ppdata.base.context import Context
from ppdata.base.options import OneOrMore, Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.pages import PAGE_KEYS, as_polygons, keep_polygons
from ppdata.imaug.det.warping import drop_polygons_outside, warp
from ppdata.pixels.kernels.polygons import areas_and_perimeters
from ppdata.pixels.lazy.warped import rotation, shift

_CHANNELS = 3
_REFERENCE_SIDE = 640  # `perspective` is given for a page whose longer side has this many pixels.
_MAX_PERSPECTIVE = 0.0015
_MAX_SHEAR = 45


@register_operator.add_built_in
@options
class RandomPerspective(Operator):
    """Tilt, rotate, scale and shear a page about its center, at random.

    A polygon is dropped if its center leaves the image, or if it shrinks too much.

    Reads: image (HxWxC), polys, texts, ignore_tags.
    Writes: image, polys, texts, ignore_tags.

    Settings:
        prob: the probability that a page is changed.
        degrees: the largest rotation in either direction, in degrees.
        scale: the largest change of size. With 0.2, the factor is from 0.8 to 1.2. It must be below 1.
        shear: the largest shear along each axis, in degrees. It must be below 45.
        perspective: the largest tilt along each axis, at most 0.0015. With 0.0002, the middle of a page's short edge
            comes up to about 6% nearer or goes that much farther away, whatever the page's size.
        fit_output: whether the size changes so that the whole page stays visible.
        fill_value: the color of new pixels. It is one level, or a level for each channel.
        min_area_ratio: a polygon is kept only if it still has more than this share of its area.
    """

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
        reason = "which can turn a page inside out"
        if self.perspective > _MAX_PERSPECTIVE:
            raise ValueError(f"perspective is {self.perspective}, {reason}. Set it to {_MAX_PERSPECTIVE} or less.")
        if self.scale >= 1:
            raise ValueError(f"scale is {self.scale}, {reason}. Set it below 1.")
        if self.shear >= _MAX_SHEAR:
            raise ValueError(f"shear is {self.shear}, {reason}. Set it below {_MAX_SHEAR}.")
        repeated_levels = tuple(self.fill_value) * _CHANNELS
        self._fill = repeated_levels[:_CHANNELS]

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob:
            return sample
        image = warped_of(sample)
        matrix = self._pick_matrix(image.width, image.height, context.rng)
        old_areas, _ = areas_and_perimeters(as_polygons(sample["polys"]))
        warp(sample, matrix, "fit" if self.fit_output else None, self._fill)
        new_areas, _ = areas_and_perimeters(sample["polys"])
        keep_polygons(sample, new_areas > old_areas * self.min_area_ratio)
        drop_polygons_outside(sample)
        return sample

    def _pick_matrix(self, width: int, height: int, rng: Random) -> np.ndarray:
        max_tilt = self.perspective * _REFERENCE_SIDE / max(width, height)
        tilt = np.eye(3)
        tilt[2, 0] = rng.uniform(-max_tilt, max_tilt)
        tilt[2, 1] = rng.uniform(-max_tilt, max_tilt)
        shear = np.eye(3)
        shear[0, 1] = math.tan(math.radians(rng.uniform(-self.shear, self.shear)))
        shear[1, 0] = math.tan(math.radians(rng.uniform(-self.shear, self.shear)))
        angle = rng.uniform(-self.degrees, self.degrees)
        factor = 1 + rng.uniform(-self.scale, self.scale)
        center_x, center_y = width / 2, height / 2
        return shift(center_x, center_y) @ shear @ rotation(angle, factor) @ tilt @ shift(-center_x, -center_y)
