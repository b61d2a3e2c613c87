"""The points at which PGNet reads a word. They are pixels (x, y) of the maps, in the order of reading."""

import math

import cv2
import numpy as np

from ppdata.imaug.det.geometry.bands import sides_of
from ppdata.imaug.det.geometry.quads import TINY, quads_around
from ppdata.pixels.kernels.thinning import thinned

_MIN_SKELETON_POINTS = 3
_MIN_POINTS_TO_SORT_IN_HALVES = 16
_EXTENSION_RATIO = 0.15  # A skeleton grows at each end by up to twice this share of a character's width.


def points_on_center_line(outline: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The pixels of the line midway between the word's upper and lower sides."""
    line = np.zeros(size, np.uint8)
    cv2.polylines(line, [sides_of(outline).center.astype(np.int32)], isClosed=False, color=(1,))
    points = _pixels_of(line)
    top_left, top_right, bottom_right, bottom_left = quads_around([outline])[0]
    forward = top_right + bottom_right - top_left - bottom_left
    return points[(points @ forward).argsort(kind="stable")]


def points_on_skeleton(band_mask: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The pixels that PGNet's post-processing finds in a predicted band. For a tiny band, there are none.

    `directions` has the step (x, y) from one character to the next, for each pixel of the word.
    """
    left, top, width, height = cv2.boundingRect(band_mask)
    if width == 0:
        return np.empty((0, 2), np.intp)
    skeleton = thinned(np.ascontiguousarray(band_mask[top : top + height, left : left + width]))
    _, pieces = cv2.connectedComponents(skeleton, connectivity=8)
    points = _pixels_of(pieces == 1) + np.array([left, top])
    if len(points) < _MIN_SKELETON_POINTS:
        return points[:0]
    steps = directions[points[:, 1], points[:, 0]]
    order = _reading_order(points, steps)
    line = points.take(order, axis=0)
    steps = steps.take(order, axis=0)

    end_count = max(len(line) // 3, 2)
    backward = -steps[:end_count].sum(axis=0) / end_count
    forward = steps[-end_count:].sum(axis=0) / end_count
    character_width = (math.hypot(*backward.tolist()) + math.hypot(*forward.tolist())) / 2
    max_count = 2 * max(1, int(character_width * _EXTENSION_RATIO))
    before = _extension(line[0], backward, max_count, band_mask)
    after = _extension(line[-1], forward, max_count, band_mask)
    return _without_gaps(np.concatenate([before[::-1], line, after]))


def _pixels_of(mask: np.ndarray) -> np.ndarray:
    points = cv2.findNonZero(mask.view(np.uint8))
    return np.empty((0, 2), np.int32) if points is None else points.reshape(-1, 2)


def _reading_order(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Sort along the mean direction. A long word may be curved, so each half is then sorted along its own."""
    order = _order_along(points, steps)
    if len(order) < _MIN_POINTS_TO_SORT_IN_HALVES:
        return order
    middle = len(order) // 2
    halves = (order[:middle], order[middle:])
    return np.concatenate([half[_order_along(points.take(half, 0), steps.take(half, 0))] for half in halves])


def _order_along(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return points.dot(np.add.reduce(steps)).argsort(kind="stable")


def _extension(end: np.ndarray, direction: np.ndarray, max_count: int, band_mask: np.ndarray) -> np.ndarray:
    """Thinning shortens a band. These are the pixels that lead on from one end of the skeleton, inside the band."""
    height, width = band_mask.shape
    end_x, end_y = end.tolist()
    direction_x, direction_y = direction.tolist()
    length = math.hypot(direction_x, direction_y) + TINY
    points = [(end_x, end_y)]
    for count in range(1, max_count + 1):
        x = round(end_x + direction_x / length * count)
        y = round(end_y + direction_y / length * count)
        is_in_the_band = 0 <= x < width and 0 <= y < height and band_mask[y, x]
        if not is_in_the_band:
            break
        if (x, y) != points[-1]:
            points.append((x, y))
    return np.array(points)[1:]


def _without_gaps(line: np.ndarray) -> np.ndarray:
    """Add pixels wherever two points in a row do not touch."""
    steps = np.abs(line[1:] - line[:-1])
    if steps.max() <= 1:
        return line
    counts = np.maximum(steps[:, 0], steps[:, 1])
    for gap in np.flatnonzero(counts > 1)[::-1].tolist():
        start, stop, count = line[gap], line[gap + 1], counts[gap]
        between = start + (stop - start) * np.arange(1, count)[:, np.newaxis] // count
        line = np.concatenate([line[: gap + 1], between, line[gap + 1 :]])
    return line
