"""Locality-aware non-maximum suppression (Zhou et al., 2017) for convex quadrilaterals, whose corners go clockwise."""

import numpy as np
from numba import float64

from ppdata.base.jit import helper, kernel, reads

_CORNERS = 4
_MAX_POINTS = 64  # Each of four cuts can at most double the points. Without rounding errors, it adds only one.


@helper
def _area(points: np.ndarray, count: int) -> float:
    twice_the_area = 0.0
    previous = count - 1
    for index in range(count):
        twice_the_area += points[previous, 0] * points[index, 1] - points[index, 0] * points[previous, 1]
        previous = index
    return abs(twice_the_area) / 2


@helper
def _cut(points: np.ndarray, count: int, quad: np.ndarray, edge: int, out: np.ndarray) -> int:
    """Write the part of a polygon that lies on the inner side of one edge of `quad`. Return its number of points."""
    start_x, start_y = quad[edge - 1, 0], quad[edge - 1, 1]
    edge_x, edge_y = quad[edge, 0] - start_x, quad[edge, 1] - start_y
    kept = 0
    previous = count - 1
    for index in range(count):
        depth_before = edge_x * (points[previous, 1] - start_y) - edge_y * (points[previous, 0] - start_x)
        depth = edge_x * (points[index, 1] - start_y) - edge_y * (points[index, 0] - start_x)
        if depth_before * depth < 0:
            share = depth_before / (depth_before - depth)
            for axis in range(2):
                out[kept, axis] = points[previous, axis] + share * (points[index, axis] - points[previous, axis])
            kept += 1
        if depth >= 0:
            out[kept, 0] = points[index, 0]
            out[kept, 1] = points[index, 1]
            kept += 1
        previous = index
    return kept


@helper
def _are_apart(quads: np.ndarray, first: int, second: int) -> bool:
    """A quick test, with the upright boxes around the two quads."""
    for axis in range(2):
        a, b, c, d = quads[first, 0, axis], quads[first, 1, axis], quads[first, 2, axis], quads[first, 3, axis]
        e, f, g, h = quads[second, 0, axis], quads[second, 1, axis], quads[second, 2, axis], quads[second, 3, axis]
        if max(a, b, c, d) <= min(e, f, g, h) or max(e, f, g, h) <= min(a, b, c, d):
            return True
    return False


@helper
def _overlap(first: np.ndarray, second: np.ndarray, space: np.ndarray) -> float:
    """The area of the intersection, divided by that of the union. `space` has room for two polygons."""
    count = _cut(first, _CORNERS, second, 0, space[0])
    for edge in range(1, _CORNERS):
        count = _cut(space[(edge - 1) % 2], count, second, edge, space[edge % 2])
    shared = _area(space[1], count)
    return shared / max(_area(first, _CORNERS) + _area(second, _CORNERS) - shared, 1e-9)


@kernel(reads(float64, 3), float64)
def merge_neighbors(quads: np.ndarray, max_overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """Average each quad into the one before it, if they overlap too much. Also give how many went into each result."""
    merged = np.empty(quads.shape)
    counts = np.zeros(len(quads), np.int64)
    space = np.empty((2, _MAX_POINTS, 2))
    last = -1
    for number in range(len(quads)):
        if last < 0 or _overlap(quads[number], merged[last], space) <= max_overlap:
            last += 1
        counts[last] += 1
        for corner in range(_CORNERS):
            for axis in range(2):
                total = quads[number, corner, axis]
                if counts[last] > 1:
                    total += merged[last, corner, axis] * (counts[last] - 1)
                merged[last, corner, axis] = total / counts[last]
    return merged[: last + 1], counts[: last + 1]


@kernel(reads(float64, 3), float64)
def suppress_overlaps(quads: np.ndarray, max_overlap: float) -> np.ndarray:
    """Give the indices of the quads to keep. A quad is dropped if it overlaps a kept, earlier quad too much."""
    kept = np.empty(len(quads), np.int64)
    kept_count = 0
    space = np.empty((2, _MAX_POINTS, 2))
    for number in range(len(quads)):
        is_kept = True
        for place in range(kept_count):
            other = kept[place]
            if not _are_apart(quads, number, other) and _overlap(quads[number], quads[other], space) > max_overlap:
                is_kept = False
                break
        if is_kept:
            kept[kept_count] = number
            kept_count += 1
    return kept[:kept_count]
