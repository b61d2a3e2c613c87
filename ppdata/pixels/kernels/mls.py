"""Warping by moving least squares (Schaefer, McPhail and Warren, 2006), in its similarity form.

Points are complex numbers, x + yj, so that a rotation with scaling is one product.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numba import complex128, uint32

from ppdata.base.jit import helper, kernel, reads, writes

# The warp is solved on a grid and interpolated between. The spacing shapes the result, and this one is PaddleOCR's.
_CELL = 100

ControlPoints = tuple[list[complex], list[complex]]


def warp_by_points(image: np.ndarray, warps: Iterable[ControlPoints]) -> np.ndarray:
    """Apply to an HxWx3 uint8 image, in turn, warps that each move some points (from, to)."""
    # With a pixel in one 32-bit word, a neighbor is one load.
    source = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).view(np.uint32)
    target = np.empty_like(source)
    for points in warps:
        _warp(source, np.array(points, np.complex128), target)
        source, target = target, source
    return cv2.cvtColor(source.view(np.uint8), cv2.COLOR_BGRA2BGR)


@helper
def _displacement(point: complex, origins: np.ndarray, moved: np.ndarray) -> complex:
    """From `point` in the result to the place in the source that it shows."""
    total = spread = 0.0
    moved_sum = origin_sum = product_sum = 0j
    for k in range(len(moved)):
        offset = moved[k] - point
        distance = offset.real**2 + offset.imag**2
        if distance == 0:
            return complex(origins[k] - point)
        weight = 1 / distance
        total += weight
        spread += 1
        moved_sum += weight * offset
        origin_sum += weight * origins[k]
        product_sum += weight * offset.conjugate() * origins[k]
    moved_center, origin_center = moved_sum * (1 / total), origin_sum * (1 / total)
    spread -= total * (moved_center.real**2 + moved_center.imag**2)
    similarity = (product_sum - moved_sum.conjugate() * origin_center) * (1 / spread)
    return origin_center - similarity * moved_center - point


@helper
def _level(pixel: np.uint32, shift: int) -> np.float32:
    return np.float32(np.int32((pixel >> np.uint32(shift)) & np.uint32(255)))


@helper
def _blend(a: np.uint32, b: np.uint32, c: np.uint32, d: np.uint32, fx: float, fy: float, shift: int) -> np.uint32:
    """One channel between four neighbors. It is truncated, not rounded, as in PaddleOCR."""
    top = _level(a, shift) + (_level(b, shift) - _level(a, shift)) * fx
    bottom = _level(c, shift) + (_level(d, shift) - _level(c, shift)) * fx
    return np.uint32(np.int32(top + (bottom - top) * fy) << shift)


@kernel((reads(uint32, 3), reads(complex128, 2), writes(uint32, 3)))
def _warp(source: np.ndarray, points: np.ndarray, target: np.ndarray) -> None:
    height, width, _ = source.shape
    if height < 2 or width < 2:
        raise ValueError("a warp needs at least 2x2 pixels")
    grid = np.empty(((height - 1) // _CELL + 2, (width - 1) // _CELL + 2), np.complex128)
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            node = complex(min(column * _CELL, width - 1), min(row * _CELL, height - 1))
            grid[row, column] = _displacement(node, points[0], points[1])

    # Each grid row's displacement at every x.
    along_x, along_y = np.empty((len(grid), width), np.float32), np.empty((len(grid), width), np.float32)
    for row in range(len(grid)):
        for x in range(width):
            column = x // _CELL
            fraction = (x - column * _CELL) / min(_CELL, width - column * _CELL)
            shift = grid[row, column] + (grid[row, column + 1] - grid[row, column]) * fraction
            along_x[row, x], along_y[row, x] = x + shift.real, shift.imag

    # Three short loops a row: the first and last are vectorized, which the loads between them would prevent.
    pixels, pixels_right = source.reshape(-1), source.reshape(-1)[1:]
    below, below_right = pixels[width:], pixels[width + 1 :]
    offsets = np.empty(width, np.uint32)
    fx, fy = np.empty(width, np.float32), np.empty(width, np.float32)
    a, b, c, d = np.empty_like(offsets), np.empty_like(offsets), np.empty_like(offsets), np.empty_like(offsets)
    zero, last_x, last_y = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for y in range(height):
        row = y // _CELL
        down = np.float32((y - row * _CELL) / min(_CELL, height - row * _CELL))
        x_above, x_below, y_above, y_below = along_x[row], along_x[row + 1], along_y[row], along_y[row + 1]
        for x in range(width):
            at_x = min(max(x_above[x] + (x_below[x] - x_above[x]) * down, zero), last_x)
            at_y = min(max(y_above[x] + (y_below[x] - y_above[x]) * down + np.float32(y), zero), last_y)
            left, top = min(np.int32(at_x), np.int32(width - 2)), min(np.int32(at_y), np.int32(height - 2))
            fx[x], fy[x] = at_x - np.float32(left), at_y - np.float32(top)
            offsets[x] = top * width + left
        for x in range(width):
            at = offsets[x]
            a[x], b[x], c[x], d[x] = pixels[at], pixels_right[at], below[at], below_right[at]
        out = target.reshape(height, width)[y]
        for x in range(width):
            out[x] = (
                _blend(a[x], b[x], c[x], d[x], fx[x], fy[x], 0)
                | _blend(a[x], b[x], c[x], d[x], fx[x], fy[x], 8)
                | _blend(a[x], b[x], c[x], d[x], fx[x], fy[x], 16)
            )
