"""The default layout, with the types that Paddle's own collation gives."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np

from ppdata.errors import DataError
from ppdata.imaug.deferred import Deferred

Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]
_SMALL = 1000  # values in a row, below which one call for all rows beats writing each in place


class Mismatch(DataError):
    """Two samples cannot share a batch."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem = problem
        self.row = row


class EarlyRows:
    """Writes each sample's deferred arrays as it is finished, while their sources are still in the CPU's cache."""

    def __init__(self, count: int, allocate: Allocate) -> None:
        self._count, self._allocate = count, allocate
        self._fields: dict[int, np.ndarray] = {}

    def write(self, sample: list[Any], row: int) -> None:
        if row == 0:
            deferred = ((at, value) for at, value in enumerate(sample) if isinstance(value, Deferred))
            self._fields = {at: self._allocate((self._count, *value.shape), value.dtype) for at, value in deferred}
        for at, out in self._fields.items():
            value = sample[at] if at < len(sample) else None
            if isinstance(value, Deferred) and (place := out[row]).shape == value.shape and place.dtype == value.dtype:
                value.write(place)
                sample[at] = place
            else:  # it is left for `collate` to convert or refuse
                self._fields = {other: array for other, array in self._fields.items() if other != at}

    def finish(self, samples: Sequence[Any]) -> Any:
        if not self._fields or len(samples) < self._count or len(set(map(len, samples))) > 1:
            return collate(samples, self._allocate)
        columns = enumerate(zip(*samples, strict=True))
        return [
            self._fields[at] if at in self._fields else collate(own, self._allocate, f"[{at}]") for at, own in columns
        ]


def collate(samples: Sequence[Any], allocate: Allocate, field: str = "") -> Any:
    first = samples[0]
    if isinstance(first, np.ndarray | Deferred):
        return _stack(samples, allocate, field)
    if isinstance(first, Number | np.bool_):
        if len(set(map(type, samples))) > 1:
            require_alike(samples, lambda sample: getattr(sample, "ndim", 1) == 0 or isinstance(sample, Number), field)
        return np.array(samples)
    if isinstance(first, Mapping):
        require_alike(samples, lambda sample: isinstance(sample, Mapping) and sample.keys() == first.keys(), field)
        return {key: collate([sample[key] for sample in samples], allocate, f"{field}[{key!r}]") for key in first}
    if isinstance(first, list | tuple):
        require_alike(samples, lambda sample: isinstance(sample, list | tuple) and len(sample) == len(first), field)
        return [collate(column, allocate, f"{field}[{at}]") for at, column in enumerate(zip(*samples, strict=True))]
    if hasattr(first, "__array__"):  # a tensor or a Pillow image from a user's code
        return _stack([np.asarray(sample) for sample in samples], allocate, field)
    return list(samples)


def _stack(samples: Sequence[Any], allocate: Allocate, field: str) -> np.ndarray:
    shape = samples[0].shape
    if len(shape) < 2 and math.prod(shape) < _SMALL and set(map(type, samples)) == {np.ndarray}:
        with suppress(ValueError):  # they differ, which is reported below
            return np.array(samples)
    require_alike(samples, lambda sample: getattr(sample, "shape", None) == shape, field)
    dtype = np.result_type(*{sample.dtype for sample in samples})
    out = allocate((len(samples), *shape), dtype)
    for row, sample in enumerate(samples):
        if not isinstance(sample, Deferred):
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
