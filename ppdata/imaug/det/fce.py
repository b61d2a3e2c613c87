"""What FCENet (Zhu et al., 2021) learns from."""

from functools import lru_cache
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.det.geometry.quads import TINY, lengths_of, outline_of
from ppdata.imaug.det.geometry.sides import LongSides, Sides
from ppdata.imaug.det.page_moves import ignore_bad_polygons, size_of
from ppdata.pixels.lazy.arrays import LazyArray
from ppdata.pixels.lazy.sparse import Sparse, cover, filled

_CONTOUR_POINTS = 400
# A contour starts at the highest of this many points, which lie nearest above or below its center.
_START_CANDIDATES = 8
_TRIMMED_RATIO = 0.25  # Each end of a center region loses this share of the text's height.

SizeRange = tuple[NonNegativeFloat, NonNegativeFloat]


class _Text(NamedTuple):
    """All of this is measured in the image's pixels."""

    outline: np.ndarray
    sides: LongSides
    coefficients: np.ndarray  # complex, for the frequencies from -k to k


class _LevelMaps(LazyArray):
    """Some masks, followed by the channels of a sparse map."""

    __slots__ = ("_coefficients", "_masks")
    dtype = np.dtype(np.float32)

    def __init__(self, masks: list[np.ndarray], coefficients: Sparse) -> None:
        channels, height, width = coefficients.shape
        self.shape = (len(masks) + channels, height, width)
        self._masks = masks
        self._coefficients = coefficients

    def write(self, out: np.ndarray) -> None:
        for channel, mask in enumerate(self._masks):
            out[channel] = mask
        self._coefficients.write(out[len(self._masks) :])


