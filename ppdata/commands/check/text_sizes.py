"""How large a page's texts are after the chain's resizes and crops, and whether they are then too small to learn."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator
from ppdata.imaug.common.output import KeepKeys
from ppdata.imaug.det.pages import as_polygons, keep_polygons
from ppdata.imaug.user_operators import UserOperator
from ppdata.pixels.kernels.polygons import areas_and_perimeters

_MAX_DRAWS = 20  # a random crop may enlarge small text, so one draw does not show that a page is useless
_SHAPE_LENGTH = 4  # DetResizeForTest writes the old height and width, and the ratios of the new ones to them


class TextSizes(NamedTuple):
    """The heights and the count are from the first random draw."""

    heights: tuple[float, ...]  # in pixels, of the texts that the crop has kept
    too_small: int  # how many of those the targets ignore
    is_ever_learned: bool  # whether any text is left in any draw


def measure_texts(
    page: Sample, is_text: np.ndarray, operators: Sequence[Operator], shape: tuple[int, int] | None, index: int
) -> TextSizes | None:
    """Run `operators`, with their augmentation, on the page's texts. No pixels are computed for that.

    The result is None if a user's operator hides what happens to the polygons.
    """
    # Without the ignored polygons and without pasted ones, each polygon that ends up ignored was too small.
    page = page.copy()
    page["polys"] = as_polygons(page["polys"])
    keep_polygons(page, is_text)
    operators = [operator for operator in operators if not getattr(operator, "ext_data_num", 0)]
    first = None
    for draw in range(_MAX_DRAWS):
        try:
            result = _run(page, operators, Context(derive_key("sizes", index, draw), shape=shape))
        except BadSample:
            continue
        if result is None:
            return None
        is_ignored = np.asarray(result["ignore_tags"], bool)
        first = first or TextSizes(tuple(_heights_in(result).tolist()), int(is_ignored.sum()), is_ever_learned=False)
        if not is_ignored.all():
            return first._replace(is_ever_learned=True)
    return first


def _run(page: Sample, operators: Sequence[Operator], context: Context) -> Sample | None:
    has_user_code = any(isinstance(operator, UserOperator) for operator in operators)
    sample: Any = deepcopy(page) if has_user_code else page.copy()
    for operator in operators:
        if operator.step_name == KeepKeys.__name__:  # it may be a checkout's
            break
        sides_before = _sides_of(sample)
        polygons_before = np.array(as_polygons(sample["polys"]))
        sample = operator.apply(sample, context)
        if not isinstance(operator, UserOperator):
            continue
        if not isinstance(sample, dict) or "polys" not in sample or "ignore_tags" not in sample:
            return None
        has_resized = _sides_of(sample) != sides_before and "shape" not in sample
        if has_resized and np.array_equal(polygons_before, as_polygons(sample["polys"])):
            return None  # such as EAST's operator, which draws its targets from polygons that it keeps to itself
    return sample


def _sides_of(sample: Mapping[str, object]) -> list[int]:
    """The image's sides in an order that does not depend on where its channels are."""
    return sorted(getattr(sample.get("image"), "shape", ()))[-2:]


def _heights_in(sample: Sample) -> np.ndarray:
    """The height of the rectangle that has a polygon's area and perimeter. This suits turned and curved text too."""
    polygons = as_polygons(sample["polys"])
    if np.size(sample.get("shape", ())) == _SHAPE_LENGTH:  # then the polygons were not resized with the image
        _, _, height_ratio, width_ratio = sample["shape"]
        polygons = polygons * (width_ratio, height_ratio)
    areas, perimeters = areas_and_perimeters(polygons)
    mean_side = perimeters / 4
    return mean_side - np.sqrt(np.maximum(0, mean_side**2 - areas))
