"""Quadrilaterals, or "quads". A quad's corners are its top left, top right, bottom right and bottom left."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import without_padding

CORNERS = 4
TINY = 1e-8  # It avoids a division by zero.

_NEXT_CORNER = np.array([1, 2, 3, 0])
_TURNS = np.array([[0, 1, 2, 3], [1, 2, 3, 0], [2, 3, 0, 1], [3, 0, 1, 2]])  # each corner may be the first


def lengths_of(vectors: np.ndarray) -> np.ndarray:
    """The last axis of `vectors` is (x, y)."""
    return np.hypot(vectors[..., 0], vectors[..., 1])


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / (lengths_of(vectors)[..., np.newaxis] + TINY)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cross product of vectors (x, y). It is positive if `second` points clockwise from `first` in an image."""
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def edges_of(quads: np.ndarray) -> np.ndarray:
    """The top, right, bottom and left edges as vectors, of one quad or of many."""
    return quads.take(_NEXT_CORNER, axis=-2) - quads


def mean_sides(quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The widths and the heights of quads. Each is the mean of two opposite edges."""
    top, right, bottom, left = lengths_of(edges_of(quads)).T
    return (top + bottom) / 2, (left + right) / 2


def outline_of(polygon: np.ndarray) -> np.ndarray:
    """The polygon without the repeated points that pad it. It has at least four points."""
    outline = without_padding(polygon)
    if len(outline) >= CORNERS:
        return outline
    return outline[np.minimum(np.arange(CORNERS), len(outline) - 1)]


def quads_around(outlines: Sequence[np.ndarray]) -> np.ndarray:
    """A quad stays as it is. Any other outline gives the smallest turned box around it, which starts where it does."""
    boxes = np.empty((len(outlines), CORNERS, 2), np.float32)
    ends = np.empty_like(boxes)  # the first and last points of the upper side, and then those of the lower side
    for number, outline in enumerate(outlines):
        is_quad = len(outline) == CORNERS
        boxes[number] = outline if is_quad else cv2.boxPoints(cv2.minAreaRect(outline.astype(np.int32)))
        half = len(outline) // 2
        ends[number] = outline.take([0, half - 1, half, -1], axis=0)
    distances = lengths_of(boxes[:, _TURNS] - ends[:, np.newaxis]).sum(axis=2)
    best_turns = _TURNS[distances.argmin(axis=1)]
    return boxes[np.arange(len(boxes))[:, np.newaxis], best_turns]


def width_and_height_of(quad: np.ndarray) -> tuple[float, float]:
    """For a single quad, this is several times quicker than `mean_sides`."""
    top_left, top_right, bottom_right, bottom_left = quad.tolist()
    width = (math.dist(top_left, top_right) + math.dist(bottom_left, bottom_right)) / 2
    height = (math.dist(top_left, bottom_left) + math.dist(top_right, bottom_right)) / 2
    return width, height


def short_side_of(outline: np.ndarray) -> float:
    """The smaller of the width and the height of the quad around the outline."""
    if len(outline) == CORNERS:
        return min(width_and_height_of(outline))
    _, sides, _ = cv2.minAreaRect(outline.astype(np.int32))
    return min(sides)


def quads_between(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Join two lines of n points into a row of n - 1 quads."""
    return np.concatenate([top[:-1], top[1:], bottom[1:], bottom[:-1]], axis=1).reshape(-1, CORNERS, 2)


def joined(rows_of_quads: list[np.ndarray]) -> np.ndarray:
    """All the quads in one array. The list may be empty."""
    return np.concatenate([np.empty((0, CORNERS, 2), np.float32), *rows_of_quads])


def rounded(points: np.ndarray) -> np.ndarray:
    """The nearest pixels, in the type that OpenCV draws."""
    return points.round().astype(np.int32)
