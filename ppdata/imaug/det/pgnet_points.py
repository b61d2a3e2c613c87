"""The points at which PGNet reads a word. They are pixels (x, y) of the maps, in the order of reading."""

from itertools import pairwise

import cv2
import numpy as np

from ppdata.imaug.det.geometry.bands import sides_of
from ppdata.imaug.det.geometry.quads import TINY, quad_around
from ppdata.pixels.kernels.thinning import thinned

_MIN_SKELETON_POINTS = 3
_MIN_POINTS_TO_SORT_IN_HALVES = 16
_EXTENSION_RATIO = 0.15  # A skeleton grows at each end by up to twice this share of a character's width.

Point = tuple[int, int]


def points_on_center_line(outline: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The pixels of the line midway between the word's upper and lower sides."""
    line = np.zeros(size, np.uint8)
    cv2.polylines(line, [sides_of(outline).center.astype(np.int32)], isClosed=False, color=(1,))
    points = _pixels_of(line)
    top_left, top_right, bottom_right, bottom_left = quad_around(outline)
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
    line = [(x, y) for x, y in points[order].tolist()]
    steps = steps[order]

    end_count = max(len(line) // 3, 2)
    backward = -steps[:end_count].sum(axis=0) / end_count
    forward = steps[-end_count:].sum(axis=0) / end_count
    character_width = (np.hypot(*backward) + np.hypot(*forward)) / 2
    max_count = 2 * max(1, int(character_width * _EXTENSION_RATIO))
    before = _extension(line[0], backward, max_count, band_mask)
    after = _extension(line[-1], forward, max_count, band_mask)
    return np.array(_without_gaps(before[::-1] + line + after))


def _pixels_of(mask: np.ndarray) -> np.ndarray:
    y, x = mask.nonzero()
    return np.column_stack([x, y])


def _reading_order(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Sort along the mean direction. A long word may be curved, so each half is then sorted along its own."""

    def sort(indices: np.ndarray) -> np.ndarray:
        return indices[(points[indices] @ steps[indices].sum(axis=0)).argsort(kind="stable")]

    order = sort(np.arange(len(points)))
    if len(order) < _MIN_POINTS_TO_SORT_IN_HALVES:
        return order
    middle = len(order) // 2
    return np.concatenate([sort(order[:middle]), sort(order[middle:])])


def _extension(end: Point, direction: np.ndarray, max_count: int, band_mask: np.ndarray) -> list[Point]:
    """Thinning shortens a band. These are the pixels that lead on from one end of the skeleton, inside the band."""
    height, width = band_mask.shape
    step_x, step_y = (direction / (np.hypot(*direction) + TINY)).tolist()
    points = [end]
    for count in range(1, max_count + 1):
        x = round(end[0] + step_x * count)
        y = round(end[1] + step_y * count)
        is_in_the_band = 0 <= x < width and 0 <= y < height and band_mask[y, x]
        if not is_in_the_band:
            break
        if (x, y) != points[-1]:
            points.append((x, y))
    return points[1:]


def _without_gaps(line: list[Point]) -> list[Point]:
    """Add pixels wherever two points in a row do not touch."""
    points = line[:1]
    for (x, y), (next_x, next_y) in pairwise(line):
        count = max(abs(next_x - x), abs(next_y - y))
        for step in range(1, count):
            points.append((x + (next_x - x) * step // count, y + (next_y - y) * step // count))
        points.append((next_x, next_y))
    return points
