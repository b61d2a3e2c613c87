"""Move an image's pixels by a matrix.

Matrices are 3x3. As in OpenCV, a whole number is the center of a pixel, so an image starts at -0.5.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import box_corners


def outline_of_image(width: int, height: int) -> np.ndarray:
    return box_corners(-0.5, -0.5, width - 0.5, height - 0.5)


def resize_matrix(width: int, height: int, new_width: int, new_height: int) -> np.ndarray:
    """The matrix that moves each pixel as `cv2.resize` does."""
    x_scale = new_width / width
    y_scale = new_height / height
    return np.array([[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2], [0, 0, 1]])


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
    border_mode = cv2.BORDER_REPLICATE if border is None else cv2.BORDER_CONSTANT
    color = border or (0,)
    is_affine = matrix[2].tolist() == [0, 0, 1]
    if is_affine:
        cv2.warpAffine(source, matrix[:2], (width, height), out, cv2.INTER_LINEAR, border_mode, color)
    else:
        cv2.warpPerspective(source, matrix, (width, height), out, cv2.INTER_LINEAR, border_mode, color)
