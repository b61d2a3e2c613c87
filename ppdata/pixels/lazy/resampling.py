"""Move an image's pixels by a matrix.

Matrices are 3x3. As in OpenCV, a whole number is the center of a pixel, so an image starts at -0.5.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ppdata.pixels.kernels.bilinear import can_warp, warp_into
from ppdata.pixels.kernels.polygons import box_corners

_LAST_AFFINE_ROW = np.array([[0.0, 0.0, 1.0]])


def outline_of_image(width: int, height: int) -> np.ndarray:
    return box_corners(-0.5, -0.5, width - 0.5, height - 0.5)


def resize_matrix(width: int, height: int, new_width: int, new_height: int) -> np.ndarray:
    """The matrix that moves each pixel as `cv2.resize` does."""
    return resize_matrix_for_scales(new_width / width, new_height / height)


def resize_matrix_for_scales(x_scale: float, y_scale: float) -> np.ndarray:
    return np.array([[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2], [0, 0, 1]])


def as_square(matrix: np.ndarray) -> np.ndarray:
    """Add the last row to an affine matrix that has only two, as OpenCV's do."""
    return matrix if len(matrix) == 3 else np.concatenate([matrix, _LAST_AFFINE_ROW])


def inverse_of(matrix: np.ndarray) -> np.ndarray:
    _, inverse = cv2.invert(matrix)  # For so small a matrix, this is several times quicker than NumPy.
    return inverse


def is_resize(source: np.ndarray, matrix: np.ndarray, width: int, height: int) -> bool:
    """Whether the matrix only resizes the whole source to this size."""
    expected = resize_matrix(source.shape[1], source.shape[0], width, height)
    return bool(np.abs(matrix - expected).max() < 1e-9)


def resample(source: np.ndarray, matrix: np.ndarray, out: np.ndarray, border: Sequence[float] | None = None) -> None:
    """Fill `out` with the moved source. The space around the source gets `border`, or else the nearest edge pixel."""
    height, width = out.shape[:2]
    if is_resize(source, matrix, width, height):
        cv2.resize(source, (width, height), out)  # A warp would differ from PaddleOCR's Eval by one level.
        return
    warp_linearly(source, matrix, out, border)


def resample_spans(source: np.ndarray, matrix: np.ndarray, out: np.ndarray, spans: np.ndarray) -> None:
    """Fill only a part of each row of `out`. `spans` has the start and the stop of that part, for each row."""
    if can_warp(source) and can_warp(out):
        warp_into(source, inverse_of(matrix), out, None, spans)
        return
    pixels = np.empty(out.shape, out.dtype)
    warp_linearly(source, matrix, pixels, None)
    columns = np.arange(out.shape[1])
    is_in_a_span = (columns >= spans[:, :1]) & (columns < spans[:, 1:])
    out[is_in_a_span] = pixels[is_in_a_span]


def warp_linearly(source: np.ndarray, matrix: np.ndarray, out: np.ndarray, border: Sequence[float] | None) -> None:
    if can_warp(source) and can_warp(out):
        warp_into(source, inverse_of(matrix), out, border)
        return
    height, width = out.shape[:2]
    border_mode = cv2.BORDER_REPLICATE if border is None else cv2.BORDER_CONSTANT
    cv2.warpPerspective(source, matrix, (width, height), out, cv2.INTER_LINEAR, border_mode, border or (0,))
