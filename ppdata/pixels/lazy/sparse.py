"""Target maps that are constant except on the text. Only the pixels of the text are computed and kept."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ppdata.pixels.lazy.arrays import LazyArray

_MAX_UINT8 = 255


class Covered(NamedTuple):
    """The pixels of a map that some outlines cover. Each array has one entry for each such pixel, row by row."""

    size: tuple[int, int]  # the map's height and width
    indices: np.ndarray  # y * width + x
    points: np.ndarray  # (x, y)
    owners: np.ndarray  # the number of the last outline that covers the pixel

    def as_map(self, values: ArrayLike, background: ArrayLike = 0, dtype: DTypeLike = np.float32) -> "Sparse":
        """A map of channels x height x width. `values` has a row for each pixel, and a column for each channel."""
        channels = np.asarray(values).T
        return Sparse((len(channels), *self.size), self.indices, channels, background, dtype)

    def as_plane(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> "Sparse":
        """A map of height x width. `values` is one number, or has one number for each pixel."""
        return Sparse(self.size, self.indices, values, 0, dtype)


def cover(size: tuple[int, int], outlines: Sequence[np.ndarray] | np.ndarray, stride: int = 1) -> Covered:
    """Draw int32 outlines on a canvas of this height and width, and find their pixels.

    With a stride of 4, the map has every fourth row and column of the canvas. The points are still the canvas's.
    """
    canvas = np.zeros(size, np.uint8 if len(outlines) <= _MAX_UINT8 else np.int32)
    for number, outline in enumerate(outlines, 1):
        cv2.fillPoly(canvas, [outline], (number,))
    numbers = np.ascontiguousarray(canvas[::stride, ::stride])
    (indices,) = (numbers.ravel() != 0).nonzero()  # NumPy searches bools much faster than numbers.
    height, width = numbers.shape
    points = np.empty((len(indices), 2), np.intp)
    points[:, 1], points[:, 0] = np.divmod(indices, width)
    owners = numbers.take(indices).astype(np.intp) - 1
    return Covered((height, width), indices, points * stride, owners)


def filled(size: tuple[int, int], outlines: Sequence[np.ndarray] | np.ndarray, value: int = 1) -> np.ndarray:
    """A uint8 mask that has `value` inside the int32 outlines, and 0 outside them."""
    mask = np.zeros(size, np.uint8)
    for outline in outlines:  # One call for all outlines would leave a hole wherever two of them overlap.
        cv2.fillPoly(mask, [outline], (value,))
    return mask


class Sparse(LazyArray):
    """A map that has `values` at the pixels in `indices`. Elsewhere it has `background`, by channel or for all."""

    __slots__ = ("_background", "_indices", "_values", "dtype")

    def __init__(
        self, shape: tuple[int, ...], indices: np.ndarray, values: ArrayLike, background: ArrayLike, dtype: DTypeLike
    ) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._indices = indices
        self._values = values
        self._background = np.array(background).reshape(-1, 1)

    def write(self, out: np.ndarray) -> None:
        height, width = self.shape[-2:]
        channels = out.reshape(-1, height * width)
        if np.count_nonzero(self._background):
            channels[...] = self._background
        else:
            set_to_zero(channels)
        channels[:, self._indices] = self._values


class Widened(LazyArray):
    """An array of a small dtype, such as uint8, that gets a larger one only when it is written into its batch."""

    __slots__ = ("_array", "dtype")

    def __init__(self, array: np.ndarray, dtype: DTypeLike) -> None:
        self._array = array
        self.shape = array.shape
        self.dtype = np.dtype(dtype)

    def write(self, out: np.ndarray) -> None:
        out[...] = self._array


def set_to_zero(out: np.ndarray) -> None:
    """NumPy fills bytes faster than it fills wider numbers. `out` must be contiguous."""
    out.view(np.uint8).fill(0)
