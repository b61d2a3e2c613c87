"""The augmentation of ABINet (Fang et al., 2021), and SVTR's and PARSeq's variants of it.

PaddleOCR draws some strengths, and ABINet's kind of warp, once for a whole run. Here each sample draws its own.
"""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import ClassVar

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.limits import MAX_SIDE
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.imaug.common.color import ColorJitter
from ppdata.pixels.kernels.noise import add_gaussian, add_poisson
from ppdata.pixels.kernels.polygons import box_corners
from ppdata.pixels.kernels.warp import warp_replicating

_Step = Callable[[np.ndarray, Random], np.ndarray]

# A turned line needs a canvas that grows with the square of its length. A line of 2,000 pixels fits into this one.
_MAX_CANVAS_PIXELS = 16_000_000
# A canvas that would be larger is drawn at this size. That is still far more than a recognizer takes as its input.
_REDUCED_CANVAS_PIXELS = 2_000_000


def _around_zero(limit: float, rng: Random) -> float:
    """Beta(4, 4): the median of 7 uniform draws."""
    return (sorted([rng.random() for _ in range(7)])[3] - 0.5) * 2 * limit


def _mostly_small(limit: float, rng: Random) -> int:
    """Beta(1, 4), truncated."""
    return int((1 - rng.random() ** 0.25) * limit)


def _interpolation(rng: Random) -> int:
    return rng.getrandbits(2)  # nearest, linear, cubic or area


