"""The labels of a page. They are `polys`, with an entry in `texts` and in `ignore_tags` for each polygon."""

import json
from collections.abc import Sequence

import numpy as np

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.limits import MAX_COORDINATE, MAX_POINTS, MAX_POLYGONS
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator
from ppdata.pixels.kernels.polygons import are_doubtful, moved
from ppdata.pixels.lazy.warped import WarpedImage

PAGE_KEYS = ("polys", "texts", "ignore_tags")

# The points (x, y) of one polygon.
Outline = Sequence[Sequence[float]] | np.ndarray

_TARGET_MAP_KEYS = ("shrink_map", "threshold_map", "gt_kernels")
_IGNORED_TEXTS = ("###", "*")
_FORMAT_FIX = 'Write the label as [{"transcription": "text", "points": [[x, y], ...]}, ...].'


@register_operator.add_built_in
@options
class DetLabelEncode(Operator):
    """Read a page's polygons and their texts from its JSON label.

    A label looks like `[{"transcription": "cat", "points": [[0, 0], [60, 0], [60, 20], [0, 20]]}]`.
    The label `[]` is a page without text. A polygon that has fewer points than the others repeats its last point.

    A polygon is marked as ignored if its text is `###` or `*`, or if one of its coordinates is NaN or null.

    Reads: label (str).
    Writes: polys (float32, polygons x points x 2), texts (list of str), ignore_tags (bool, one for each polygon).
    """

    needs = ("label",)
    makes = PAGE_KEYS

    def apply(self, sample: Sample, context: Context) -> Sample:
        _check_image_has_not_moved(sample)
        label = sample["label"]
        try:
            polygons, texts = _parse_label(label)
        except KeyError as error:
            raise BadSample("malformed polygons", f"no key {error} in {label!r:.120}", _FORMAT_FIX) from None
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            raise BadSample("malformed polygons", f"{error} in {label!r:.120}", _FORMAT_FIX) from None
        is_ignored = np.array([text in _IGNORED_TEXTS for text in texts], bool)
        are_all_ordinary = np.abs(polygons).max(initial=0) <= MAX_COORDINATE  # A NaN makes this false too.
        if not are_all_ordinary:
            if (np.abs(polygons) > MAX_COORDINATE).any():
                raise BadSample("malformed polygons", f"a coordinate is beyond {MAX_COORDINATE}", _FORMAT_FIX)
            is_ignored |= _find_and_note_nans(polygons, context)
        sample["polys"] = polygons
        sample["texts"] = texts
        sample["ignore_tags"] = is_ignored
        return sample


def _find_and_note_nans(polygons: np.ndarray, context: Context) -> np.ndarray:
    has_nan = np.isnan(polygons).any(axis=(1, 2))
    count = int(np.count_nonzero(has_nan))
    detail = f"ignored {count} of {len(polygons)} polygons, because a coordinate is NaN or null"
    context.notes += (Note("polygons with a NaN", detail, "Redraw or remove them.", count),)
    return has_nan


def _check_image_has_not_moved(sample: Sample) -> None:
    """A label's points belong to the image as it was read."""
    image = sample.get("image")
    # DetResizeForTest writes `shape`. It leaves the polygons where they were, on purpose.
    if isinstance(image, WarpedImage) and image.has_moved and "shape" not in sample:
        raise ConfigError(
            "An operator has moved the image before DetLabelEncode, so the polygons would not fit it. "
            "Put DetLabelEncode directly after DecodeImage."
        )


def _parse_label(label: str) -> tuple[np.ndarray, list[str]]:
    entries = json.loads(label)
    if not isinstance(entries, list):
        raise TypeError("it is not a list")
    texts = [entry["transcription"] for entry in entries]
    outlines = [entry["points"] for entry in entries]
    if len(outlines) > MAX_POLYGONS or max(map(len, outlines), default=0) > MAX_POINTS:
        limit = f"the limit is {MAX_POLYGONS} polygons of {MAX_POINTS} points"
        raise BadSample("too many polygons or points", limit, "Divide the page, or simplify its outlines.")
    return as_polygons(outlines), texts


