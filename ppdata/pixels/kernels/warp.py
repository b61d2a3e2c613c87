"""Warping an image by a matrix."""

import cv2
import numpy as np


def warp_replicating(image: np.ndarray, matrix: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """Warp by a 2x3 affine matrix or a 3x3 perspective matrix. The image's edge pixels fill the space around it."""
    if len(matrix) == 2:
        return cv2.warpAffine(image, matrix, (width, height), None, interpolation, cv2.BORDER_REPLICATE)
    return cv2.warpPerspective(image, matrix, (width, height), None, interpolation, cv2.BORDER_REPLICATE)
