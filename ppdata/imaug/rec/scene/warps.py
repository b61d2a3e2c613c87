"""Three random warps. Each draws the line on a new canvas, whose size follows the warped line."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.base.limits import MAX_SIDE
from ppdata.imaug.rec.scene.draws import pick_around_zero, pick_interpolation, pick_mostly_small
from ppdata.imaug.rec.tia import INWARD_SIGNS
from ppdata.pixels.kernels.polygons import box_corners
from ppdata.pixels.lazy.resampling import as_square, resize_matrix_for_scales, warp_linearly

_MAX_ROTATION_DEGREES = 45
_MAX_X_SHEAR_DEGREES = 45
_MAX_Y_SHEAR_DEGREES = 15
_MIN_SCALE = 0.5
_MAX_SCALE = 2

# A rotated line needs a canvas that grows with the square of its length. A line of 2,000 pixels fits into this one.
_MAX_CANVAS_PIXELS = 16_000_000
# A canvas that would be larger is drawn at this size. That is still far more than a recognizer takes as its input.
_REDUCED_CANVAS_PIXELS = 2_000_000


class _Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def rotate(image: np.ndarray, rng: Random) -> np.ndarray:
    height, width, _ = image.shape
    degrees = pick_around_zero(_MAX_ROTATION_DEGREES, rng)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    cos, sin, _ = np.abs(matrix[0]).tolist()
    canvas_width = int(height * sin + width * cos)
    canvas_height = int(height * cos + width * sin)
    return _warp_centered(image, matrix, canvas_width, canvas_height, rng)


def shear(image: np.ndarray, rng: Random) -> np.ndarray:
    """Shear along both axes, rotate and scale, all around the image's center."""
    height, width, _ = image.shape
    angle = math.radians(pick_around_zero(_MAX_ROTATION_DEGREES, rng))
    x_shear = math.radians(pick_around_zero(_MAX_X_SHEAR_DEGREES, rng))
    y_shear = math.radians(pick_around_zero(_MAX_Y_SHEAR_DEGREES, rng))
    scale = rng.uniform(_MIN_SCALE, _MAX_SCALE)

    # The matrix [[a, b], [c, d]] rotates and shears. Its determinant is 1.
    a = math.cos(angle - y_shear) / math.cos(y_shear)
    c = math.sin(angle - y_shear) / math.cos(y_shear)
    b = -a * math.tan(x_shear) - math.sin(angle)
    d = math.cos(angle) - c * math.tan(x_shear)

    # As PaddleOCR does, we warp with its inverse, [[d, -b], [-c, a]], divided by the scale.
    x_from_x = d / scale
    x_from_y = -b / scale
    y_from_x = -c / scale
    y_from_y = a / scale

    # These shifts keep the center in its place.
    center_x = width / 2
    center_y = height / 2
    x_shift = center_x - x_from_x * center_x - x_from_y * center_y
    y_shift = center_y - y_from_x * center_x - y_from_y * center_y
    matrix = np.array([[x_from_x, x_from_y, x_shift], [y_from_x, y_from_y, y_shift]])

    warped_corners = cv2.transform(_corners(image)[np.newaxis], matrix)
    box = _box_around(warped_corners.astype(np.int32))
    return _warp_centered(image, matrix, box.right - box.left, box.bottom - box.top, rng)


def tilt(image: np.ndarray, rng: Random) -> np.ndarray:
    """Change the perspective, by moving each corner inward by up to a quarter of the width and of the height."""
    height, width, _ = image.shape
    if min(height, width) < 2:  # Such an image has no four different corners.
        return image
    shifts = []
    for x_sign, y_sign in INWARD_SIGNS:
        x_shift = x_sign * pick_mostly_small(width / 4, rng)
        y_shift = y_sign * pick_mostly_small(height / 4, rng)
        shifts.append((x_shift, y_shift))
    corners = _corners(image)
    moved_corners = corners + np.array(shifts, np.float32)

    box = _box_around(moved_corners)
    left = max(box.left, 0)
    top = max(box.top, 0)
    corners_on_canvas = moved_corners - np.array([left, top], np.float32)
    matrix = cv2.getPerspectiveTransform(corners, corners_on_canvas)
    canvas_width = max(1, box.right - left)
    canvas_height = max(1, box.bottom - top)
    return _warp(image, matrix, canvas_width, canvas_height, pick_interpolation(rng))


WARPS = (rotate, shear, tilt)


def _corners(image: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    return box_corners(0, 0, width - 1, height - 1)


def _box_around(points: np.ndarray) -> _Box:
    """Find the smallest rotated rectangle around the points, and return the upright box around that rectangle."""
    rectangle_corners = cv2.boxPoints(cv2.minAreaRect(points)).astype(int)
    xs, ys = rectangle_corners.T.tolist()
    return _Box(min(xs), min(ys), max(xs), max(ys))


def _warp_centered(image: np.ndarray, matrix: np.ndarray, width: int, height: int, rng: Random) -> np.ndarray:
    """Warp so that the image's center lands on the center of a canvas of this size. This changes `matrix`."""
    matrix[0, 2] += (width - image.shape[1]) / 2
    matrix[1, 2] += (height - image.shape[0]) / 2
    return _warp(image, matrix, max(1, width), max(1, height), pick_interpolation(rng))


def _warp(image: np.ndarray, matrix: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """Warp onto a canvas of this size. If that canvas is too large, give the same picture at a smaller scale."""
    if width * height <= _MAX_CANVAS_PIXELS and max(width, height) <= MAX_SIDE:
        return _warp_replicating(image, matrix, width, height, interpolation)
    scale_for_area = math.sqrt(_REDUCED_CANVAS_PIXELS / (width * height))
    scale_for_side = MAX_SIDE / max(width, height)
    scale = min(scale_for_area, scale_for_side)

    # We shrink the image before the warp, because a warp that shrinks would skip thin strokes.
    old_height, old_width, _ = image.shape
    new_height = math.ceil(old_height * scale)
    new_width = math.ceil(old_width * scale)
    small_image = cv2.resize(image, (new_width, new_height), interpolation=cv2.INTER_AREA)

    from_small_image = np.linalg.inv(resize_matrix_for_scales(new_width / old_width, new_height / old_height))
    to_small_canvas = resize_matrix_for_scales(scale, scale)
    rows = len(matrix)  # An affine matrix has two rows, and a perspective matrix has three.
    small_matrix = (to_small_canvas @ as_square(matrix) @ from_small_image)[:rows]
    canvas_width = max(1, int(width * scale))
    canvas_height = max(1, int(height * scale))
    return _warp_replicating(small_image, small_matrix, canvas_width, canvas_height, interpolation)


def _warp_replicating(image: np.ndarray, matrix: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """Warp by a 2x3 affine matrix or a 3x3 perspective matrix. The image's edge pixels fill the space around it."""
    is_linear = interpolation in (cv2.INTER_LINEAR, cv2.INTER_AREA)  # OpenCV's warps take "area" to mean "linear".
    if is_linear:
        canvas = np.empty((height, width, 3), np.uint8)
        warp_linearly(image, as_square(matrix), canvas, None)
        return canvas
    if len(matrix) == 2:
        return cv2.warpAffine(image, matrix, (width, height), None, interpolation, cv2.BORDER_REPLICATE)
    return cv2.warpPerspective(image, matrix, (width, height), None, interpolation, cv2.BORDER_REPLICATE)
