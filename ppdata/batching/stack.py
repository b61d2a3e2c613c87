"""The default layout, with the types that Paddle's own collation gives."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np

from ppdata.base.errors import DataError
from ppdata.pixels.lazy.arrays import LazyArray

Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]
_SEQUENCES = list, tuple
_SMALL = 1000  # values in a row, below which one call for all rows beats writing each in place


class Mismatch(DataError):
    """Two samples cannot share a batch."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem = problem
        self.row = row


def collate(samples: Sequence[Any], allocate: Allocate, field: str = "") -> Any:
    first = samples[0]
    if isinstance(first, np.ndarray | LazyArray):
        return _stack(samples, allocate, field)
    if isinstance(first, Number | np.bool_):
        if len(set(map(type, samples))) > 1:
            require_alike(samples, lambda sample: getattr(sample, "ndim", 1) == 0 or isinstance(sample, Number), field)
        return np.array(samples)
    if isinstance(first, Mapping):
        require_alike(samples, lambda sample: isinstance(sample, Mapping) and sample.keys() == first.keys(), field)
        return {key: collate([sample[key] for sample in samples], allocate, f"{field}[{key!r}]") for key in first}
    if isinstance(first, list | tuple):
        require_alike(samples, lambda sample: isinstance(sample, _SEQUENCES) and len(sample) == len(first), field)
        return [collate(column, allocate, f"{field}[{at}]") for at, column in enumerate(zip(*samples, strict=True))]
    if hasattr(first, "__array__"):  # a tensor or a Pillow image from a user's code
        return _stack([np.asarray(sample) for sample in samples], allocate, field)
    return list(samples)


def _stack(samples: Sequence[Any], allocate: Allocate, field: str) -> np.ndarray:
    shape = samples[0].shape
    if len(shape) < 2 and math.prod(shape) < _SMALL and set(map(type, samples)) == {np.ndarray}:
        with suppress(ValueError):  # they differ, which is reported below
            return np.array(samples)
    if {getattr(sample, "shape", None) for sample in samples} != {shape}:
        require_alike(samples, lambda sample: getattr(sample, "shape", None) == shape, field)
    dtype = np.result_type(*{sample.dtype for sample in samples})
    out = allocate((len(samples), *shape), dtype)
    for row, sample in enumerate(samples):
        if not isinstance(sample, LazyArray):
            out[row] = sample
        elif sample.dtype == dtype:
            sample.write(out[row])
        else:
            out[row] = sample.compute()
    return out


def require_alike(samples: Sequence[Any], is_like_first: Callable[[Any], bool], field: str) -> None:
    if not all(map(is_like_first, samples)):
        row = next(row for row, sample in enumerate(samples) if not is_like_first(sample))
        raise Mismatch(f"sample{field} is {_kind(samples[0])} in one and {_kind(samples[row])} in the other", row)


def _kind(value: Any) -> str:
    if hasattr(value, "shape"):
        return f"an array of shape {tuple(value.shape)}"
    if isinstance(value, Mapping):
        return f"a dict of {list(value)}"
    return f"a {type(value).__name__}" + (f" of {len(value)}" if isinstance(value, list | tuple) else "")
