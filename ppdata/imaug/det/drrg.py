"""What DRRG (Zhang et al., 2020) learns from.

DRRG sees a text as a row of narrow boxes across its center line. Those boxes are called components.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.det.geometry.quads import cross, joined, lengths_of, outline_of, unit_vectors
from ppdata.imaug.det.geometry.sides import LongSides, Sides
from ppdata.imaug.det.page_moves import ignore_bad_polygons, size_of
from ppdata.pixels.kernels.merging import merge_neighbors, suppress_overlaps
from ppdata.pixels.lazy.sparse import Covered, cover, filled

_VERTICAL_SLOPE = 2  # A steeper center line runs from top to bottom. Any other runs from left to right.
_MIN_PIECES = 2
_CLEARANCE_LIMITS = (7, 21)  # The side of a square around a false component that holds no text, in pixels.

# The columns of a table of components.
_X, _Y, _HEIGHT, _WIDTH, _COSINE, _SINE, _LABEL = range(7)
_COLUMN_COUNT = 7


class _Regions(NamedTuple):
    """The regions along the centers of all texts. The last three arrays have an entry for each covered pixel."""

    covered: Covered
    mask: np.ndarray
    to_top: np.ndarray  # the distance to the text's upper border
    to_bottom: np.ndarray
    upward: np.ndarray  # (cosine, sine) of the direction from the lower border to the upper one


@register_operator.add_built_in
@options
class DRRGTargets(Operator):
    """Draw DRRG's maps, and list the components of the texts.

    A component is a narrow box across a text's center line. Each is moved and resized a little, at random.

    Reads: image (only its size), polys, ignore_tags.
    Writes: gt_text_mask, gt_center_region_mask and gt_mask (uint8, HxW; gt_mask is 0 on ignored polygons).
        gt_top_height_map, gt_bot_height_map, gt_sin_map and gt_cos_map (float32, HxW; the distances and the direction
        to the text's borders, in the center regions). gt_comp_attribs (float32, num_max_comps x 8; a row has the number
        of components, and one's x, y, height, width, cosine, sine and text number). ignore_tags (also marks polygons
        that have no area or that cross themselves).

    Settings:
        orientation_thr: a polygon of four points holds a vertical text if it is more than so many times higher than
            wide.
        resample_step: the length of one piece of a center region, in pixels.
        num_min_comps: if a page has fewer components, false ones are added beside the texts. Their text number is 0.
        num_max_comps: the most components of a page.
        min_width: the smallest width of a component, in pixels.
        max_width: the largest width of a component, in pixels.
        center_region_shrink_ratio: the height of a center region, as a share of the text's height.
        comp_shrink_ratio: a factor for the components' heights, while overlapping ones are merged.
        comp_w_h_ratio: a component's width, as a share of its height.
        text_comp_nms_thr: two components are merged if their intersection is more than this share of their union.
        min_rand_half_height: the smallest half of a false component's height, in pixels.
        max_rand_half_height: the limit for half of a false component's height, in pixels.
        jitter_level: how much a component changes at random. With 0.2, its size changes by up to 10%.
    """

    needs = (DECODED, "polys", "ignore_tags")
    makes = (
        "gt_text_mask",
        "gt_center_region_mask",
        "gt_mask",
        "gt_top_height_map",
        "gt_bot_height_map",
        "gt_sin_map",
        "gt_cos_map",
        "gt_comp_attribs",
    )

    orientation_thr: PositiveFloat = 2
    resample_step: PositiveFloat = 8
    num_min_comps: NonNegativeInt = 9
    num_max_comps: PositiveInt = 600
    min_width: PositiveFloat = 8
    max_width: PositiveFloat = 24
    center_region_shrink_ratio: Proportion = 0.3
    comp_shrink_ratio: PositiveFloat = 1
    comp_w_h_ratio: PositiveFloat = 0.3
    text_comp_nms_thr: Proportion = 0.25
    min_rand_half_height: PositiveFloat = 8
    max_rand_half_height: PositiveFloat = 24
    jitter_level: Proportion = 0.2

    def __post_init__(self) -> None:
        if int(self.min_rand_half_height) >= int(self.max_rand_half_height):
            raise ValueError(
                f"min_rand_half_height is {self.min_rand_half_height}, and max_rand_half_height is "
                f"{self.max_rand_half_height}. Make the second one larger by at least 1."
            )

    def apply(self, sample: Sample, context: Context) -> Sample:
        ignore_bad_polygons(sample, context)
        width, height = size_of(sample)
        size = (height, width)
        polygons, is_ignored = sample["polys"], sample["ignore_tags"]
        texts = [self._trimmed_sides(polygon) for polygon in polygons[~is_ignored]]
        regions = self._center_regions(size, texts)
        text_mask = filled(size, polygons[~is_ignored].astype(np.int32))

        generator = np.random.default_rng(context.rng.getrandbits(64))
        components = self._jittered(self._components(texts, regions), generator)
        missing_count = self.num_min_comps - len(components)
        if missing_count > 0:
            components = np.vstack([components, self._false_components(missing_count, text_mask, generator)])
        components = components[: self.num_max_comps]
        table = np.zeros((self.num_max_comps, 1 + _COLUMN_COUNT), np.float32)
        table[: len(components), 0] = len(components)
        table[: len(components), 1:] = components

        sample["gt_text_mask"] = text_mask
        sample["gt_center_region_mask"] = regions.mask
        sample["gt_mask"] = 1 - filled(size, polygons[is_ignored].astype(np.int32))
        sample["gt_top_height_map"] = regions.covered.as_plane(regions.to_top)
        sample["gt_bot_height_map"] = regions.covered.as_plane(regions.to_bottom)
        sample["gt_cos_map"] = regions.covered.as_plane(regions.upward[:, 0])
        sample["gt_sin_map"] = regions.covered.as_plane(regions.upward[:, 1])
        sample["gt_comp_attribs"] = table
        return sample

    def _widths_for(self, heights: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(heights * self.comp_w_h_ratio, self.min_width), self.max_width)

    def _trimmed_sides(self, polygon: np.ndarray) -> Sides:
        long_sides = LongSides(outline_of(polygon), self.orientation_thr)
        sides = long_sides.divided(max(_MIN_PIECES, int(long_sides.length / self.resample_step)))
        center = sides.center
        step_x, step_y = (center[-1] - center[0]).tolist()
        is_vertical = abs(step_y) > _VERTICAL_SLOPE * abs(step_x)
        progress = step_y if is_vertical else step_x
        if progress < 0:
            sides = sides.backwards()
        # PaddleOCR takes the text's two diagonals for its heights here. The released model was trained in that way.
        diagonals = lengths_of(long_sides.top[[0, -1]] - long_sides.bottom[[-1, 0]])
        first_count, last_count = (self._widths_for(diagonals) / 2 // self.resample_step).tolist()
        return sides.without_ends(int(first_count), int(last_count))

    def _center_regions(self, size: tuple[int, int], texts: list[Sides]) -> _Regions:
        narrow_quads = joined([text.narrowed(self.center_region_shrink_ratio).quads() for text in texts])
        covered = cover(size, narrow_quads.astype(np.int32))
        top_left, top_right, bottom_right, bottom_left = joined([text.quads() for text in texts]).swapaxes(0, 1)
        upward = unit_vectors(top_left + top_right - bottom_left - bottom_right)
        return _Regions(
            covered,
            mask=covered.as_plane(1, np.uint8).compute(),
            to_top=_distances_to_lines(covered, top_left, top_right),
            to_bottom=_distances_to_lines(covered, bottom_left, bottom_right),
            upward=upward.take(covered.owners, axis=0),
        )

    def _components(self, texts: list[Sides], regions: _Regions) -> np.ndarray:
        indices = regions.covered.indices
        if len(indices) == 0:
            return np.empty((0, _COLUMN_COUNT))
        height, width = regions.covered.size
        quads = self._merged_quads(texts, regions)
        centers = quads.clip(0, (width - 1, height - 1)).mean(axis=1).astype(np.intp)
        center_indices = centers[:, 1] * width + centers[:, 0]
        pixels = np.minimum(indices.searchsorted(center_indices), len(indices) - 1)
        table = np.zeros((len(centers), _COLUMN_COUNT))
        table[:, _HEIGHT] = regions.to_top[pixels] + regions.to_bottom[pixels]
        table[:, [_COSINE, _SINE]] = regions.upward[pixels]
        table[:, _LABEL] = _text_numbers(regions, pixels)
        is_beside_the_regions = indices[pixels] != center_indices  # Merging can move a center off a curved region.
        table[is_beside_the_regions] = 0
        table[:, [_X, _Y]] = centers
        table[:, _WIDTH] = self._widths_for(table[:, _HEIGHT])
        return table

    def _merged_quads(self, texts: list[Sides], regions: _Regions) -> np.ndarray:
        """Put a quad on each pixel of the center lines, and thin them out."""
        lines = np.zeros(regions.covered.size, np.uint8)
        cv2.polylines(lines, [text.center.astype(np.int32) for text in texts], isClosed=False, color=(1,))
        pixels = np.flatnonzero(lines.ravel()[regions.covered.indices])
        centers = regions.covered.points[pixels]
        upward = regions.upward[pixels]
        to_top = regions.to_top[pixels, np.newaxis] * self.comp_shrink_ratio
        to_bottom = regions.to_bottom[pixels, np.newaxis] * self.comp_shrink_ratio
        top = centers + upward * to_top
        bottom = centers - upward * to_bottom
        to_the_right = upward[:, ::-1] * (-1, 1) * self._widths_for(to_top + to_bottom) / 2
        quads = np.stack([top - to_the_right, top + to_the_right, bottom + to_the_right, bottom - to_the_right], axis=1)
        merged, counts = merge_neighbors(np.ascontiguousarray(quads), self.text_comp_nms_thr)
        largest_first = merged[(-counts).argsort(kind="stable")]
        return largest_first[suppress_overlaps(largest_first, self.text_comp_nms_thr)]

    def _jittered(self, components: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        x, y, height, width, cosine, sine, label = components.T
        changes = (generator.random((6, len(components))) - 0.5) * self.jitter_level
        x = x + changes[_X] * (height * np.abs(cosine) + width * np.abs(sine))
        y = y + changes[_Y] * (height * np.abs(sine) + width * np.abs(cosine))
        height = height * (1 + changes[_HEIGHT])
        width = width * (1 + changes[_WIDTH])
        upward = unit_vectors(np.column_stack([cosine + 2 * changes[_COSINE], sine + 2 * changes[_SINE]]))
        return np.column_stack([x, y, height, width, upward, label])

    def _false_components(self, count: int, text_mask: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        y, x = np.divmod(generator.choice(self._places_without_text(text_mask), count), text_mask.shape[1])
        halves = generator.integers(int(self.min_rand_half_height), int(self.max_rand_half_height), (2, count))
        heights = halves.sum(axis=0)
        upward = unit_vectors(generator.uniform(-1, 1, (count, 2)))
        return np.column_stack([x, y, heights, self._widths_for(heights), upward, np.zeros(count)])

    def _places_without_text(self, text_mask: np.ndarray) -> np.ndarray:
        """The indices of the pixels where a false component has room. If there are none, all pixels are given."""
        half_height = self.max_rand_half_height
        half_width = float(self._widths_for(np.array(2 * half_height))) / 2
        margin = int(math.hypot(half_height, half_width)) + 1
        is_taken = np.ones_like(text_mask)
        is_taken[margin:-margin, margin:-margin] = text_mask[margin:-margin, margin:-margin]
        clearance = int(np.clip(half_height, *_CLEARANCE_LIMITS))
        places = np.flatnonzero(cv2.dilate(is_taken, np.ones((clearance, clearance), np.uint8)) == 0)
        return places if len(places) else np.arange(text_mask.size)


def _distances_to_lines(covered: Covered, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each owner has a line through two points. Give each pixel's distance to the line of its owner."""
    directions = unit_vectors(ends - starts)
    offsets = cross(directions, starts)
    return np.abs(cross(directions.take(covered.owners, axis=0), covered.points) - offsets[covered.owners])


def _text_numbers(regions: _Regions, pixels: np.ndarray) -> np.ndarray:
    """Number the regions from 1, and give the numbers at these covered pixels. Regions that touch count as one."""
    left, top, width, height = cv2.boundingRect(regions.mask)
    _, numbers = cv2.connectedComponents(regions.mask[top : top + height, left : left + width], connectivity=8)
    x, y = regions.covered.points[pixels].T
    return numbers[y - top, x - left]
