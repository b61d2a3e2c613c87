"""Warp an image by moving least squares (Schaefer, McPhail and Warren, 2006), in its similarity form.

A warp moves a few control points. Every other point is turned, scaled and shifted in the way that best fits the
control points near it. Points are complex numbers, x + yj, so that turning and scaling are one multiplication.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numba import complex128, uint32

from ppdata.base.jit import helper, kernel, reads, writes

# The warp is solved only at the nodes of a grid, and is interpolated between them. The spacing of the nodes changes
# the result, so we use PaddleOCR's.
_CELL_PIXELS = 100

# Where the control points are in the source, and where they are in the result.
ControlPoints = tuple[list[complex], list[complex]]


def warp_by_points(image: np.ndarray, warps: Iterable[ControlPoints]) -> np.ndarray:
    """Apply the warps to an HxWx3 uint8 image, one after the other."""
    # With a fourth channel, a pixel is one 32-bit number, and one load fetches it.
    source = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).view(np.uint32)
    target = np.empty_like(source)
    for points in warps:
        _warp(source, np.array(points, np.complex128), target)
        source, target = target, source
    return cv2.cvtColor(source.view(np.uint8), cv2.COLOR_BGRA2BGR)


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


@helper
def _between(first: np.float32, second: np.float32, fraction: np.float32) -> np.float32:
    return first + (second - first) * fraction


@helper
def _level(pixel: np.uint32, shift: int) -> np.float32:
    """The channel that starts at bit `shift`."""
    return np.float32(np.int32((pixel >> np.uint32(shift)) & np.uint32(255)))


@helper
def _mix_channel(neighbors: tuple[np.uint32, ...], across: np.float32, down: np.float32, shift: int) -> np.uint32:
    """Interpolate the channel that starts at bit `shift`. The result is rounded down, as in PaddleOCR."""
    top_left, top_right, bottom_left, bottom_right = neighbors
    top = _between(_level(top_left, shift), _level(top_right, shift), across)
    bottom = _between(_level(bottom_left, shift), _level(bottom_right, shift), across)
    return np.uint32(np.int32(_between(top, bottom, down)) << shift)


@kernel(reads(uint32, 3), reads(complex128, 2), writes(uint32, 3))
def _warp(source: np.ndarray, points: np.ndarray, target: np.ndarray) -> None:
    """Make each row in three loops: find the places in the source, fetch their neighbors, and mix those.

    The compiler vectorizes the first and the last loop. In a single loop, the scattered loads would prevent that.
    """
    height, width, _ = source.shape
    if height < 2 or width < 2:
        raise ValueError("a warp needs at least 2x2 pixels")
    source_xs, y_steps = _interpolate_grid_rows(_solve_grid(points, height, width), width)

    # The same index into these four views gives the four neighbors of a place.
    pixels = source.reshape(-1)
    pixels_right = pixels[1:]
    pixels_below = pixels[width:]
    pixels_below_right = pixels[width + 1 :]

    # These hold one row's values between the loops.
    indices = np.empty(width, np.uint32)
    across = np.empty(width, np.float32)
    down = np.empty(width, np.float32)
    top_left = np.empty(width, np.uint32)
    top_right = np.empty(width, np.uint32)
    bottom_left = np.empty(width, np.uint32)
    bottom_right = np.empty(width, np.uint32)

    zero = np.float32(0)
    last_x = np.float32(width - 1)
    last_y = np.float32(height - 1)
    for y in range(height):
        grid_row = y // _CELL_PIXELS
        fraction = np.float32(_fraction_of_cell(y, height))
        xs_above, xs_below = source_xs[grid_row], source_xs[grid_row + 1]
        steps_above, steps_below = y_steps[grid_row], y_steps[grid_row + 1]
        for x in range(width):
            source_x = _between(xs_above[x], xs_below[x], fraction)
            source_y = _between(steps_above[x], steps_below[x], fraction) + np.float32(y)
            inside_x = min(max(source_x, zero), last_x)
            inside_y = min(max(source_y, zero), last_y)
            left = min(np.int32(inside_x), np.int32(width - 2))
            top = min(np.int32(inside_y), np.int32(height - 2))
            across[x] = inside_x - np.float32(left)
            down[x] = inside_y - np.float32(top)
            indices[x] = top * width + left

        for x in range(width):
            index = indices[x]
            neighbors = pixels[index], pixels_right[index], pixels_below[index], pixels_below_right[index]
            top_left[x], top_right[x], bottom_left[x], bottom_right[x] = neighbors

        out = target.reshape(height, width)[y]
        for x in range(width):
            neighbors = top_left[x], top_right[x], bottom_left[x], bottom_right[x]
            blue = _mix_channel(neighbors, across[x], down[x], 0)
            green = _mix_channel(neighbors, across[x], down[x], 8)
            red = _mix_channel(neighbors, across[x], down[x], 16)
            out[x] = blue | green | red
