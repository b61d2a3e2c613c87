"""Resize with exactly the pixels of Pillow, for the models that were trained on those pixels.

Pillow resizes the width and the height in two passes, and its loops are not vectorized. We have one kernel, which
changes the height. It adds whole rows together, so it vectorizes well. To change the width, we transpose the image.
"""

import math
from functools import cache

import cv2
import numpy as np
from numba import float64, int64, uint8
from PIL import Image

from ppdata.base.jit import helper, kernel, reads

# The values of `Image.Resampling`, as plain numbers that a kernel can use.
_LANCZOS = 1
_BILINEAR = 2
_BICUBIC = 3

_WEIGHT_BITS = 22  # In Pillow, a weight of 1 is the whole number 2**22.
_RECIPROCAL_BITS = 24
_MAX_HEIGHT_PER_WIDTH = 100  # For a taller image, some versions of Pillow swap the two passes.


def pillow_resize(
    image: np.ndarray, width: int, height: int, kind: Image.Resampling, extent: tuple[float, float] | None = None
) -> np.ndarray:
    """Give the pixels of `Image.resize`.

    With `extent`, only the part of the image with that width and height is resized. That part starts at the top left.
    """
    old_height, old_width = image.shape[:2]
    used_width, used_height = extent or (old_width, old_height)
    is_too_tall = old_height > _MAX_HEIGHT_PER_WIDTH * old_width
    if kind not in (_LANCZOS, _BILINEAR, _BICUBIC) or image.dtype != np.uint8 or is_too_tall:
        return np.asarray(Image.fromarray(image).resize((width, height), kind, (0, 0, used_width, used_height)))

    mostly_loses_height = old_height - height > max(0, 2 * (old_width - width))
    if mostly_loses_height and _pillow_may_shrink_the_height_first():
        image = _resize_height(image, used_height, height, kind)
        return _resize_width(image, used_width, width, kind)
    image = _resize_width(image, used_width, width, kind)
    return _resize_height(image, used_height, height, kind)


@cache
def _pillow_may_shrink_the_height_first() -> bool:
    """Later versions of Pillow do so where it saves work. Each pass rounds, so the order changes the pixels."""
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 16), np.uint8))
    width_first = picture.resize((23, 32)).resize((23, 9))
    return picture.resize((23, 9)) != width_first


def _resize_height(image: np.ndarray, used_height: float, height: int, kind: int) -> np.ndarray:
    if height == used_height == len(image):
        return image
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    return _resample_rows(rows, used_height, height, int(kind)).reshape(height, *image.shape[1:])


def _resize_width(image: np.ndarray, used_width: float, width: int, kind: int) -> np.ndarray:
    if width == used_width == image.shape[1]:
        return image
    return cv2.transpose(_resize_height(cv2.transpose(image), used_width, width, kind))


