"""What detectors learn from: the maps of DB (Liao et al., 2020) and the kernels of PSENet (Wang et al., 2019).

Both papers shrink a polygon by a ratio r in the same way. Its edges move by (1 - r * r) * area / perimeter.
Here, area / perimeter is called the polygon's thickness.
"""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.pages import move_polygons, training_polygons
from ppdata.pixels.kernels.polygons import areas_and_perimeters, offset
from ppdata.pixels.lazy.maps import Borders, Filled
from ppdata.pixels.lazy.warped import scaling

_NEEDED_KEYS = (DECODED, "polys", "ignore_tags")
_RATIO_GROWTH = 0.2  # over `total_epoch` epochs
_MIN_PERIMETER = 1e-6  # It avoids a division by zero.


@options
class _DBTarget(Operator):
    """A target map of DB.

    Settings:
        shrink_ratio: the ratio r, between 0 and 1. A polygon's edges move by (1 - r * r) * area / perimeter pixels.
        total_epoch: if this is set, the ratio grows by 0.2 over this many epochs. As in PaddleOCR, it grows only if
            some entry of the dataset's `ratio_list` is below 1.
    """

    needs = _NEEDED_KEYS

    shrink_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.4
    total_epoch: PositiveInt | None = None

    def _current_ratio(self, context: Context) -> float:
        if self.total_epoch is None:
            return self.shrink_ratio
        return self.shrink_ratio + _RATIO_GROWTH * context.paddleocr_epoch / self.total_epoch


@register_operator.add_built_in
@options
class MakeBorderMap(_DBTarget):
    """Draw DB's threshold map, which is highest on the edges of the polygons.

    Each polygon that is not ignored is widened. For a box of 120 by 60 and `shrink_ratio` 0.5, the distance is 15
    pixels. The map falls evenly over that distance, on both sides of an edge. The mask is 1 on the widened polygons.

    Reads: image (only its size), polys, ignore_tags.
    Writes: threshold_map and threshold_mask (float32, HxW); ignore_tags (also marks polygons that have no area or that
        cross themselves).

    Settings:
        thresh_min: the map's value far from all edges.
        thresh_max: the map's value on an edge.
    """

    makes = ("threshold_map", "threshold_mask")

    thresh_min: Proportion = 0.3
    thresh_max: Proportion = 0.7

    def apply(self, sample: Sample, context: Context) -> Sample:
        all_polygons, is_ignored = training_polygons(sample, context)
        polygons = all_polygons[~is_ignored]
        _, thicknesses = _areas_and_thicknesses(polygons)
        ratio = self._current_ratio(context)
        borders = []
        widened_polygons = []
        if ratio < 1:  # With `total_epoch`, the ratio can reach 1. Then no border is left.
            for polygon, thickness in zip(polygons, thicknesses, strict=True):
                distance = _edge_distance(thickness, ratio)
                outlines = offset(polygon, distance)
                if outlines:
                    borders.append((polygon, distance, outlines[0]))
                    widened_polygons.append(outlines[0])
        size = sample["image"].shape[:2]
        sample["threshold_map"] = Borders(size, borders, self.thresh_min, self.thresh_max)
        sample["threshold_mask"] = Filled(size, [widened_polygons])
        return sample


@register_operator.add_built_in
@options
class MakeShrinkMap(_DBTarget):
    """Draw DB's map of shrunk polygons, and the mask of the pixels that count in the loss.

    The polygons are first clipped to the image. The map is 1 on the shrunk polygons. A polygon that would fall apart is
    shrunk less. One that is too small, or that vanishes, becomes ignored. The mask is 0 on ignored polygons.

    Reads: image (only its size), polys, ignore_tags.
    Writes: shrink_map and shrink_mask (float32, HxW), polys, ignore_tags.

    Settings:
        min_text_size: a polygon is ignored if its width or its height is below this many pixels.
    """

    makes = ("shrink_map", "shrink_mask")

    min_text_size: NonNegativeFloat = 8

    def apply(self, sample: Sample, context: Context) -> Sample:
        polygons, is_ignored = training_polygons(sample, context)
        height, width = sample["image"].shape[:2]
        polygons = polygons.clip(0, np.array([width - 1, height - 1], np.float32))
        areas, thicknesses = _areas_and_thicknesses(polygons)
        shorter_sides = np.ptp(polygons, axis=1).min(axis=1)
        is_ignored = is_ignored | (areas < 1) | (shorter_sides < self.min_text_size)
        ratio = self._current_ratio(context)
        ratios_to_try = np.arange(ratio, 1, ratio).tolist()  # for 0.4, these are 0.4 and 0.8
        shrunk_polygons = []
        for index in np.flatnonzero(~is_ignored).tolist():
            outlines = _shrink_in_one_piece(polygons[index], thicknesses[index], ratios_to_try)
            shrunk_polygons += outlines
            if not outlines:
                is_ignored[index] = True
        sample["polys"] = polygons
        sample["ignore_tags"] = is_ignored
        sample["shrink_map"] = Filled((height, width), [shrunk_polygons])
        sample["shrink_mask"] = _mask_without(polygons[is_ignored], height, width)
        return sample