@register_operator.add_built_in
@options
class FCENetTargets(Operator):
    """Draw FCENet's targets, which describe the contour of each text by its Fourier coefficients.

    There are three levels. Small texts are drawn on the first, which has the most pixels, and large texts on the last.
    With the degree k, a level has 4k + 5 channels:

    - 1 on the texts,
    - 1 on the regions along their centers,
    - 0 on ignored polygons,
    - 2k + 1 real parts and 2k + 1 imaginary parts. Those of frequency 0 lead from the pixel to the text's center.

    Reads: image (only its size), polys, ignore_tags.
    Writes: p3_maps, p4_maps and p5_maps (float32, channels x height x width); ignore_tags (also marks polygons that
        have no area or that cross themselves).

    Settings:
        fourier_degree: the highest frequency k. It must be the same as in the model's head.
        resample_step: the length of one piece of a center region, in the level's pixels.
        center_region_shrink_ratio: the height of a center region, as a share of the text's height.
        level_size_divisors: how many times smaller than the image each level is.
        level_proportion_range: for each level, the sizes of its texts. A text's size is the long side of its upright
            box, divided by the image's height. As in PaddleOCR, a text that is in no range counts as background.
        orientation_thr: a polygon of four points holds a vertical text if it is more than this many times higher than
            wide.
    """

    needs = (DECODED, "polys", "ignore_tags")
    makes = ("p3_maps", "p4_maps", "p5_maps")

    fourier_degree: Annotated[int, Field(ge=1, le=100)] = 5
    resample_step: PositiveFloat = 4
    center_region_shrink_ratio: Proportion = 0.3
    level_size_divisors: tuple[PositiveInt, PositiveInt, PositiveInt] = (8, 16, 32)
    level_proportion_range: tuple[SizeRange, SizeRange, SizeRange] = ((0, 0.25), (0.2, 0.65), (0.55, 1.0))
    orientation_thr: PositiveFloat = 2

    def apply(self, sample: Sample, context: Context) -> Sample:
        ignore_bad_polygons(sample, context)
        width, height = size_of(sample)
        polygons, is_ignored = sample["polys"], sample["ignore_tags"]
        sizes = (np.ptp(polygons.astype(np.int32), axis=1).max(axis=1) + 1) / (height + TINY)
        is_on_level = [(sizes > low) & (sizes < high) for low, high in self.level_proportion_range]
        is_drawn = np.any(is_on_level, axis=0) & ~is_ignored
        texts = {index: self._describe(polygons[index]) for index in np.flatnonzero(is_drawn).tolist()}
        levels = []
        for is_here, divisor in zip(is_on_level, self.level_size_divisors, strict=True):
            size = (max(1, height // divisor), max(1, width // divisor))
            texts_here = [text for index, text in texts.items() if is_here[index]]
            levels.append(self._draw_level(size, divisor, texts_here, polygons[is_here & is_ignored]))
        sample["p3_maps"], sample["p4_maps"], sample["p5_maps"] = levels
        return sample

    def _describe(self, polygon: np.ndarray) -> _Text:
        outline = outline_of(polygon)
        sides = LongSides(outline, self.orientation_thr)
        return _Text(outline, sides, _fourier_coefficients(outline, self.fourier_degree))

    def _draw_level(self, size: tuple[int, int], divisor: int, texts: list[_Text], ignored: np.ndarray) -> _LevelMaps:
        degree = self.fourier_degree
        covered = cover(size, [(text.outline / divisor).astype(np.int32) for text in texts])
        center_mask = np.zeros(size, np.uint8)
        for text in texts:
            quads = self._center_region(text.sides, self.resample_step * divisor).quads() / divisor
            cv2.fillPoly(center_mask, list(quads.astype(np.int32)), (1,))
        counted_mask = 1 - filled(size, (ignored / divisor).astype(np.int32))

        coefficients = np.array([text.coefficients for text in texts]).reshape(-1, 2 * degree + 1) / divisor
        values = np.hstack([coefficients.real, coefficients.imag]).astype(np.float32)[covered.owners]
        # These two channels are those of frequency 0.
        values[:, degree] -= covered.points[:, 0]
        values[:, 3 * degree + 1] -= covered.points[:, 1]
        text_mask = covered.as_plane(1, np.uint8).compute()
        return _LevelMaps([text_mask, center_mask, counted_mask], covered.as_map(values))

    def _center_region(self, long_sides: LongSides, step: float) -> Sides:
        sides = long_sides.divided(max(1, int(long_sides.length / step)))
        heights = lengths_of(sides.top - sides.bottom)
        first_count = int(heights[0] * _TRIMMED_RATIO // step)
        last_count = int(heights[-1] * _TRIMMED_RATIO // step)
        return sides.without_ends(first_count, last_count).narrowed(self.center_region_shrink_ratio)


def _fourier_coefficients(outline: np.ndarray, degree: int) -> np.ndarray:
    """A point (x, y) is the complex number x + iy. The contour runs clockwise, from the middle of its upper side."""
    contour = _evenly_spaced(outline[:, 0].astype(np.float64) + 1j * outline[:, 1])
    distances_from_the_middle = np.abs(contour.real - contour.real.sum() / len(contour))
    candidates = distances_from_the_middle.argsort()[:_START_CANDIDATES]
    start = candidates[contour.imag[candidates].argmin()]
    coefficients = _waves(len(contour), degree) @ np.concatenate([contour[start:], contour[:start]])
    # Frequency 1 is a clockwise circle, and frequency -1 a counterclockwise one. The larger gives the direction.
    is_clockwise = abs(coefficients[degree + 1]) > abs(coefficients[degree - 1])
    return coefficients if is_clockwise else coefficients[::-1]


@lru_cache(maxsize=32)
def _waves(length: int, degree: int) -> np.ndarray:
    """The rows of the Fourier transform for the frequencies from -degree to degree. An FFT would compute all rows."""
    turns = np.outer(np.arange(-degree, degree + 1), np.arange(length)) / length
    return np.exp(-2j * np.pi * turns) / length


def _evenly_spaced(corners: np.ndarray) -> np.ndarray:
    """Each edge gets its share of the contour's points, rounded down."""
    edges = np.concatenate([corners[1:], corners[:1]]) - corners
    lengths = np.abs(edges)
    # With very many short edges, the usual number of points would leave each of them without one.
    point_count = max(_CONTOUR_POINTS, 2 * len(corners))
    counts = (lengths / (lengths.sum() + TINY) * point_count).astype(np.intp)
    steps = edges / np.maximum(counts, 1)
    first_points = counts.cumsum() - counts
    steps_taken = np.arange(counts.sum()) - first_points.repeat(counts)
    return corners.repeat(counts) + steps.repeat(counts) * steps_taken
