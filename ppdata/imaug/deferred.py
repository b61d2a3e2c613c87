"""Arrays that are described but not yet computed.

One that reaches a batch is written straight into its row. One that `KeepKeys` drops costs nothing. Code outside
ppdata never sees one.
"""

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

    def compute(self) -> np.ndarray:
        out = np.empty(self.shape, self.dtype)
        self.write(out)
        return out


class Normalized(Deferred):
    """An HWC image times `levels[0]` plus `levels[1]`, padded with zeros on the right to `width`."""

    __slots__ = ("channels_first", "image", "levels")
    dtype = np.dtype(np.float32)

    def __init__(self, image: np.ndarray, levels: np.ndarray, width: int, channels_first: bool = True) -> None:
        self.image = np.ascontiguousarray(image, np.uint8 if image.dtype == np.uint8 else np.float32)
        self.levels = levels
        self.channels_first = channels_first
        height, _, channels = image.shape
        self.shape = (channels, height, width) if channels_first else (height, width, channels)

    def transposed(self) -> "Normalized":
        """From HWC to CHW."""
        return Normalized(self.image, self.levels, self.shape[1])

    def write(self, out: np.ndarray) -> None:
        if self.channels_first:
            normalize_into(self.image, self.levels, out)
        else:
            out[...] = self.transposed().compute().transpose(1, 2, 0)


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