def _box_around(points: np.ndarray) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the smallest turned box."""
    xs, ys = cv2.boxPoints(cv2.minAreaRect(points)).astype(int).T.tolist()
    return min(xs), min(ys), max(xs), max(ys)


def _warp(image: np.ndarray, matrix: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """Warp onto a canvas of this size. If that canvas is too large, give the same picture at a smaller scale."""
    if width * height <= _MAX_CANVAS_PIXELS and max(width, height) <= MAX_SIDE:
        return warp_replicating(image, matrix, width, height, interpolation)
    scale = min(math.sqrt(_REDUCED_CANVAS_PIXELS / (width * height)), MAX_SIDE / max(width, height))

    # We shrink the image before the warp, because a warp that shrinks would skip thin strokes.
    old_height, old_width, _ = image.shape
    new_height, new_width = math.ceil(old_height * scale), math.ceil(old_width * scale)
    small_image = cv2.resize(image, (new_width, new_height), interpolation=cv2.INTER_AREA)

    from_small_image = np.linalg.inv(_resize_matrix(new_width / old_width, new_height / old_height))
    rows = len(matrix)  # An affine matrix has two rows, and a perspective matrix has three.
    to_small_canvas = _resize_matrix(scale, scale)
    square_matrix = np.eye(3)
    square_matrix[:rows] = matrix
    small_matrix = (to_small_canvas @ square_matrix @ from_small_image)[:rows]
    canvas_width, canvas_height = max(1, int(width * scale)), max(1, int(height * scale))
    return warp_replicating(small_image, small_matrix, canvas_width, canvas_height, interpolation)


def _resize_matrix(x_scale: float, y_scale: float) -> np.ndarray:
    """Where `cv2.resize` moves the center of each pixel."""
    return np.array([[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2], [0, 0, 1]])


def _warp_centered(image: np.ndarray, matrix: np.ndarray, width: int, height: int, rng: Random) -> np.ndarray:
    matrix[:, 2] += (width - image.shape[1]) / 2, (height - image.shape[0]) / 2
    return _warp(image, matrix, max(1, width), max(1, height), _interpolation(rng))


def _rotate(image: np.ndarray, rng: Random) -> np.ndarray:
    height, width, _ = image.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), _around_zero(45, rng), 1)
    cos, sin, _ = map(abs, matrix[0].tolist())
    return _warp_centered(image, matrix, int(height * sin + width * cos), int(height * cos + width * sin), rng)


def _shear(image: np.ndarray, rng: Random) -> np.ndarray:
    height, width, _ = image.shape
    angle, slant, rise = (math.radians(_around_zero(limit, rng)) for limit in (45, 45, 15))
    a, c = math.cos(angle - rise) / math.cos(rise), math.sin(angle - rise) / math.cos(rise)
    b, d = -a * math.tan(slant) - math.sin(angle), math.cos(angle) - c * math.tan(slant)
    x, y, scale = width / 2, height / 2, rng.uniform(0.5, 2)
    a, b, c, d = a / scale, b / scale, c / scale, d / scale
    matrix = np.array([[d, -b, x - d * x + b * y], [-c, a, y + c * x - a * y]])
    left, top, right, bottom = _box_around(cv2.transform(_corners(image)[None], matrix).astype(np.int32))
    return _warp_centered(image, matrix, right - left, bottom - top, rng)


def _tilt(image: np.ndarray, rng: Random) -> np.ndarray:
    height, width, _ = image.shape
    if min(height, width) < 2:
        return image
    inwards = [(x * _mostly_small(width / 4, rng), y * _mostly_small(height / 4, rng)) for x, y in _INWARDS]
    corners = _corners(image) + np.array(inwards, np.float32)
    left, top, right, bottom = _box_around(corners)
    left, top = max(left, 0), max(top, 0)
    matrix = cv2.getPerspectiveTransform(_corners(image), corners - np.array([left, top], np.float32))
    return _warp(image, matrix, max(1, right - left), max(1, bottom - top), _interpolation(rng))


_INWARDS = (1, 1), (-1, 1), (-1, -1), (1, -1)
_WARPS = _rotate, _shear, _tilt


def _corners(image: np.ndarray) -> np.ndarray:
    return box_corners(0, 0, image.shape[1] - 1, image.shape[0] - 1)


def _gaussian_noise(image: np.ndarray, rng: Random) -> np.ndarray:
    return add_gaussian(image, max(1, _mostly_small(20, rng)) ** 0.5, rng.getrandbits(32))


def _poisson_noise(image: np.ndarray, rng: Random) -> np.ndarray:
    return add_poisson(image, max(1, _mostly_small(20, rng)), rng.getrandbits(32))


def _motion_blur(image: np.ndarray, rng: Random) -> np.ndarray:
    if (size := _mostly_small(6, rng)) < 2:
        return image
    line = np.zeros((size, size))
    line[size // 2] = 1 / size
    turn = cv2.getRotationMatrix2D((size // 2, size // 2), rng.uniform(-90, 90), 1)
    return cv2.filter2D(image, -1, cv2.warpAffine(line, turn, (size, size)))


def _lose_resolution(image: np.ndarray, rng: Random) -> np.ndarray:
    """As if stretched to 512x128, halved some times by `cv2.pyrDown`, and resized back; without that large image."""
    if not (halvings := round(rng.uniform(0, 4))):
        return image
    height, width, _ = image.shape
    across, down, step = width / 512, height / 128, 1 << halvings
    # Each halving adds a variance of one pixel at its own scale. Of the ways to stretch, only cubic adds none itself.
    variance, is_cubic = (step * step - 1) / 3, _interpolation(rng) == cv2.INTER_CUBIC
    along_rows, along_columns = (_blur_kernel(variance * side * side - 0.12 * is_cubic) for side in (across, down))
    blurred = cv2.sepFilter2D(image, -1, along_rows, along_columns)
    to_source = np.array([[across * step, 0, (across - 1) / 2], [0, down * step, (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    small = cv2.warpAffine(blurred, to_source, (512 // step, 128 // step), None, flags, cv2.BORDER_REPLICATE)
    return cv2.resize(small, (width, height), interpolation=_interpolation(rng))


def _blur_kernel(variance: float) -> np.ndarray:
    if variance < 0.5:  # a sampled Gaussian this narrow would have too little
        return np.array([variance / 2, 1 - variance, variance / 2], np.float32)
    return cv2.getGaussianKernel(2 * math.ceil(2.7 * variance**0.5) + 1, variance**0.5, cv2.CV_32F)


@register_operator.add_built_in
@options
class ABINetRecAug(Operator):
    """A rotation, shear or tilt; noise, motion blur and lost resolution; and color jitter; each with a probability."""

    needs = (DECODED,)
    only_augments = True
    _deteriorations: ClassVar[Sequence[_Step]] = _gaussian_noise, _motion_blur, _lose_resolution

    geometry_p: Proportion = 0.5
    deterioration_p: Proportion = 0.25
    colorjitter_p: Proportion = 0.25

    def __post_init__(self) -> None:
        self._jitter = ColorJitter(brightness=0.5, contrast=0.5, saturation=0.5, hue=0.1)

    def apply(self, data: Sample, context: Context) -> Sample:
        rng, image = context.rng, color_image_of(data, self)
        steps: list[_Step] = []
        if rng.random() < self.geometry_p:
            steps += rng.sample(_WARPS, rng.randint(1, 3) if getattr(self, "aug_type", 0) else 1)
        if rng.random() < self.deterioration_p:
            steps += rng.sample(self._deteriorations, len(self._deteriorations))
        for step in steps:
            image = step(image, rng)
        for change in self._jitter.draw(rng) if rng.random() < self.colorjitter_p else ():
            image = change(image)
        data["image"] = image
        return data


@register_operator.add_built_in
@options
class SVTRRecAug(ABINetRecAug):
    """As `ABINetRecAug`. With `aug_type: 1`, one to three of the warps."""

    aug_type: int = 0


@register_operator.add_built_in
class ParseQRecAug(SVTRRecAug):
    """As `SVTRRecAug`, with Poisson noise too. PaddleOCR's further blur has a 1x1 kernel, and so does nothing."""

    _deteriorations = *SVTRRecAug._deteriorations, _poisson_noise
