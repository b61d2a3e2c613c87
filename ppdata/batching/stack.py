"""The default way to turn samples into a batch. It gives the same types as Paddle's own collation."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np

from ppdata.base.errors import DataError
from ppdata.base.samples import Batch
from ppdata.pixels.lazy.arrays import LazyArray

# Gives an empty array of this shape and dtype. In a worker, that array lies in shared memory.
Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]

_SEQUENCES = (list, tuple)
# For vectors that are shorter than this, one NumPy call for all rows is faster than writing each row.
_MIN_VALUES_TO_WRITE_BY_ROW = 1000


class Mismatch(DataError):
    """The sample in `row` cannot share a batch with the first sample."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem = problem
        self.row = row


def collate(values: Sequence[Any], allocate: Allocate, field: str = "") -> Batch:
    """Join `values`, which has one entry for each sample. Arrays and numbers are stacked, and texts stay in a list.

    Lists and dicts are joined field by field. So [[1, "a"], [2, "b"]] becomes [array([1, 2]), ["a", "b"]].
    `field` says which part of a sample the values are, such as "[0]". It is for error messages.
    """
    first = values[0]
    if isinstance(first, np.ndarray | LazyArray):
        return _stack(values, allocate, field)
    if isinstance(first, Number | np.bool_):
        has_several_types = len(set(map(type, values))) > 1
        if has_several_types:
            require_alike(values, _is_scalar, field)
        return as_numbers(values)
    if isinstance(first, Mapping):
        require_alike(values, lambda value: isinstance(value, Mapping) and value.keys() == first.keys(), field)
        return {key: collate([value[key] for value in values], allocate, f"{field}[{key!r}]") for key in first}
    if isinstance(first, _SEQUENCES):
        require_alike(values, lambda value: isinstance(value, _SEQUENCES) and len(value) == len(first), field)
        columns = zip(*values, strict=True)
        return [collate(column, allocate, f"{field}[{number}]") for number, column in enumerate(columns)]
    if hasattr(first, "__array__"):  # a tensor or a Pillow image from a user's code
        return _stack([np.asarray(value) for value in values], allocate, field)
    return list(values)


def as_numbers(values: Sequence[Any]) -> np.ndarray:
    """Like `np.asarray`, but Python's integers get 64 bits on every system. NumPy 1 gives them 32 on Windows."""
    array = np.asarray(values)
    if array.dtype != np.int32:
        return array
    first: object = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    return array.astype(np.int64) if type(first) is int else array


def _is_scalar(value: object) -> bool:
    return getattr(value, "ndim", None) == 0 or isinstance(value, Number)


def _stack(arrays: Sequence[np.ndarray | LazyArray], allocate: Allocate, field: str) -> np.ndarray:
    shape = arrays[0].shape
    is_short_vector = len(shape) < 2 and math.prod(shape) < _MIN_VALUES_TO_WRITE_BY_ROW
    if is_short_vector and set(map(type, arrays)) == {np.ndarray}:
        with suppress(ValueError):  # their shapes differ, which is reported below
            return np.array(arrays)
    shapes = {getattr(array, "shape", None) for array in arrays}
    if shapes != {shape}:
        require_alike(arrays, lambda array: getattr(array, "shape", None) == shape, field)
    dtype = np.result_type(*{array.dtype for array in arrays})
    stacked = allocate((len(arrays), *shape), dtype)
    for row, array in enumerate(arrays):
        if not isinstance(array, LazyArray):
            stacked[row] = array
        elif array.dtype == dtype:
            array.write(stacked[row])
        else:
            stacked[row] = array.compute()
    return stacked


def require_alike(values: Sequence[Any], is_like_first: Callable[[Any], bool], field: str) -> None:
    """Raise `Mismatch` for the first value that fails the test."""
    for row, value in enumerate(values):
        if not is_like_first(value):
            raise Mismatch(f"sample{field} is {_describe(values[0])} in one and {_describe(value)} in the other", row)


def _describe(value: object) -> str:
    if hasattr(value, "shape"):
        return f"an array of shape {tuple(value.shape)}"
    if isinstance(value, Mapping):
        return f"a dict of {list(value)}"
    if isinstance(value, _SEQUENCES):
        return f"a {type(value).__name__} of {len(value)}"
    return f"a {type(value).__name__}"
