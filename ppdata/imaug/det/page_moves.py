"""Resizing, turning and cropping a page together with its polygons. No pixel is computed here."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.base.context import Context, Note
from ppdata.base.samples import Sample
from ppdata.imaug.base import warped_of
from ppdata.imaug.det.cutting import Box
from ppdata.imaug.det.geometry.quads import outline_of
from ppdata.imaug.det.pages import Bounds, keep_polygons, move_polygons, training_polygons
from ppdata.pixels.lazy.warped import scaling, shift

# After a useless random choice, PaddleOCR decodes another page. We try the same page again, up to this many times.
MAX_DRAWS = 100
_MIN_AREA = 1  # in square pixels
_MARGIN_RATIO = 0.1

# Turns a page counterclockwise by a quarter, around the origin.
_QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])


def size_of(sample: Sample) -> tuple[int, int]:
    """The page's width and height."""
    height, width = sample["image"].shape[:2]
    return width, height


def resize_page(sample: Sample, width: float, height: float) -> None:
    """The sides are rounded to whole pixels, and are at least 1."""
    image = warped_of(sample)
    new_width, new_height = max(1, round(width)), max(1, round(height))
    sample["image"] = image.resized(new_width, new_height)
    move_polygons(sample, scaling(new_width / image.width, new_height / image.height))


def scale_page(sample: Sample, factor: float) -> None:
    width, height = size_of(sample)
    resize_page(sample, width * factor, height * factor)


def turn_page(sample: Sample, quarters: int) -> None:
    """Turn counterclockwise."""
    image = warped_of(sample)
    width, height = image.width, image.height
    matrix = np.eye(3)
    for _ in range(quarters):
        matrix = shift(0, width) @ _QUARTER_TURN @ matrix
        width, height = height, width
    move_polygons(sample, matrix)
    # A polygon's 0 is the edge of the page, but an image's 0 is the center of its first pixel.
    sample["image"] = image.mapped(shift(-0.5, -0.5) @ matrix @ shift(0.5, 0.5), width, height)


def crop_page(sample: Sample, crop: Box, is_kept: np.ndarray) -> None:
    sample["image"] = warped_of(sample).cropped(*crop)
    keep_polygons(sample, is_kept)
    move_polygons(sample, shift(-crop.x, -crop.y))


def ignore_bad_polygons(sample: Sample, context: Context) -> None:
    """Change the sample, so that the polygons that cross themselves or have no area are ignored.

    Those with a NaN are dropped, since they have no place on the page.
    """
    polygons, _ = training_polygons(sample, context)
    if len(sample.get("texts", polygons)) != len(polygons):
        del sample["texts"]  # A checkout's operator has dropped some polygons. PaddleOCR's do not look after the texts.
    is_nan = np.isnan(polygons)
    if np.count_nonzero(is_nan):
        keep_polygons(sample, ~is_nan.any(axis=(1, 2)))


def ignore_counterclockwise_polygons(sample: Sample, context: Context) -> None:
    """EAST, SAST and PGNet take a text's upper side from the order of its points.

    A counterclockwise polygon would give the wrong side. A polygon with an odd number of points stays, because
    its sides are found from its shape.
    """
    polygons = sample["polys"]
    is_ignored = sample["ignore_tags"].copy()
    suspects = [index for index, area in enumerate(_signed_areas(polygons)) if area < 0 and not is_ignored[index]]
    indices = [index for index in suspects if len(outline_of(polygons[index])) % 2 == 0]
    if not indices:
        return
    reason = "counterclockwise polygons"
    first = sample["texts"][indices[0]] if "texts" in sample else indices[0] + 1
    detail = f"ignored {len(indices)}, such as the polygon {first!r:.40}"
    fix = "List the corners clockwise, from the top left of the text. A flip in the chain also reverses their order."
    context.notes += (Note(reason, detail, fix, len(indices)),)
    is_ignored[indices] = True
    sample["ignore_tags"] = is_ignored


