"""What CT, or CentripetalText (Sheng et al., 2021), learns from."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample, with_any_key
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.common.color import ColorJitter
from ppdata.imaug.det.ct_augment import RandomScale, has_polygon_array
from ppdata.imaug.det.ct_maps import ImageWithMaps, Maps, Outlines, image_with_maps_of
from ppdata.imaug.det.page_moves import ignore_bad_polygons
from ppdata.imaug.det.pages import DetLabelEncode, as_polygons
from ppdata.pixels.kernels.nearest import boxes_of, draw_steps_to_ring
from ppdata.pixels.kernels.polygons import areas_and_perimeters, offset
from ppdata.pixels.lazy.arrays import LazyArray
from ppdata.pixels.lazy.sparse import Widened, set_to_zero

_IGNORED_TEXTS = ("###", "???")
_MAX_SHRINK_PIXELS = 20
_MIN_PERIMETER = 0.001
_SHIFT_GAIN = 0.1  # The model predicts a shift in tens of pixels.


@register_operator.add_built_in
@options
class CTLabelEncode(DetLabelEncode):
    """Read a page's polygons and their texts from its JSON label, for CT.

    A polygon's `points` may be pairs, as for `DetLabelEncode`, or one flat list: `[x1, y1, x2, y2, ...]`.

    Reads: label (str).
    Writes: texts (list of str), polys (a list with one flat array for each polygon, which CT's metric needs). If
        `MakeShrink` follows, polys and ignore_tags are as from `DetLabelEncode`.
    """

    def __post_init__(self) -> None:
        self._gives_flat_arrays = True

    def made_keys(self) -> Sequence[str]:
        return ("polys", "texts") if self._gives_flat_arrays else self.makes

    def look_ahead(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        # Any other operator may be written for PaddleOCR, and so expect the flat arrays.
        next_operators = takewhile(lambda operator: type(operator) in (RandomScale, MakeShrink), later_operators)
        self._gives_flat_arrays = MakeShrink not in map(type, next_operators)

    def apply(self, sample: Sample, context: Context) -> Sample:
        label = _with_pairs(sample["label"])
        page = super().apply({"label": label, "image": sample.get("image")}, context)
        sample["texts"] = page["texts"]
        if self._gives_flat_arrays:
            outlines = [np.ravel(entry["points"]) for entry in json.loads(label)]
            with_any_key(sample)["polys"] = [_with_64_bits(outline) for outline in outlines]
        else:
            sample["polys"] = page["polys"]
            sample["ignore_tags"] = _find_ignored(page["texts"])
        return sample


def _with_pairs(label: Any) -> Any:
    """The label with each flat list of numbers cut into points. `DetLabelEncode` explains a label that is malformed."""
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        entries = json.loads(label)
        for entry in entries:
            numbers = entry["points"]
            if not isinstance(numbers[0], list):
                entry["points"] = list(zip(numbers[::2], numbers[1::2], strict=True))
        return json.dumps(entries, ensure_ascii=False)
    return label


def _with_64_bits(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.int64 if numbers.dtype.kind == "i" else np.float64)


def _find_ignored(texts: list[str]) -> np.ndarray:
    return np.array([text in _IGNORED_TEXTS for text in texts], bool)


@register_operator.add_built_in
@options
class MakeShrink(Operator):
    """Shrink each polygon to its kernel, and attach CT's maps to the image.

    Only the operators whose names start with `Group` may stand between this one and `MakeCentripetalShift`.
    A polygon is ignored if its text is `###` or `???`.

    Reads: image (HxWxC), polys, texts.
    Writes: image (with its maps; your own operator sees a list of the image and six uint8 maps), polys, ignore_tags.

    Settings:
        kernel_scale: the ratio r. A polygon's edges move by (1 - r * r) * area / perimeter pixels, and by at most 20.
    """

    needs = (DECODED, "polys", "texts")
    makes = ("ignore_tags",)

    kernel_scale: Proportion = 0.7

    def apply(self, sample: Sample, context: Context) -> Sample:
        if not has_polygon_array(sample):
            factors = sample.get("scale_factor", (1, 1))
            sample["polys"] = as_polygons([np.reshape(numbers, (-1, 2)) * factors for numbers in sample["polys"]])
        sample["ignore_tags"] = _find_ignored(sample["texts"])
        ignore_bad_polygons(sample, context)
        polygons = sample["polys"].astype(np.int32)
        areas, perimeters = areas_and_perimeters(polygons)
        distances = np.floor(areas * (1 - self.kernel_scale**2) / (perimeters + _MIN_PERIMETER) + 0.5)
        kernels = []
        for polygon, distance in zip(polygons, distances.tolist(), strict=True):
            pieces = offset(polygon, -min(distance, _MAX_SHRINK_PIXELS))
            kernels.append(pieces[0] if pieces else polygon)
        outlines = Outlines(list(polygons), kernels, sample["ignore_tags"].tolist())
        sample["image"] = ImageWithMaps(warped_of(sample), outlines)
        return sample


class _Shifts(LazyArray):
    __slots__ = ("_boxes", "_maps")
    dtype = np.dtype(np.float32)

    def __init__(self, maps: Maps, boxes: dict[int, np.ndarray]) -> None:
        """`boxes` has, for the number of each text, the (left, top, right, bottom) around it and its ring."""
        self.shape = (2, *maps.texts.shape)
        self._maps = maps
        self._boxes = boxes

    def write(self, out: np.ndarray) -> None:
        set_to_zero(out)
        for number, box in self._boxes.items():
            draw_steps_to_ring(self._maps.texts, self._maps.kernels, self._maps.rings, number, box, _SHIFT_GAIN, out)


@register_operator.add_built_in
@options
class MakeCentripetalShift(Operator):
    """Draw CT's targets. Each pixel between a text's border and its kernel gets the shift that leads into the kernel.

    A shift ends at the nearest pixel of a ring just inside the kernel's edge. A text whose kernel is too thin for such
    a ring does not count in the loss.

    Reads: image (with the maps of `MakeShrink`).
    Writes: image (uint8, HxWx3), gt_distance (float32, 2xHxW: a tenth of the shift in x and y), and five int64 maps of
        HxW. gt_instance and gt_kernel_instance have each text's number, on the text and on its kernel. gt_kernel is 1
        on the kernels. training_mask and training_mask_distance are 1 where the kernels and the shifts count.
    """

    needs = (DECODED,)
    makes = ("gt_kernel", "training_mask", "gt_instance", "gt_kernel_instance", "training_mask_distance", "gt_distance")

    def look_ahead(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        # PaddleOCR's operator gives a Pillow image, and Paddle changes the colors of those in another way.
        if later_operators and isinstance(later_operators[0], ColorJitter):
            later_operators[0].works_like_pillow = True

    def apply(self, sample: Sample, context: Context) -> Sample:
        group = image_with_maps_of(sample, self.step_name)
        maps = group.maps()
        last_number = int(maps.texts.max())
        text_boxes = boxes_of(maps.texts, last_number)
        ring_boxes = boxes_of(maps.rings, last_number)
        joint_boxes = np.hstack([np.minimum(text_boxes, ring_boxes)[:, :2], np.maximum(text_boxes, ring_boxes)[:, 2:]])
        boxes = {}
        for number in np.flatnonzero(text_boxes[:, 2]).tolist():
            has_ring = ring_boxes[number, 2] > 0
            if has_ring:
                boxes[number] = joint_boxes[number]
            else:
                _leave_out(maps, number, text_boxes[number])
        sample["image"] = group.image
        sample["gt_kernel"] = Widened(maps.is_kernel, np.int64)
        sample["training_mask"] = Widened(maps.kernel_mask, np.int64)
        sample["gt_instance"] = Widened(maps.texts, np.int64)
        sample["gt_kernel_instance"] = Widened(maps.kernels, np.int64)
        sample["training_mask_distance"] = Widened(maps.shift_mask, np.int64)
        sample["gt_distance"] = _Shifts(maps, boxes)
        return sample


def _leave_out(maps: Maps, number: int, box: np.ndarray) -> None:
    left, top, right, bottom = box.tolist()
    window = np.s_[top:bottom, left:right]
    is_this_text = maps.texts[window] == number
    maps.kernel_mask[window][is_this_text] = 0
    maps.shift_mask[window][is_this_text] = 0
