"""A page's labels: `polys`, with an entry of `texts` and of `ignore_tags` for each."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_COORDINATE, MAX_POINTS, MAX_POLYGONS
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator
from ppdata.pixels.kernels.polygons import are_doubtful, moved

PAGE_KEYS = ("polys", "texts", "ignore_tags")
_FORMAT = 'Write the label as [{"transcription": "text", "points": [[x, y], ...]}, ...].'


@register_operator.add_built_in
@options
class DetLabelEncode(Operator):
    """Parse `label`, a JSON list of polygons with their text. The texts `###` and `*` mark a polygon as ignored."""

    needs = ("label",)
    makes = PAGE_KEYS

    def apply(self, data: Sample, context: Context) -> Sample:
        try:
            entries = json.loads(data["label"])
            if not isinstance(entries, list):
                raise TypeError("it is not a list")
            texts, outlines = [entry["transcription"] for entry in entries], [entry["points"] for entry in entries]
            if len(entries) > MAX_POLYGONS or max(map(len, outlines), default=0) > MAX_POINTS:
                limit = f"the limit is {MAX_POLYGONS} polygons of {MAX_POINTS} points"
                raise BadSample("too many polygons or points", limit, "Divide the page, or simplify its outlines.")
            polygons = as_polygons(outlines)
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            problem = f"no key {error}" if isinstance(error, KeyError) else error
            raise BadSample("malformed polygons", f"{problem} in {data['label']!r:.120}", _FORMAT) from None
        if (np.abs(polygons) > MAX_COORDINATE).any():
            raise BadSample("malformed polygons", f"a coordinate is beyond {MAX_COORDINATE}", _FORMAT)
        ignored = np.array([text in ("###", "*") for text in texts], bool)
        has_nan = np.isnan(polygons).any(axis=(1, 2))
        if count := int(np.count_nonzero(has_nan)):
            detail = f"ignored {count} of {len(polygons)} polygons, because a coordinate is NaN or null"
            context.notes += (Note("polygons with a NaN", detail, "Redraw or remove them.", count),)
        data.update(polys=polygons, texts=texts, ignore_tags=ignored | has_nan)
        return data


def is_page_label(label: object) -> bool:
    return isinstance(label, str) and (
        label.strip() == "[]" or (label.lstrip().startswith("[") and '"points"' in label)
    )


def as_polygons(outlines: Sequence[Any]) -> np.ndarray:
    if not len(outlines):
        return np.empty((0, 4, 2), np.float32)
    if not isinstance(outlines, np.ndarray) or outlines.dtype == object:
        most = max(map(len, outlines))
        outlines = [row if len(row) == most else [*row, *[row[-1]] * (most - len(row))] for row in outlines]
    polygons = np.ascontiguousarray(outlines, np.float32)
    if polygons.ndim != 3 or polygons.shape[2] != 2:
        raise ValueError("points must be [x, y] pairs")
    return polygons


def training_polygons(data: Sample, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The polygons, and which of them training ignores: also those that are degenerate or cross themselves."""
    polygons, ignored = as_polygons(data["polys"]), np.asarray(data["ignore_tags"], bool)
    doubtful = are_doubtful(polygons) & ~ignored
    # Counted only at the first look. What turns doubtful later was made so by a crop, not by its label.
    if not context.has_checked_polygons and (count := int(np.count_nonzero(doubtful))):
        reason = "degenerate or self-crossing polygons"
        context.notes += (Note(reason, f"ignored {count} {reason}", "Redraw them.", count),)
    context.has_checked_polygons = True
    data["polys"], data["ignore_tags"] = polygons, ignored | doubtful
    return polygons, data["ignore_tags"]


def move_polygons(data: Sample, matrix: np.ndarray) -> None:
    if "polys" in data:
        data["polys"] = moved(as_polygons(data["polys"]), matrix)


def keep_polygons(sample: Sample, is_kept: np.ndarray) -> None:
    """Keep the polygons for which `is_kept` is true, with their entries in `texts` and `ignore_tags`."""
    sample["polys"] = sample["polys"][is_kept]
    if "ignore_tags" in sample:
        sample["ignore_tags"] = np.asarray(sample["ignore_tags"], bool)[is_kept]
    if "texts" in sample:
        sample["texts"] = [text for text, keep in zip(sample["texts"], is_kept.tolist(), strict=True) if keep]


class Bounds:
    """The polygons' bounding boxes."""

    def __init__(self, polygons: np.ndarray) -> None:
        (self.left, self.top), (self.right, self.bottom) = polygons.min(axis=1).T, polygons.max(axis=1).T

    def touch(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        return (self.right >= x) & (self.left <= x + width) & (self.bottom >= y) & (self.top <= y + height)

    def within(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        return (self.left >= x) & (self.right <= x + width) & (self.top >= y) & (self.bottom <= y + height)