def _signed_areas(polygons: np.ndarray) -> list[float]:
    """An area is negative if the points run counterclockwise."""
    return [cv2.contourArea(polygon, oriented=True) for polygon in polygons]


def clip_polygons(sample: Sample) -> None:
    """Move each point onto the page, and drop the polygons of which nothing is left."""
    width, height = size_of(sample)
    sample["polys"] = np.minimum(np.maximum(sample["polys"], 0), np.array([width - 1, height - 1], np.float32))
    is_kept = [abs(area) >= _MIN_AREA for area in _signed_areas(sample["polys"])]
    if not all(is_kept):
        keep_polygons(sample, np.array(is_kept))


def has_text(sample: Sample) -> bool:
    """Whether the page has a polygon that is not ignored."""
    return not all(sample["ignore_tags"].tolist())


def free_positions(starts: np.ndarray, stops: np.ndarray, length: int) -> np.ndarray:
    """For each row, or each column, whether it lies outside all these ranges."""
    is_free = np.ones(length, bool)
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        is_free[max(0, round(start)) : max(0, round(stop))] = False
    return is_free


@lru_cache(maxsize=16)
def _positions_with_margins(length: int, margin: int) -> np.ndarray:
    """A length of 3 and a margin of 2 give [0, 0, 0, 1, 2, 2, 2]."""
    return np.minimum(np.maximum(np.arange(-margin, length + margin), 0), length - 1)


class Crop(NamedTuple):
    box: Box
    holds: np.ndarray  # for each polygon, whether it lies in the box


def whole_page_of(sample: Sample) -> Crop:
    return Crop(Box(0, 0, *size_of(sample)), np.ones(len(sample["polys"]), bool))


def has_text_in(crop: Crop, sample: Sample) -> bool:
    return not all(sample["ignore_tags"][crop.holds].tolist())


class Gaps:
    """Picks random boxes whose edges run between the texts of a page.

    An edge may also fall into a margin around the page. It then moves to the page's border, which makes that likelier.
    """

    def __init__(self, polygons: np.ndarray, width: int, height: int, margin_ratio: float = _MARGIN_RATIO) -> None:
        self._bounds = Bounds(np.minimum(polygons.round(), np.array([width - 1, height - 1], np.float32)))
        self._columns = self._edges(self._bounds.left, self._bounds.right, width, margin_ratio)
        self._rows = self._edges(self._bounds.top, self._bounds.bottom, height, margin_ratio)

    @staticmethod
    def _edges(starts: np.ndarray, stops: np.ndarray, length: int, margin_ratio: float) -> np.ndarray:
        margin = int(length * margin_ratio)
        is_free = free_positions(starts + margin, stops + margin, length + 2 * margin)
        return _positions_with_margins(length, margin)[is_free]

    def pick_boxes(self, rng: Random, count: int) -> Iterator[Box]:
        """A box reaches from one free row and column to another. Its right column and bottom row are left out."""
        for _ in range(count):
            left, right = self._pick_two(self._columns, rng)
            top, bottom = self._pick_two(self._rows, rng)
            yield Box(left, top, right - left, bottom - top)

    @staticmethod
    def _pick_two(edges: np.ndarray, rng: Random) -> tuple[int, int]:
        count = len(edges)  # It is never 0, because no text blocks the page's last row or column.
        first = edges.item(int(rng.random() * count))
        second = edges.item(int(rng.random() * count))
        return (first, second) if first < second else (second, first)

    def pick_crop(self, min_size: tuple[float, float], max_tries: int, needs_polygon: bool, rng: Random) -> Crop | None:
        """The first random crop that has this width and height, and that holds a polygon if it needs one."""
        min_width, min_height = min_size
        for box in self.pick_boxes(rng, max_tries):
            if box.width < min_width or box.height < min_height:
                continue
            is_inside = self._bounds.within(*box)
            if not needs_polygon or np.count_nonzero(is_inside):
                return Crop(Box(box.x, box.y, box.width + 1, box.height + 1), is_inside)
        return None
