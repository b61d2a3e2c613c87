"""Lazy arrays, which know their shape and how to compute their values, but have not computed them yet.

A lazy array that reaches a batch is written straight into its row of that batch. If `KeepKeys` drops it, it is never
computed. Before a sample goes to code that expects ordinary arrays, `compute_all` or `as_writable` computes it.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ppdata.pixels.kernels.normalize import normalize_into
from ppdata.pixels.kernels.resize import resize_into
from ppdata.pixels.kernels.resize_check import can_resize

# A source with more than this many pixels for each output pixel is resized at once. A source value has 1 byte and an
# output value has 4, so the sources that wait for a batch take at most twice the memory of that batch.
_MAX_SOURCE_RATIO = 8


class LazyArray:
    """The base class of lazy arrays. A subclass sets `shape` and `dtype`, and defines `write`.

    It is not an abstract base class, because `isinstance` is slow for those.
    """

    __slots__ = ("shape",)
    shape: tuple[int, ...]
    dtype: np.dtype

    def write(self, out: np.ndarray) -> None:
        """Fill all of `out`, which is contiguous and has this array's shape and dtype."""
        raise NotImplementedError

    def write_padded(self, out: np.ndarray, value: float) -> bool:
        """Fill an `out` that may be larger than this array, and pad with `value`.

        If that cannot be done in one pass, write nothing and return False. The caller then pads by itself.
        """
        if out.shape != self.shape or out.dtype != self.dtype:
            return False
        self.write(out)
        return True

    def compute(self) -> np.ndarray:
        out = np.empty(self.shape, self.dtype)
        self.write(out)
        return out


