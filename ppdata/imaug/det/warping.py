"""How an operator moves an image or changes its colors, without computing a pixel yet.

These functions only note what is to be done. When the pixels are needed, all the warps of a chain are joined into one.
So an image is resampled once, and at its final size. `Affine` and `RandomPerspective` use `warp` too.
"""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ppdata.base.errors import ConfigError
from ppdata.base.samples import Sample
from ppdata.imaug.base import warped_of
from ppdata.imaug.det.pages import as_polygons, keep_polygons, move_polygons
from ppdata.pixels.kernels.polygons import box_corners, moved
from ppdata.pixels.lazy.resampling import as_square
from ppdata.pixels.lazy.warped import Color, shift

ColorChange = Callable[[np.ndarray], np.ndarray]

_MAX_CHANNELS = 4  # OpenCV's limit for a color
_MIN_AREA_FACTOR = 1e-12  # A matrix that shrinks areas more than this is singular, apart from rounding errors.


def warp(
    sample: Sample,
    matrix: ArrayLike,
    size: tuple[int, int] | Literal["fit"] | None = None,
    fill: float | Sequence[float] = 0,
) -> None:
    """Move the sample's image by a matrix. If the sample has `polys`, they move with the image.

        height, width = sample["image"].shape[:2]  # Reading the shape computes no pixel.
        angle = context.rng.uniform(-10, 10)
        warp(sample, cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1))

    The interpolation is linear. Polygons that leave the image are kept, until you call `drop_polygons_outside`.

    Args:
        sample: a page or a text line. Its `image` is decoded, and has its channels last.
        matrix: 2x3 or 3x3. It leads from old positions (x, y) to new ones, as for `cv2.warpAffine` and
            `cv2.warpPerspective`.
        size: the new (width, height). None keeps the size. "fit" chooses the size, and shifts the result, so that the
            whole image stays visible.
        fill: the color of pixels that come from outside the image. It is one level, or a level for each channel.

    Raises:
        ValueError: the matrix, the size or the color cannot be used.
    """
    image = warped_of(sample)
    if len(image.shape) == 3 and image.shape[2] > _MAX_CHANNELS:
        raise ConfigError(f"A warp needs an HxWxC image, but got the shape {image.shape}. Put it before ToCHWImage.")
    matrix = _as_3x3(matrix)
    _check_matrix(matrix, image.width, image.height)
    if size is None:
        width, height = image.width, image.height
    elif isinstance(size, str) and size == "fit":
        corners = moved(box_corners(0, 0, image.width, image.height), matrix)
        top_left = np.floor(corners.min(axis=0))
        bottom_right = np.ceil(corners.max(axis=0))
        width, height = (bottom_right - top_left).astype(int).tolist()
        matrix = shift(*-top_left) @ matrix
    else:
        width, height = _as_size(size)
    sample["image"] = image.mapped(matrix, width, height, _as_color(fill))
    move_polygons(sample, matrix)


def change_colors(sample: Sample, function: ColorChange) -> None:
    """Change the colors of the sample's image, later, when its pixels are computed.

        gain = context.rng.uniform(0.7, 1.3)
        change_colors(sample, lambda pixels: cv2.convertScaleAbs(pixels, alpha=gain))

    `function` gets an array of pixels, and returns one of the same shape and dtype. It runs after the chain's warps and
    crops, so it sees only the pixels that are left. It must therefore treat each pixel alone: a blur, or a change that
    depends on the image's mean, needs `image_of`. Draw random numbers before this call, and not inside `function`.
    """
    sample["image"] = warped_of(sample).tinted(partial(_apply_color_change, function))


def drop_polygons_outside(sample: Sample) -> None:
    """Remove each polygon whose center is outside the image, and its entries in `texts` and `ignore_tags`.

    The center is the mean of the polygon's points. A sample without `polys` stays as it is.
    """
    if len(sample.get("polys", ())) == 0:
        return
    height, width = sample["image"].shape[:2]
    sample["polys"] = as_polygons(sample["polys"])
    centers = sample["polys"].mean(axis=1)
    is_inside = (centers > 0) & (centers < (width, height))
    keep_polygons(sample, is_inside.all(axis=1))


def _as_3x3(matrix: ArrayLike) -> np.ndarray:
    array = np.asarray(matrix, np.float64)
    if array.shape in ((2, 3), (3, 3)):
        return as_square(array)
    raise ValueError(
        f"warp needs a 2x3 or 3x3 matrix, but got the shape {array.shape}. "
        "cv2.getRotationMatrix2D and cv2.getPerspectiveTransform give such matrices."
    )


def _check_matrix(matrix: np.ndarray, width: int, height: int) -> None:
    if not np.isfinite(matrix).all():
        raise ValueError(f"warp's matrix has a NaN or an infinity: {matrix.tolist()}. Check how it is computed.")
    # A moved point is divided by `per_x * x + per_y * y + constant`. These are the divisors of the four corners.
    per_x, per_y, constant = matrix[2].tolist()
    divisors = [per_x * x + per_y * y + constant for x in (0, width) for y in (0, height)]
    if abs(cv2.determinant(matrix)) <= _MIN_AREA_FACTOR * abs(constant) ** 3:
        raise ValueError(
            f"warp's matrix is singular, so it flattens the image to a line or a point: {matrix.tolist()}. "
            "Check for a scale of 0, or for three corners on one line."
        )
    if min(divisors) <= 0 <= max(divisors):
        raise ValueError(
            f"warp's matrix sends a part of the {width}x{height} image to infinity: {matrix.tolist()}. "
            "Use a weaker perspective, or crop the image first."
        )


def _as_size(size: object) -> tuple[int, int]:
    if isinstance(size, tuple | list | np.ndarray) and len(size) == 2:
        width, height = size
        if all(isinstance(side, Integral) and int(side) > 0 for side in size):
            return int(width), int(height)
    raise ValueError(f'warp\'s size must be (width, height) in whole pixels above 0, "fit" or None, but is {size!r}.')


def _as_color(fill: float | Sequence[float]) -> Color:
    levels = np.ravel(fill).tolist()
    if len(levels) == 1:
        levels *= _MAX_CHANNELS  # OpenCV would give a single level to the first channel only.
    are_numbers = all(isinstance(level, Real) for level in levels)
    if not are_numbers or not 1 <= len(levels) <= _MAX_CHANNELS:
        raise ValueError(f"warp's fill must be one level, or a level for each channel, but is {fill!r}.")
    return tuple(levels)


def _apply_color_change(function: ColorChange, pixels: np.ndarray) -> np.ndarray:
    try:
        changed = np.asarray(function(pixels))
    except Exception as error:  # The sample is already in its batch, so it is too late to call it a bad one.
        name = getattr(function, "__qualname__", function)
        raise ConfigError(f"The function {name}, given to change_colors, raised {error!r}.") from error
    if changed.shape != pixels.shape or changed.dtype != pixels.dtype:
        raise ConfigError(
            f"The function given to change_colors got {pixels.dtype} of shape {pixels.shape}, but returned "
            f"{changed.dtype} of shape {changed.shape}. Return the same shape and dtype."
        )
    return changed
