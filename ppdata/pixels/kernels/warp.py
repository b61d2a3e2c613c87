"""Warping small images. OpenCV's cubic warp takes nearly twice as long as this one."""

from typing import Any

import cv2
import numpy as np
from numba import float64, uint32

from ppdata.base.jit import helper, kernel, reads, writes

_CUBIC = np.float32(-0.75)  # OpenCV's


def warp_replicating(image: np.ndarray, matrix: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """As OpenCV warps an HxWx3 uint8 image by a 2x3 or 3x3 matrix with BORDER_REPLICATE, to within a level."""
    if interpolation != cv2.INTER_CUBIC:
        warp: Any = cv2.warpAffine if len(matrix) == 2 else cv2.warpPerspective
        return warp(image, matrix, (width, height), None, interpolation, cv2.BORDER_REPLICATE)
    inverse = cv2.invert(np.vstack([matrix, [0, 0, 1]])[:3])[1]
    # With a pixel in one 32-bit word, a neighbor is one load.
    source = cv2.copyMakeBorder(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), 2, 3, 2, 3, cv2.BORDER_REPLICATE)
    target = np.empty((height, width, 4), np.uint8)
    _warp(source.view(np.uint32), inverse, target.view(np.uint32))
    return cv2.cvtColor(target, cv2.COLOR_BGRA2BGR)


@helper
def _weigh(fractions: np.ndarray, weights: np.ndarray) -> None:
    one = np.float32(1)
    first, second, third, fourth = weights[0], weights[1], weights[2], weights[3]
    for x in range(len(fractions)):
        near, far = fractions[x], one - fractions[x]
        first[x], fourth[x] = _CUBIC * near * far * far, _CUBIC * far * near * near
        second[x] = ((_CUBIC + one + one) * near - (_CUBIC + one + one + one)) * near * near + one
        third[x] = one - first[x] - second[x] - fourth[x]


@helper
def _level(value: np.float32) -> np.int32:
    return min(np.int32(255), max(np.int32(0), np.int32(value + np.float32(0.5))))


@kernel((reads(uint32, 3), reads(float64, 2), writes(uint32, 3)))
def _warp(source: np.ndarray, inverse: np.ndarray, target: np.ndarray) -> None:
    """Short loops along a row, so that all but the loads are vectorized. `source` has its border."""
    stride, width = source.shape[1], target.shape[1]
    pixels, m = source.reshape(-1), inverse.astype(np.float32)
    offsets, taps = np.empty(width, np.uint32), np.empty(width, np.uint32)
    fx, fy = np.empty(width, np.float32), np.empty(width, np.float32)
    across, down = np.empty((4, width), np.float32), np.empty((4, width), np.float32)
    blue, green, red = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    zero, one, last_x, last_y = np.float32(0), np.float32(1), np.float32(stride - 4), np.float32(len(source) - 4)
    xx, yx, wx = m[0, 0], m[1, 0], m[2, 0]
    for y in range(len(target)):
        x0, y0, w0 = (
            m[0, 1] * np.float32(y) + m[0, 2],
            m[1, 1] * np.float32(y) + m[1, 2],
            m[2, 1] * np.float32(y) + m[2, 2],
        )
        for x in range(width):
            depth = max(wx * np.float32(x) + w0, np.float32(1e-6))
            at_x = min(max((xx * np.float32(x) + x0) / depth + one, zero), last_x)
            at_y = min(max((yx * np.float32(x) + y0) / depth + one, zero), last_y)
            left, top = np.int32(at_x), np.int32(at_y)
            fx[x], fy[x], offsets[x] = at_x - np.float32(left), at_y - np.float32(top), top * stride + left
        _weigh(fx, across)
        _weigh(fy, down)
        blue[:] = green[:] = red[:] = zero
        for row in range(4):
            for column in range(4):
                shifted, by_row, by_column = pixels[row * stride + column :], down[row], across[column]
                for x in range(width):
                    taps[x] = shifted[offsets[x]]
                for x in range(width):
                    weight, tap = by_row[x] * by_column[x], np.int32(taps[x])
                    blue[x] += np.float32(np.int32(tap & 255)) * weight
                    green[x] += np.float32(np.int32((tap >> 8) & 255)) * weight
                    red[x] += np.float32(np.int32((tap >> 16) & 255)) * weight
        out = target.reshape(-1, width)[y]
        for x in range(width):
            out[x] = _level(blue[x]) | (_level(green[x]) << 8) | (_level(red[x]) << 16)
