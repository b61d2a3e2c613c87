"""Arrays that are described but not yet computed.

One that reaches a batch is written straight into its row. One that `KeepKeys` drops costs nothing. Code outside
ppdata never sees one.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ppdata.pixels.kernels.normalize import normalize_into
from ppdata.pixels.kernels.resize import can_resize, resize_into

_MAX_SOURCE_RATIO = 8  # of pixels; so the images that wait for a batch take at most twice its memory


class LazyArray:
    """Not an ABC, since `isinstance` on those is slow."""

    __slots__ = ("shape",)
    shape: tuple[int, ...]
    dtype: np.dtype

    def write(self, out: np.ndarray) -> None:
        """Fill all of `out`, which is contiguous and has this shape and dtype."""
        raise NotImplementedError

    def write_padded(self, out: np.ndarray, value: float) -> bool:
        """Fill an `out` that may be larger, if that can be done in one pass."""
        if can := (out.shape, out.dtype) == (self.shape, self.dtype):
            self.write(out)
        return can

    def compute(self) -> np.ndarray:
        out = np.empty(self.shape, self.dtype)
        self.write(out)
        return out


class NormalizedImage(LazyArray):
    """An HWC image times `levels[0]` plus `levels[1]`, padded below and on the right to `size` with `fill`.

    With `extent`, the image is first resized to that height and width, linearly.
    """

    __slots__ = ("_extent", "_source", "channels_first", "fill", "levels", "size")
    dtype = np.dtype(np.float32)

    def __init__(
        self,
        image: np.ndarray,
        levels: np.ndarray,
        size: tuple[int, ...] | None = None,
        fill: float = 0,
        channels_first: bool = True,
        extent: tuple[int, ...] | None = None,
    ) -> None:
        self.levels, self.fill, self.channels_first = levels, fill, channels_first
        height, width, channels = image.shape
        self._extent = extent = extent or (height, width)
        self.size = out_height, out_width = size or extent
        self.shape = (channels, out_height, out_width) if channels_first else (out_height, out_width, channels)
        is_too_large_to_hold = height * width > _MAX_SOURCE_RATIO * out_height * out_width
        if is_too_large_to_hold or not can_resize(image, out_width):
            image = _resized(image, extent)
        self._source: np.ndarray = np.ascontiguousarray(image, None if image.dtype.char == "B" else np.float32)

    @property
    def image(self) -> np.ndarray:
        """Resized, but neither normalized nor padded."""
        return _resized(self._source, self._extent)

    @property
    def is_plain_hwc(self) -> bool:
        """Whether a later operator can take over its image and levels."""
        return not self.channels_first and self.size == self._extent

    def transposed(self) -> "NormalizedImage":
        """From HWC to CHW."""
        return NormalizedImage(self._source, self.levels, self.size, self.fill, True, self._extent)

    def padded(self, size: tuple[int, ...]) -> "NormalizedImage":
        """With zeros, where `is_plain_hwc`."""
        return NormalizedImage(self._source, self.levels, size, 0, False, self._extent)

    def write(self, out: np.ndarray) -> None:
        if self.channels_first:
            self._write(out, self.fill)
        else:
            out[...] = self.transposed().compute().transpose(1, 2, 0)

    def write_padded(self, out: np.ndarray, value: float) -> bool:
        has_one_padding = value == self.fill or self.size == self._extent
        if has_one_padding and self.channels_first and (len(out), out.dtype) == (self.shape[0], self.dtype):
            self._write(out, value)
            return True
        return super().write_padded(out, value)

    def _write(self, out: np.ndarray, fill: float) -> None:
        if self._source.shape[:2] == self._extent:
            normalize_into(self._source, self.levels, float(fill), out)
        else:
            resize_into(self._source, self._extent[0], self._extent[1], self.levels, float(fill), out)


def _resized(image: np.ndarray, extent: tuple[int, ...]) -> np.ndarray:
    return image if image.shape[:2] == extent else cv2.resize(image, extent[::-1]).reshape(*extent, -1)


class Stacked(LazyArray):
    __slots__ = ("dtype", "rows")

    def __init__(self, rows: Sequence[LazyArray]) -> None:
        self.rows, self.shape, self.dtype = rows, (len(rows), *rows[0].shape), rows[0].dtype

    def write(self, out: np.ndarray) -> None:
        for row, place in zip(self.rows, out, strict=True):
            row.write(place)


class Constant(LazyArray):
    """An array that all samples share, and so none may have as its own."""

    __slots__ = ("_array", "dtype")

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.shape, self.dtype = np.ascontiguousarray(array), array.shape, array.dtype

    def write(self, out: np.ndarray) -> None:
        out[...] = self._array


class Histogram(LazyArray):
    """How often each of `size` indices occurs."""

    __slots__ = ("indices",)
    dtype = np.dtype(np.int64)

    def __init__(self, indices: np.ndarray, size: int) -> None:
        self.indices = indices.copy()  # a user's operator may later write into the label
        self.shape = (size,)

    def write(self, out: np.ndarray) -> None:
        out[...] = np.bincount(self.indices, minlength=len(out))


def as_array(value: Any) -> Any:
    return value.compute() if isinstance(value, LazyArray) else value


def as_writable(value: Any) -> Any:
    """A value that a user's code may write into. A lazy array is computed, and a read-only array is copied."""
    if isinstance(value, LazyArray):
        value = value.compute()
    if isinstance(value, np.ndarray) and not value.flags.writeable:
        return value.copy()
    return value


def compute_all(sample: Any) -> Any:
    """The sample, which is a dict or the list from `KeepKeys`, with ordinary arrays only."""
    if isinstance(sample, dict):
        for key, value in sample.items():
            if isinstance(value, LazyArray | np.ndarray):
                sample[key] = as_writable(value)
    return [as_writable(value) for value in sample] if isinstance(sample, list) else sample
