"""Finding the four corners of a text's outline, and cutting the text out so that it is straight."""

from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import box_corners

_MIN_FILL_OF_A_STRAIGHT_TEXT = 0.88  # the share of its smallest box that a polygon covers
_SIMPLIFYING_TOLERANCE = 0.08  # as a share of the text's height
_MAX_ENDS_TO_TRY = 8
# The edges before and after an end run in opposite directions. 0 is exactly so, and 1 is a right angle.
_MAX_END_PENALTY = 0.9
_RUNG_COUNT = 16


class Outline(NamedTuple):
    """Four sides that go clockwise, and start with the text's top. A side is a line through two or more points."""

    top: np.ndarray
    right: np.ndarray
    bottom: np.ndarray
    left: np.ndarray

    @property
    def is_curved(self) -> bool:
        return any(len(side) > 2 for side in self)

    @property
    def size(self) -> tuple[int, int]:
        """The crop's width and height. With four straight sides, they are the same as PaddleOCR's."""
        top, right, bottom, left = map(_length, self)
        if self.is_curved:
            return max(1, round((top + bottom) / 2)), max(1, round((left + right) / 2))
        return max(1, int(max(top, bottom))), max(1, int(max(left, right)))

    @property
    def degrees(self) -> float:
        """Where the text runs on the page: 0 is to the right, 90 is down, -90 is up, and 180 is to the left."""
        x, y = (self.top[-1] - self.top[0]) + (self.bottom[0] - self.bottom[-1])
        return float(np.degrees(np.arctan2(y, x)))

    def turns(self) -> list["Outline"]:
        """The same outline with each of its sides as the top."""
        return [Outline(*self[start:], *self[:start]) for start in range(4)]

    def cut_from(self, page: np.ndarray) -> np.ndarray:
        width, height = self.size
        if not self.is_curved:
            corners = np.array([side[0] for side in self], np.float32)
            matrix = cv2.getPerspectiveTransform(corners, box_corners(0, 0, width, height))
            return cv2.warpPerspective(
                page, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
        has_curved_top = len(self.top) > 2 or len(self.bottom) > 2
        if not has_curved_top:  # this is a column of text
            return np.rot90(self.turns()[1].cut_from(page), -1)
        # Each column of the crop is the line from a point of the top to the matching point of the bottom.
        top = _points_along(self.top, width + 1)[:-1]
        bottom = _points_along(self.bottom[::-1], width + 1)[:-1]
        shares = np.arange(height, dtype=np.float32).reshape(-1, 1, 1) / height
        places = top + shares * (bottom - top)
        return cv2.remap(page, places[..., 0], places[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def is_clockwise(polygon: np.ndarray) -> bool:
    """As seen on the page, where y grows downward."""
    return cv2.contourArea(polygon, oriented=True) > 0


def outline_of(polygon: np.ndarray) -> Outline:
    """The outline whose top starts at the corner nearest to the polygon's first point. The winding may be either."""
    points = polygon if is_clockwise(polygon) else polygon[::-1]
    is_repeated = (points == np.roll(points, 1, axis=0)).all(axis=1)
    points = points[~is_repeated]
    outline = None
    if len(points) == 4 and cv2.isContourConvex(points):
        outline = _with_corners(points, [0, 1, 2, 3])
    elif len(points) > 4 and not _is_straight(points):
        outline = _find_curved_outline(points)
    if outline is None:
        box = cv2.boxPoints(cv2.minAreaRect(points))
        outline = _with_corners(box if is_clockwise(box) else box[::-1], [0, 1, 2, 3])
    return min(outline.turns(), key=lambda turn: float(np.linalg.norm(turn.top[0] - polygon[0])))


def _is_straight(points: np.ndarray) -> bool:
    _, (width, height), _ = cv2.minAreaRect(points)
    return cv2.contourArea(points) >= _MIN_FILL_OF_A_STRAIGHT_TEXT * width * height


def _find_curved_outline(points: np.ndarray) -> Outline | None:
    """Find the two edges at which the text starts and ends. A shape such as an ellipse has none, and gives None."""
    rough_height = 2 * cv2.contourArea(points) / cv2.arcLength(points, closed=True)
    # A traced mask has many tiny edges, whose directions say nothing.
    points = cv2.approxPolyDP(points, _SIMPLIFYING_TOLERANCE * rough_height, closed=True).reshape(-1, 2)
    count = len(points)
    edges = np.roll(points, -1, axis=0) - points
    directions = edges / np.linalg.norm(edges, axis=1, keepdims=True).clip(min=1e-6)
    penalties = 1 + (np.roll(directions, 1, axis=0) * np.roll(directions, -1, axis=0)).sum(axis=1)
    ends = [edge for edge in np.argsort(penalties)[:_MAX_ENDS_TO_TRY].tolist() if penalties[edge] <= _MAX_END_PENALTY]

    best_outline = None
    best_cost = np.inf
    for start, end in combinations(sorted(ends), 2):
        are_neighbors = end - start in (1, count - 1)
        if are_neighbors:
            continue
        outline = _with_corners(points, [start + 1, end, (end + 1) % count, start])
        # With the right ends, the lines from the top to the bottom cross the text by the shortest way.
        rungs = _points_along(outline.top, _RUNG_COUNT) - _points_along(outline.bottom[::-1], _RUNG_COUNT)
        cost = np.linalg.norm(rungs, axis=1).mean() / rough_height + (penalties[start] + penalties[end]) / 2
        if cost < best_cost:
            best_outline = outline
            best_cost = cost
    return best_outline


def _with_corners(points: np.ndarray, corners: list[int]) -> Outline:
    sides = []
    for start, end in zip(corners, [*corners[1:], corners[0]], strict=True):
        edge_count = (end - start) % len(points)
        sides.append(np.roll(points, -start, axis=0)[: edge_count + 1])
    return Outline(*sides)


def _distances_along(line: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])


def _length(line: np.ndarray) -> float:
    return float(_distances_along(line)[-1])


def _points_along(line: np.ndarray, count: int) -> np.ndarray:
    """Points at equal distances, from the line's start to its end."""
    distances = _distances_along(line)
    wanted = np.linspace(0, distances[-1], count)
    return np.column_stack([np.interp(wanted, distances, values) for values in line.T]).astype(np.float32)
