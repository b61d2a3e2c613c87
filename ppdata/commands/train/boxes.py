"""Boxes from a detector's map, and their score by the ICDAR 2015 rule."""

from typing import Any

import cv2
import numpy as np
import shapely
from pydantic import PositiveFloat, PositiveInt

from ppdata.base.options import Proportion, options


@options
class BoxFinder:
    """The `PostProcess` section."""

    name: str = ""
    thresh: Proportion = 0.3
    box_thresh: Proportion = 0.6
    max_candidates: PositiveInt = 1000
    unclip_ratio: PositiveFloat = 1.5

    def find(self, probability: np.ndarray, source_height: float, source_width: float) -> list[np.ndarray]:
        """Boxes in the source image's coordinates."""
        regions = (probability > self.thresh).view(np.uint8)
        scale = source_width / probability.shape[1], source_height / probability.shape[0]
        boxes = []
        for outline in cv2.findContours(regions, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][: self.max_candidates]:
            center, (width, height), angle = cv2.minAreaRect(outline)
            x, y, columns, rows = cv2.boundingRect(outline)
            inside = cv2.fillPoly(np.zeros((rows, columns), np.uint8), [outline], (1,), offset=(-x, -y))
            score = cv2.mean(probability[y : y + rows, x : x + columns], inside)[0]
            if min(width, height) >= 2 and score >= self.box_thresh:
                growth = width * height * self.unclip_ratio / (width + height)
                boxes.append(cv2.boxPoints((center, (width + growth, height + growth), angle)) * scale)
        return boxes


def match(boxes: list[np.ndarray], polygons: np.ndarray, ignored: np.ndarray) -> tuple[int, int, int]:
    """How many boxes match a polygon one to one at an IoU over 0.5, and how many boxes and polygons count.

    A box that lies mostly on an ignored polygon does not count.
    """
    truths, found = _shapes(np.nan_to_num(polygons)), _shapes(boxes)
    has_area = shapely.area(truths) > 0
    common = shapely.area(shapely.intersection(truths[:, None], found))
    counts = ~(common[ignored & has_area] > shapely.area(found) / 2).any(axis=0)
    cared = ~ignored & has_area
    common = common[cared][:, counts]
    overlapping = common > (shapely.area(truths[cared])[:, None] + shapely.area(found[counts]) - common) / 2
    is_free = np.ones(common.shape[1], bool)
    for candidates in overlapping:
        is_free[np.flatnonzero(candidates & is_free)[:1]] = False
    return int((~is_free).sum()), len(is_free), int(cared.sum())


def _shapes(polygons: Any) -> np.ndarray:
    shapes = [shapely.Polygon(points if len(points) > 2 else None) for points in polygons]
    return shapely.make_valid(np.array(shapes, object))