class NormalizedImage(LazyArray):
    """A float32 image that is made from an HWC image in up to four steps:

    1. Resize it linearly to `extent`, which is a height and a width.
    2. Multiply each channel by its gain in `levels[0]`, and add its bias in `levels[1]`.
    3. Pad it with `fill`, below and on the right, to the height and width in `size`.
    4. With `channels_first`, transpose it to CHW.

    For example, a word with `extent=(48, 130)` and `size=(48, 320)` gets the shape (3, 48, 320).
    Its last 190 columns are padding.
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
        height, width, channels = image.shape
        self.levels = levels
        self.fill = fill
        self.channels_first = channels_first
        self._extent = extent or (height, width)
        self.size = size or self._extent
        out_height, out_width = self.size
        self.shape = (channels, out_height, out_width) if channels_first else (out_height, out_width, channels)

        is_too_large_to_hold = height * width > _MAX_SOURCE_RATIO * out_height * out_width
        if is_too_large_to_hold or not can_resize(image, out_width):
            image = _resized(image, self._extent)
        # The kernels take only uint8, whose code is "B", and float32.
        source_dtype = None if image.dtype.char == "B" else np.float32
        self._source: np.ndarray = np.ascontiguousarray(image, source_dtype)

    @property
    def image(self) -> np.ndarray:
        """The HWC image after the resize, but before it is normalized and padded."""
        return _resized(self._source, self._extent)

    @property
    def is_plain_hwc(self) -> bool:
        """Whether it is neither transposed nor padded. Then a later operator can go on from `image` and `levels`."""
        return not self.channels_first and self.size == self._extent

    def transposed(self) -> "NormalizedImage":
        """The same image as CHW."""
        return NormalizedImage(self._source, self.levels, self.size, self.fill, True, self._extent)

    def padded(self, size: tuple[int, ...]) -> "NormalizedImage":
        """The same image, padded with zeros to `size`. Use this only if `is_plain_hwc`."""
        return NormalizedImage(self._source, self.levels, size, 0, False, self._extent)

    def write(self, out: np.ndarray) -> None:
        """Unlike other lazy arrays, this one can also fill a box inside a larger array."""
        if self.channels_first:
            self._write_chw(out, self.fill)
        else:
            out[...] = self.transposed().compute().transpose(1, 2, 0)

    def write_padded(self, out: np.ndarray, value: float) -> bool:
        # The kernels pad with one value. So our own padding must be absent, or be the same as the batch's.
        needs_one_value = value == self.fill or self.size == self._extent
        if needs_one_value and self.channels_first and len(out) == self.shape[0] and out.dtype == self.dtype:
            self._write_chw(out, value)
            return True
        return super().write_padded(out, value)

    def _write_chw(self, out: np.ndarray, fill: float) -> None:
        needs_resize = self._source.shape[:2] != self._extent
        # For three channels, the resize kernel is the quicker one even if the size stays the same.
        if needs_resize or (len(out) == 3 and can_resize(self._source, out.shape[2])):
            height, width = self._extent
            resize_into(self._source, height, width, self.levels, float(fill), out)
        elif out.flags.c_contiguous:
            normalize_into(self._source, self.levels, float(fill), out)
        else:
            out[...] = self.compute()


def _resized(image: np.ndarray, extent: tuple[int, ...]) -> np.ndarray:
    if image.shape[:2] == extent:
        return image
    height, width = extent
    return cv2.resize(image, (width, height)).reshape(height, width, -1)  # OpenCV drops the axis of a single channel.


class EqualChannels(LazyArray):
    """An HxWx3 image whose three channels are equal. An operator that knows this class works on `channel` alone."""

    __slots__ = ("channel", "dtype")

    def __init__(self, channel: np.ndarray | NormalizedImage) -> None:
        """`channel` is HxW or HxWx1."""
        self.channel = channel
        self.shape = (*channel.shape[:2], 3)
        self.dtype = channel.dtype

    def write(self, out: np.ndarray) -> None:
        cv2.merge([as_array(self.channel)] * 3, out)


class Stacked(LazyArray):
    """Several lazy arrays of one shape, stacked along a new first axis."""

    __slots__ = ("dtype", "rows")

    def __init__(self, rows: Sequence[LazyArray]) -> None:
        self.rows = rows
        self.shape = (len(rows), *rows[0].shape)
        self.dtype = rows[0].dtype

    def write(self, out: np.ndarray) -> None:
        for row, out_row in zip(self.rows, out, strict=True):
            row.write(out_row)


class Constant(LazyArray):
    """An array that is the same for all samples. Whoever needs its values gets a copy, so nobody can change it."""

    __slots__ = ("_array", "dtype")

    def __init__(self, array: np.ndarray) -> None:
        self._array = np.ascontiguousarray(array)
        self.shape = array.shape
        self.dtype = array.dtype

    def write(self, out: np.ndarray) -> None:
        out[...] = self._array


class Histogram(LazyArray):
    """How often each index below `size` occurs. The indices [2, 0, 2] with size 4 give [1, 0, 2, 0]."""

    __slots__ = ("indices",)
    dtype = np.dtype(np.int64)

    def __init__(self, indices: np.ndarray, size: int) -> None:
        self.indices = indices.copy()  # A user's operator may later write into the label.
        self.shape = (size,)

    def write(self, out: np.ndarray) -> None:
        out[...] = np.bincount(self.indices, minlength=len(out))


def as_array(value: Any) -> Any:
    """Compute a lazy array. Any other value is returned as it is."""
    return value.compute() if isinstance(value, LazyArray) else value


def as_writable(value: Any) -> Any:
    """Give a value that a user's code may write into. A lazy array is computed, and a read-only array is copied."""
    if isinstance(value, LazyArray):
        value = value.compute()
    if isinstance(value, np.ndarray) and not value.flags.writeable:
        return value.copy()
    return value


def compute_all(sample: Any) -> Any:
    """Apply `as_writable` to each value of a sample.

    A dict is changed in place. The list from `KeepKeys` is copied. Anything else is returned as it is.
    """
    if isinstance(sample, list):
        return [as_writable(value) for value in sample]
    if isinstance(sample, dict):
        for key, value in sample.items():
            if isinstance(value, LazyArray | np.ndarray):
                sample[key] = as_writable(value)
    return sample