@register_operator.add_built_in
@options
class MakePseGt(Operator):
    """Draw PSENet's kernels, which are maps of the polygons, each shrunk more than the one before.

    With the default settings, the 7 ratios are 0.9, 0.8 and so on, down to 0.3. A kernel that falls apart or vanishes
    is not drawn, and its polygon becomes ignored. The mask is 0 on ignored polygons.

    Reads: image (HxWxC), polys, ignore_tags.
    Writes: gt_kernels (float32, kernel_num x H x W), gt_text (the first kernel), mask (float32, HxW), image, polys,
        ignore_tags.

    Settings:
        kernel_num: the number of kernels, at least 2.
        size: an image whose short side has fewer pixels than this is enlarged to it, with its polygons.
        min_shrink_ratio: the ratio of the last kernel but one. The ratios fall from 1 in equal steps.
    """

    needs = _NEEDED_KEYS
    makes = ("gt_kernels", "gt_text", "mask")

    kernel_num: Annotated[int, Field(ge=2)] = 7
    size: PositiveInt = 640
    min_shrink_ratio: Proportion = 0.4

    def apply(self, sample: Sample, context: Context) -> Sample:
        self._enlarge_if_small(sample)
        polygons, is_ignored = training_polygons(sample, context)
        _, thicknesses = _areas_and_thicknesses(polygons)
        step = (1 - self.min_shrink_ratio) / (self.kernel_num - 1)
        ratios = [1 - step * number for number in range(1, self.kernel_num + 1)]
        kernels: list[list[np.ndarray]] = [[] for _ in ratios]
        # Ignored polygons get kernels too, as in PaddleOCR. The mask hides them.
        for index, thickness in enumerate(thicknesses):
            has_area = thickness > 0  # This is also false for NaN.
            if not has_area:
                continue
            for kernel, ratio in zip(kernels, ratios, strict=True):
                outlines = offset(polygons[index], -_edge_distance(thickness, ratio))
                if len(outlines) == 1:
                    kernel.append(outlines[0])
                else:
                    is_ignored[index] = True
        height, width = sample["image"].shape[:2]
        sample["ignore_tags"] = is_ignored
        sample["gt_kernels"] = Filled((self.kernel_num, height, width), kernels)
        sample["gt_text"] = Filled((height, width), kernels[:1])
        sample["mask"] = _mask_without(polygons[is_ignored], height, width)
        return sample

    def _enlarge_if_small(self, sample: Sample) -> None:
        image = warped_of(sample)
        factor = self.size / min(image.width, image.height)
        if factor > 1:
            sample["image"] = image.resized(round(image.width * factor), round(image.height * factor))
            move_polygons(sample, scaling(factor, factor))


def _areas_and_thicknesses(polygons: np.ndarray) -> tuple[np.ndarray, list[float]]:
    areas, perimeters = areas_and_perimeters(polygons)
    thicknesses = areas / np.maximum(perimeters, _MIN_PERIMETER)
    return areas, thicknesses.tolist()


def _edge_distance(thickness: float, ratio: float) -> float:
    return thickness * (1 - ratio**2)


def _shrink_in_one_piece(polygon: np.ndarray, thickness: float, ratios: list[float]) -> list[np.ndarray]:
    """Shrink by the first ratio that leaves one piece. If none does, return what the last ratio leaves."""
    outlines = []
    for ratio in ratios:
        outlines = offset(polygon, -_edge_distance(thickness, ratio))
        if len(outlines) == 1:
            break
    return outlines


def _mask_without(polygons: np.ndarray, height: int, width: int) -> Filled:
    """A map that is 0 on these polygons, and 1 elsewhere."""
    has_nan = np.isnan(polygons).any(axis=(1, 2))
    outlines = list(polygons[~has_nan].astype(np.int32))
    return Filled((height, width), [outlines], inverted=True)
