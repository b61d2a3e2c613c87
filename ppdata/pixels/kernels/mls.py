"""Warp an image by moving least squares (Schaefer, McPhail and Warren, 2006), in its similarity form.

A warp moves a few control points. Every other point is turned, scaled and shifted in the way that best fits the
control points near it. Points are complex numbers, x + yj, so that turning and scaling are one multiplication.
"""

from collections.abc import Iterable

import numpy as np
from numba import complex128, int64

from ppdata.base.jit import helper, kernel, reads
from ppdata.pixels.kernels.bilinear import remap

# The warp is solved only at the nodes of a grid, and is interpolated between them. The spacing of the nodes changes
# the result, so we use PaddleOCR's.
_CELL_PIXELS = 100

# Where the control points are in the source, and where they are in the result.
ControlPoints = tuple[list[complex], list[complex]]


def warp_by_points(image: np.ndarray, warps: Iterable[ControlPoints]) -> np.ndarray:
    """Apply the warps to an HxWx3 uint8 image, one after the other."""
    image = np.ascontiguousarray(image)
    height, width, _ = image.shape
    for points in warps:
        places = places_in_source(np.array(points, np.complex128), height, width)
        image = remap(image, places)  # It rounds down, as PaddleOCR does.
    return image


@helper
def _squared_length(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


@helper
def _displacement(point: complex, origins: np.ndarray, moved: np.ndarray) -> complex:
    """The step from `point` in the result to the place in the source that it shows.

    This is a weighted least-squares fit. A control point's weight is 1 divided by its squared distance from `point`.
    """
    total_weight = 0.0
    moved_sum = 0j
    origin_sum = 0j
    product_sum = 0j
    for number in range(len(moved)):
        offset = moved[number] - point
        squared_distance = _squared_length(offset)
        if squared_distance == 0:
            return complex(origins[number] - point)
        weight = 1 / squared_distance
        total_weight += weight
        moved_sum += weight * offset
        origin_sum += weight * origins[number]
        product_sum += weight * offset.conjugate() * origins[number]
    moved_center = moved_sum * (1 / total_weight)
    origin_center = origin_sum * (1 / total_weight)
    # The weighted sum of squared distances from `moved_center`. From `point`, each control point adds exactly 1.
    spread = len(moved) - total_weight * _squared_length(moved_center)
    turn_and_scale = (product_sum - moved_sum.conjugate() * origin_center) * (1 / spread)
    return origin_center - turn_and_scale * moved_center - point


@helper
def _solve_grid(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """The displacement at each node. The last nodes lie on the image's right and bottom edges."""
    grid = np.empty(((height - 1) // _CELL_PIXELS + 2, (width - 1) // _CELL_PIXELS + 2), np.complex128)
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            node = complex(min(column * _CELL_PIXELS, width - 1), min(row * _CELL_PIXELS, height - 1))
            grid[row, column] = _displacement(node, points[0], points[1])
    return grid


@helper
def _fraction_of_cell(position: int, length: int) -> float:
    """How far a pixel is into its cell, from 0 to 1. The last cell may be smaller than the others."""
    cell_start = position // _CELL_PIXELS * _CELL_PIXELS
    return (position - cell_start) / min(_CELL_PIXELS, length - cell_start)


@helper
def _interpolate_grid_rows(grid: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """For every x on each row of the grid, give the x in the source, and the step in y."""
    source_xs = np.empty((len(grid), width), np.float32)
    y_steps = np.empty((len(grid), width), np.float32)
    for row in range(len(grid)):
        for x in range(width):
            column = x // _CELL_PIXELS
            step = grid[row, column] + (grid[row, column + 1] - grid[row, column]) * _fraction_of_cell(x, width)
            source_xs[row, x] = x + step.real
            y_steps[row, x] = step.imag
    return source_xs, y_steps


@kernel(reads(complex128, 2), int64, int64)
def places_in_source(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """For each pixel of the result, the x and the y of the place that it shows. The shape is (2, height, width)."""
    source_xs, y_steps = _interpolate_grid_rows(_solve_grid(points, height, width), width)
    places = np.empty((2, height, width), np.float32)
    for y in range(height):
        above = y // _CELL_PIXELS
        below = above + 1
        fraction = np.float32(_fraction_of_cell(y, height))
        for x in range(width):
            places[0, y, x] = source_xs[above, x] + (source_xs[below, x] - source_xs[above, x]) * fraction
            places[1, y, x] = y_steps[above, x] + (y_steps[below, x] - y_steps[above, x]) * fraction + np.float32(y)
    return places