def pillow_thumbnail(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Shrink the image until it fits into this size, and keep its proportions. These are `Image.thumbnail`'s pixels."""
    old_height, old_width = image.shape[:2]
    if width >= old_width and height >= old_height:
        return image
    width, height = _thumbnail_size(old_width / old_height, width, height)
    # Pillow first averages blocks of pixels, which is quick. It leaves at least a factor of 2 to the bicubic resize.
    block_width = max(1, int(old_width / width / 2))
    block_height = max(1, int(old_height / height / 2))
    if block_width > 1 or block_height > 1:
        image = _reduced(image, block_width, block_height)
    extent = (old_width / block_width, old_height / block_height)
    return pillow_resize(image, width, height, Image.Resampling.BICUBIC, extent)


def _reduced(image: np.ndarray, block_width: int, block_height: int) -> np.ndarray:
    if not _pillow_rounds_means_as_we_do():
        return np.asarray(Image.fromarray(image).reduce((block_width, block_height)))
    means = _block_means(np.ascontiguousarray(np.atleast_3d(image)), block_width, block_height)
    return means[..., 0] if image.ndim == 2 else means


@cache
def _pillow_rounds_means_as_we_do() -> bool:
    """From version 13.1, Pillow divides exactly for some sizes of block. Then it computes the means itself."""
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    return np.array_equal(_block_means(image, 2, 3), Image.fromarray(image).reduce((2, 3)))


def _thumbnail_size(ratio: float, max_width: int, max_height: int) -> tuple[int, int]:
    """One side gets its limit. The other is rounded up or down, whichever brings width / height nearer to `ratio`."""
    if max_width / max_height >= ratio:
        widths = _whole_sides_around(max_height * ratio)
        return min(widths, key=lambda width: abs(ratio - width / max_height)), max_height
    heights = _whole_sides_around(max_width / ratio)
    return max_width, min(heights, key=lambda height: abs(ratio - max_width / height))


def _whole_sides_around(length: float) -> tuple[int, int]:
    return max(1, math.floor(length)), math.ceil(length)


@helper
def _filter_radius(kind: int) -> int:
    if kind == _BILINEAR:
        return 1
    if kind == _BICUBIC:
        return 2
    return 3


@helper
def _filter_weight(kind: int, distance: float) -> float:
    """How much an old pixel counts at this distance from the center of a new pixel."""
    if distance >= _filter_radius(kind):
        return 0.0
    if kind == _BILINEAR:
        return 1 - distance
    if kind == _BICUBIC:  # Keys's cubic, with a = -0.5.
        if distance < 1:
            return (1.5 * distance - 2.5) * distance * distance + 1
        return (((distance - 5) * distance + 8) * distance - 4) * -0.5
    if distance == 0:
        return 1.0
    # Lanczos is sinc(angle) * sinc(angle / 3). A sine is slow, so the triple-angle rule gives one from the other.
    angle = distance * np.pi
    sine_of_third = np.sin(angle / 3)
    sine = (3 - 4 * sine_of_third * sine_of_third) * sine_of_third
    return sine / angle * sine_of_third / (angle / 3)


@helper
def _round_away_from_zero(number: float) -> np.int32:
    return np.int32(number + (0.5 if number >= 0 else -0.5))


@kernel(reads(uint8, 2), float64, int64, int64)
def _resample_rows(rows: np.ndarray, used_height: float, height: int, kind: int) -> np.ndarray:
    """Make `height` new rows. Each is a weighted sum of the old rows near its center."""
    scale = np.float64(np.float32(used_height)) / height  # Pillow holds the size as a 32-bit float.
    # When the image shrinks, the filter widens, so that every old row counts.
    widening = max(scale, 1.0)
    radius = _filter_radius(kind) * widening
    out = np.empty((height, rows.shape[1]), np.uint8)
    weights = np.empty(2 * int(radius) + 4)
    sums = np.empty(rows.shape[1], np.int32)
    for y in range(height):
        center = (y + 0.5) * scale
        first_row = max(0, int(center - radius + 0.5))
        row_count = min(len(rows), int(center + radius + 0.5)) - first_row
        total_weight = 0.0
        for number in range(row_count):
            distance = abs((number + first_row - center + 0.5) * (1 / widening))
            weights[number] = _filter_weight(kind, distance)
            total_weight += weights[number]

        for x in range(len(sums)):
            sums[x] = 1 << (_WEIGHT_BITS - 1)  # This half level makes the final shift round.
        # Two rows are added in each pass over the sums. An odd last row is paired with a weight of 0.
        weights[row_count] = 0
        for number in range(0, row_count, 2):
            first_weight = _round_away_from_zero(weights[number] / total_weight * (1 << _WEIGHT_BITS))
            second_weight = _round_away_from_zero(weights[number + 1] / total_weight * (1 << _WEIGHT_BITS))
            first = first_row + number
            second = min(first + 1, len(rows) - 1)
            for x in range(len(sums)):
                sums[x] += np.int32(np.int32(rows[first, x]) * first_weight + np.int32(rows[second, x]) * second_weight)

        out_row = out[y]
        for x in range(len(sums)):
            level = np.int32(sums[x] >> np.int32(_WEIGHT_BITS))
            out_row[x] = min(np.int32(255), max(np.int32(0), level))
    return out


@helper
def _store_means(column_sums: np.ndarray, channels: int, block_width: int, area: int, out: np.ndarray) -> None:
    """Add the sums of each block's columns, and divide by the block's area.

    Pillow divides by multiplying with a rounded reciprocal, which changes some pixels. So we do the same.
    The indices are unsigned, so that Numba adds no check for negative ones.
    """
    reciprocal = np.uint32(np.float32(1 << _RECIPROCAL_BITS) / np.float32(area))
    for x in range(len(out) // channels):
        for channel in range(channels):
            total = np.uint32(area // 2)
            for offset in range(block_width):
                column = x * block_width + offset
                total = np.uint32(total + column_sums[np.uint64(column * channels + channel)])
            out[np.uint64(x * channels + channel)] = np.uint32(total * reciprocal) >> np.uint32(_RECIPROCAL_BITS)


@kernel(reads(uint8, 3), int64, int64)
def _block_means(image: np.ndarray, block_width: int, block_height: int) -> np.ndarray:
    """Replace each block by its mean, as `Image.reduce` does. Blocks at the right and bottom edges may be smaller."""
    height, width, channels = image.shape
    rows = image.reshape(height, -1)
    whole_blocks, leftover_width = divmod(width, block_width)
    out_height = (height + block_height - 1) // block_height
    out_width = (width + block_width - 1) // block_width
    out = np.empty((out_height, out_width, channels), np.uint8)
    column_sums = np.empty(width * channels, np.uint32)
    for y in range(out_height):
        band = rows[y * block_height : (y + 1) * block_height]
        column_sums[:] = 0
        for number in range(len(band)):
            row = band[number]
            for x in range(len(column_sums)):
                column_sums[x] += np.uint32(row[x])

        out_row = out[y].reshape(-1)
        whole_means = out_row[: whole_blocks * channels]
        area = block_width * len(band)
        # The common cases have constant steps, which let the compiler vectorize the loop.
        if channels == 1 and block_width == 2:
            _store_means(column_sums, 1, 2, area, whole_means)
        elif channels == 1 and block_width == 3:
            _store_means(column_sums, 1, 3, area, whole_means)
        elif channels == 3 and block_width == 2:
            _store_means(column_sums, 3, 2, area, whole_means)
        else:
            _store_means(column_sums, channels, block_width, area, whole_means)
        if leftover_width:
            leftover_sums = column_sums[whole_blocks * block_width * channels :]
            leftover_area = leftover_width * len(band)
            _store_means(leftover_sums, channels, leftover_width, leftover_area, out_row[len(whole_means) :])
    return out
