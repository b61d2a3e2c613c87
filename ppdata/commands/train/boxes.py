"""Finding boxes in a detector's output, and scoring them by the ICDAR 2015 rule."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from pydantic import PositiveFloat, PositiveInt

from ppdata.base.options import Proportion, options

_MIN_SIDE = 2  # of a region, in pixels of the map


@options
class BoxFinder:
    """Finds boxes in a map that has the probability of text for each pixel. This is the `PostProcess` section.

    Settings:
        name: it is checked when the task is created.
        thresh: a pixel is text if its probability is above this.
        box_thresh: the lowest mean probability that a region of text pixels may have.
        max_candidates: the most regions that are looked at on one page.
        unclip_ratio: how much a box is enlarged. The model learns to mark only the middle part of a text.
    """

    name: str = ""
    thresh: Proportion = 0.3
    box_thresh: Proportion = 0.6
    max_candidates: PositiveInt = 1000
    unclip_ratio: PositiveFloat = 1.5

    def find(self, probability: np.ndarray, source_height: float, source_width: float) -> list[np.ndarray]:
        """Return the four corners of each box, in the coordinates of the source image."""
        map_height, map_width = probability.shape
        scale = (source_width / map_width, source_height / map_height)
        is_text = (probability > self.thresh).view(np.uint8)
        outlines, _ = cv2.findContours(is_text, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = []
        for outline in outlines[: self.max_candidates]:
            center, (width, height), angle = cv2.minAreaRect(outline)
            if min(width, height) >= _MIN_SIDE and _mean_inside(outline, probability) >= self.box_thresh:
                # Each edge moves outward by area * unclip_ratio / perimeter.
                growth = width * height * self.unclip_ratio / (width + height)
                corners = cv2.boxPoints((center, (width + growth, height + growth), angle))
                boxes.append(corners * scale)
        return boxes


def _mean_inside(outline: np.ndarray, values: np.ndarray) -> float:
    left, top, width, height = cv2.boundingRect(outline)
    is_inside = np.zeros((height, width), np.uint8)
    cv2.fillPoly(is_inside, [outline], (1,), offset=(-left, -top))
    return cv2.mean(values[top : top + height, left : left + width], is_inside)[0]


class MatchCounts(NamedTuple):
    matches: int
    boxes: int  # that the model found
    texts: int  # that the label has


def match_boxes(boxes: list[np.ndarray], polygons: np.ndarray, ignored: np.ndarray) -> MatchCounts:
    """Pair the boxes of one page with its true polygons, one to one.

    A box matches a polygon if their intersection is more than half of their union. Ignored polygons are not counted.
    A box is not counted either, if more than half of it lies on one ignored polygon.
    """
    true_shapes = _as_shapes(np.nan_to_num(polygons))
    box_shapes = _as_shapes(boxes)
    true_areas = shapely.area(true_shapes)
    box_areas = shapely.area(box_shapes)
    # These tables have a row for each polygon, and a column for each box.
    intersections = shapely.area(shapely.intersection(true_shapes[:, None], box_shapes))
    unions = true_areas[:, None] + box_areas - intersections
    is_match = intersections > unions / 2
    covers_box = intersections > box_areas / 2

    has_area = true_areas > 0  # Polygons that only pad the batch have no area.
    is_counted_polygon = has_area & ~ignored
    is_counted_box = ~covers_box[has_area & ignored].any(axis=0)
    is_free_box = is_counted_box.copy()
    matches = 0
    for matches_this_polygon in is_match[is_counted_polygon]:
        candidates = np.flatnonzero(matches_this_polygon & is_free_box)
        if len(candidates) > 0:
            is_free_box[candidates[0]] = False
            matches += 1
    return MatchCounts(matches, boxes=int(is_counted_box.sum()), texts=int(is_counted_polygon.sum()))


def _as_shapes(polygons: Iterable[np.ndarray]) -> np.ndarray:
    shapes = [shapely.Polygon(points) if len(points) >= 3 else shapely.Polygon() for points in polygons]
    return shapely.make_valid(np.array(shapes, object))
