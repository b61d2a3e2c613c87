"""Arrays that are described but not yet computed.

One that reaches a batch is written straight into its row. One that `KeepKeys` drops costs nothing. Code outside
ppdata never sees one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.kernels.normalize import normalize_into


class Deferred:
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


class Normalized(Deferred):
    """An HWC image times `levels[0]` plus `levels[1]`, padded below and on the right to `size` with `fill`."""

    __slots__ = ("channels_first", "fill", "image", "levels", "size")
    dtype = np.dtype(np.float32)

    def __init__(
        self,
        image: np.ndarray,
        levels: np.ndarray,
        size: tuple[int, ...] | None = None,
        fill: float = 0,
        channels_first: bool = True,
    ) -> None:
        self.image: np.ndarray = np.ascontiguousarray(image, None if image.dtype.char == "B" else np.float32)
        self.levels, self.fill, self.channels_first = levels, fill, channels_first
        height, width, channels = image.shape
        self.size = height, width = size or (height, width)
        self.shape = (channels, height, width) if channels_first else (height, width, channels)

    @property
    def is_plain_hwc(self) -> bool:
        """Whether a later operator can take over its image and levels."""
        return not self.channels_first and self.size == self.image.shape[:2]

    def transposed(self) -> "Normalized":
        """From HWC to CHW."""
        return Normalized(self.image, self.levels, self.size, self.fill)

    def write(self, out: np.ndarray) -> None:
        if self.channels_first:
            normalize_into(self.image, self.levels, self.fill, out)
        else:
            out[...] = self.transposed().compute().transpose(1, 2, 0)

    def write_padded(self, out: np.ndarray, value: float) -> bool:
        has_one_padding = value == self.fill or self.size == self.image.shape[:2]
        if has_one_padding and self.channels_first and (len(out), out.dtype) == (self.shape[0], self.dtype):
            normalize_into(self.image, self.levels, value, out)
            return True
        return super().write_padded(out, value)


class Stacked(Deferred):
    __slots__ = ("dtype", "rows")

    def __init__(self, rows: Sequence[Deferred]) -> None:
        self.rows, self.shape, self.dtype = rows, (len(rows), *rows[0].shape), rows[0].dtype

    def write(self, out: np.ndarray) -> None:
        for row, place in zip(self.rows, out, strict=True):
            row.write(place)


class Constant(Deferred):
    """An array that all samples share, and so none may have as its own."""

    __slots__ = ("_array", "dtype")

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.shape, self.dtype = np.ascontiguousarray(array), array.shape, array.dtype

    def write(self, out: np.ndarray) -> None:
        out[...] = self._array


class Histogram(Deferred):
    """How often each of `size` indices occurs."""

    __slots__ = ("indices",)
    dtype = np.dtype(np.int64)

    def __init__(self, indices: np.ndarray, size: int) -> None:
        self.indices = indices
        self.shape = (size,)

    def write(self, out: np.ndarray) -> None:
        out[...] = np.bincount(self.indices, minlength=len(out))


def computed(value: Any) -> Any:
    return value.compute() if isinstance(value, Deferred) else value


def compute_all(sample: Any) -> Any:
    """`sample`, a dict or the list from `KeepKeys`, with ordinary arrays only."""
    if isinstance(sample, dict):
        sample.update({key: value.compute() for key, value in sample.items() if isinstance(value, Deferred)})
    return [computed(value) for value in sample] if isinstance(sample, list) else sample
