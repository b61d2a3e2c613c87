"""Resizing to Pillow's very pixels, for the models that were trained on them. These loops vectorize, unlike its own."""

import math
from functools import cache

import cv2
import numpy as np
from numba import float64, int64, uint8
from PIL import Image

from ppdata.base.jit import helper, kernel, reads

_LANCZOS, _BILINEAR, _BICUBIC = 1, 2, 3  # Pillow's numbers
_BITS = 22


def pillow_resize(
    image: np.ndarray, width: int, height: int, kind: Image.Resampling, extent: tuple[float, float] | None = None
) -> np.ndarray:
    """`extent` is the width and height of the part to resize, from the top left."""
    old_width, old_height = extent or image.shape[1::-1]
    # For a very tall image, some versions of Pillow swap the passes.
    if kind not in (_LANCZOS, _BILINEAR, _BICUBIC) or image.dtype != np.uint8 or len(image) > 100 * image.shape[1]:
        return np.asarray(Image.fromarray(image).resize((width, height), kind, (0, 0, old_width, old_height)))
    is_down_first = len(image) - height > max(0, 2 * (image.shape[1] - width)) and _shrinks_the_height_first()
    for is_down in (is_down_first, not is_down_first):
        if is_down and not height == old_height == len(image):
            image = _resized_down_the_rows(image, old_height, height, kind)
        elif not is_down and not width == old_width == image.shape[1]:
            image = cv2.transpose(_resized_down_the_rows(cv2.transpose(image), old_width, width, kind))
    return image


@cache
def _shrinks_the_height_first() -> bool:
    """Later versions of Pillow do, where that saves work. Each pass rounds, so the order shows in the pixels."""
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 16), np.uint8))
    return picture.resize((23, 9)) != picture.resize((23, 32)).resize((23, 9))


def pillow_thumbnail(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Shrink to fit, as `Image.thumbnail` does."""
    old_height, old_width = image.shape[:2]
    if width >= old_width and height >= old_height:
        return image
    ratio = old_width / old_height
    if width / height >= ratio:
        width = max(1, min(_around(height * ratio), key=lambda side: abs(ratio - side / height)))
    else:
        height = max(1, min(_around(width / ratio), key=lambda side: side and abs(ratio - width / side)))
    across, down = int(old_width / width / 2) or 1, int(old_height / height / 2) or 1
    if across > 1 or down > 1:
        reduced = _block_means(np.ascontiguousarray(np.atleast_3d(image)), across, down)
        image = reduced.reshape(reduced.shape[: image.ndim])
    return pillow_resize(image, width, height, Image.Resampling.BICUBIC, (old_width / across, old_height / down))


def _around(number: float) -> tuple[int, int]:
    return math.floor(number), math.ceil(number)


def _resized_down_the_rows(image: np.ndarray, extent: float, count: int, kind: int) -> np.ndarray:
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    return _resample(rows, extent, count, int(kind)).reshape(count, *image.shape[1:])


@helper
def _weight(kind: int, distance: float) -> float:
    if kind == _BILINEAR:
        return max(0.0, 1 - distance)
    if kind == _BICUBIC:
        if distance < 1:
            return (1.5 * distance - 2.5) * distance * distance + 1
        return (((distance - 5) * distance + 8) * distance - 4) * -0.5 if distance < 2 else 0.0
    if distance == 0 or distance >= 3:
        return 1.0 * (distance == 0)
    angle = distance * np.pi
    third = np.sin(angle / 3)
    return (3 - 4 * third * third) * third / angle * third / (angle / 3)  # one sine, by the triple-angle rule


@kernel((reads(uint8, 2), float64, int64, int64))
def _resample(rows: np.ndarray, extent: float, count: int, kind: int) -> np.ndarray:
    scale = np.float64(np.float32(extent)) / count
    stretch = max(scale, 1.0)
    reach = (1 if kind == _BILINEAR else 2 if kind == _BICUBIC else 3) * stretch
    out = np.empty((count, rows.shape[1]), np.uint8)
    weights, sums = np.empty(2 * int(reach) + 3), np.empty(rows.shape[1], np.int32)
    for at in range(count):
        center = (at + 0.5) * scale
        first, stop = max(0, int(center - reach + 0.5)), min(len(rows), int(center + reach + 0.5))
        total = 0.0
        for tap in range(stop - first):
            weights[tap] = _weight(kind, abs((tap + first - center + 0.5) * (1 / stretch)))
            total += weights[tap]
        for x in range(len(sums)):
            sums[x] = 1 << (_BITS - 1)
        for tap in range(stop - first):
            share = weights[tap] / total * (1 << _BITS)
            weight, row = np.int32(share + (0.5 if share >= 0 else -0.5)), rows[first + tap]
            for x in range(len(sums)):
                sums[x] += np.int32(np.int32(row[x]) * weight)
        line = out[at]
        for x in range(len(sums)):
            line[x] = min(np.int32(255), max(np.int32(0), np.int32(sums[x] >> np.int32(_BITS))))
    return out


@helper
def _store_means(sums: np.ndarray, step: int, across: int, area: int, line: np.ndarray) -> None:
    """Pillow divides by way of a 24-bit reciprocal, which shows in the pixels."""
    reciprocal = np.uint32(np.float32(1 << 24) / np.float32(area))
    for x in range(len(line) // step):
        for channel in range(step):
            total = np.uint32(area // 2)
            for offset in range(across):
                total = np.uint32(total + sums[np.uint64((x * across + offset) * step + channel)])
            line[np.uint64(x * step + channel)] = np.uint32(total * reciprocal) >> np.uint32(24)


@kernel((reads(uint8, 3), int64, int64))
def _block_means(image: np.ndarray, across: int, down: int) -> np.ndarray:
    """`Image.reduce`. The blocks at the right and bottom edges may be smaller."""
    height, width, channels = image.shape
    rows, (whole, rest) = image.reshape(height, -1), divmod(width, across)
    out = np.empty((-(-height // down), whole + (rest > 0), channels), np.uint8)
    sums = np.empty(width * channels, np.uint32)
    for y in range(len(out)):
        band, line = rows[y * down : (y + 1) * down], out[y].reshape(-1)
        sums[:] = 0
        for at in range(len(band)):
            row = band[at]
            for x in range(len(sums)):
                sums[x] += np.uint32(row[x])
        area, body = across * len(band), line[: whole * channels]
        # Only constant steps are vectorized.
        if channels == 1 and across == 2:
            _store_means(sums, 1, 2, area, body)
        elif channels == 1 and across == 3:
            _store_means(sums, 1, 3, area, body)
        elif channels == 3 and across == 2:
            _store_means(sums, 3, 2, area, body)
        else:
            _store_means(sums, channels, across, area, body)
        if rest:
            _store_means(sums[whole * across * channels :], channels, rest, rest * len(band), line[len(body) :])
    return out