def is_page_label(label: object) -> bool:
    """Whether a label looks like a list of polygons. This is a quick guess, which does not parse the label."""
    if not isinstance(label, str):
        return False
    text = label.strip()
    return text == "[]" or (text.startswith("[") and '"points"' in text)


def as_polygons(outlines: Sequence[Outline] | np.ndarray) -> np.ndarray:
    """One float32 array of polygons x points x 2. A polygon with fewer points than the others repeats its last one."""
    if len(outlines) == 0:
        return np.empty((0, 4, 2), np.float32)
    if not isinstance(outlines, np.ndarray) or outlines.dtype == object:
        point_count = max(map(len, outlines))
        outlines = [_padded(outline, point_count) for outline in outlines]
    polygons = np.ascontiguousarray(outlines, np.float32)
    if polygons.ndim != 3 or polygons.shape[2] != 2:
        raise ValueError("points must be [x, y] pairs")
    return polygons


def _padded(outline: Outline, point_count: int) -> Outline:
    missing = point_count - len(outline)
    if missing == 0:
        return outline
    return list(outline) + [outline[-1]] * missing


def training_polygons(sample: Sample, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """Return the polygons, and for each one whether training ignores it.

    Training also ignores a polygon that has no area or that crosses itself. This marks those in `ignore_tags`.
    """
    polygons = as_polygons(sample["polys"])
    is_ignored = np.asarray(sample["ignore_tags"], bool)
    is_doubtful = are_doubtful(polygons) & ~is_ignored
    # Only the first check is reported. If a polygon becomes doubtful later, the cause is a crop and not the label.
    if not context.has_checked_polygons:
        context.has_checked_polygons = True
        count = int(np.count_nonzero(is_doubtful))
        if count:
            reason = "degenerate or self-crossing polygons"
            context.notes += (Note(reason, f"ignored {count} {reason}", "Redraw them.", count),)
    sample["polys"] = polygons
    sample["ignore_tags"] = is_ignored | is_doubtful
    return polygons, sample["ignore_tags"]


def move_polygons(sample: Sample, matrix: np.ndarray, maps_move_too: bool = False) -> None:
    """Move the polygons by a 3x3 matrix, if the sample has any. The caller moves the image.

    `maps_move_too` says that the caller also moves the target maps.
    """
    if not maps_move_too:
        _check_has_no_target_map(sample)
    if "polys" in sample:
        sample["polys"] = moved(as_polygons(sample["polys"]), matrix)


def _check_has_no_target_map(sample: Sample) -> None:
    for key in _TARGET_MAP_KEYS:
        if key in sample:
            raise ConfigError(
                f"An operator moves the image after {key} was drawn, so the map would not fit it. "
                "Put all flips, warps and crops before the operators that make the maps."
            )


def keep_polygons(sample: Sample, is_kept: np.ndarray) -> None:
    """Keep the polygons for which `is_kept` is true, with their entries in `texts` and `ignore_tags`."""
    sample["polys"] = sample["polys"][is_kept]
    if "ignore_tags" in sample:
        sample["ignore_tags"] = np.asarray(sample["ignore_tags"], bool)[is_kept]
    if "texts" in sample:
        sample["texts"] = [text for text, keep in zip(sample["texts"], is_kept.tolist(), strict=True) if keep]


class Bounds:
    """The bounding boxes of polygons. `left`, `top`, `right` and `bottom` have one value for each polygon."""

    def __init__(self, polygons: np.ndarray) -> None:
        # NumPy is quicker along the first axis, and quickest with values that lie side by side.
        by_point = polygons.transpose(1, 2, 0).copy()
        self.left, self.top = np.minimum.reduce(by_point)
        self.right, self.bottom = np.maximum.reduce(by_point)

    def touch(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        """For each polygon, whether its bounding box touches or overlaps this box."""
        return (self.right >= x) & (self.left <= x + width) & (self.bottom >= y) & (self.top <= y + height)

    def within(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        """For each polygon, whether all of it lies in this box."""
        return (self.left >= x) & (self.right <= x + width) & (self.top >= y) & (self.bottom <= y + height)
