"""Stacking arrays of different shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.batching.stack import Allocate, require_alike
from ppdata.pixels.lazy.arrays import LazyArray, as_array


def stack_padded(
    arrays: Sequence[Any], allocate: Allocate, value: Any = 0, dtype: Any = None, field: str = ""
) -> np.ndarray:
    """Each array starts its row, and `value` fills the rest, along every axis."""
    arrays = [array if isinstance(array, LazyArray) else np.asarray(array) for array in arrays]
    require_alike(arrays, lambda array: len(array.shape) == len(arrays[0].shape), field)
    dtypes = {array.dtype for array in arrays if 0 not in array.shape} or {arrays[0].dtype}  # [] reads as float
    out = _allocate_for([array.shape for array in arrays], allocate, dtype or np.result_type(*dtypes))
    for row, array in zip(out, arrays, strict=True):
        if isinstance(array, LazyArray) and array.write_padded(row, value):
            continue
        if array.shape != row.shape:
            row[...] = value
        row[tuple(map(slice, array.shape))] = as_array(array)
    return out


def stack_masks(shapes: Sequence[tuple[int, ...]], allocate: Allocate, dtype: Any, inside: int = 1) -> np.ndarray:
    """What `stack_padded` fills from arrays of these shapes is `inside`, 1 or 0. The padding is the other."""
    out = _allocate_for(shapes, allocate, dtype)
    out.fill(1 - inside)
    for row, shape in zip(out, shapes, strict=True):
        row[tuple(map(slice, shape))] = inside
    return out


def _allocate_for(shapes: Sequence[tuple[int, ...]], allocate: Allocate, dtype: Any) -> np.ndarray:
    return allocate((len(shapes), *map(max, zip(*shapes, strict=True))), np.dtype(dtype))


def pad_pages(samples: list[Any], keys: Sequence[str]) -> None:
    """Give each sample as many polygons, of as many points. The added ones are empty and ignored."""
    for at, key in enumerate(keys):
        if key not in ("polys", "ignore_tags", "texts") or len(samples) < 2:
            continue
        column = [sample[at] for sample in samples]
        if key == "texts":
            most = max(map(len, column))
            column = [[*texts, *["###"] * (most - len(texts))] for texts in column]
        elif key == "polys":
            points = max(np.shape(polygons)[1] if len(polygons) else 4 for polygons in column)
            column = list(stack_padded([_with_points(polygons, points) for polygons in column], np.empty))
        else:
            column = list(stack_padded(column, np.empty, True))
        for sample, value in zip(samples, column, strict=True):
            sample[at] = value


def _with_points(polygons: Any, count: int) -> np.ndarray:
    if not len(polygons):
        return np.empty((0, count, 2), np.float32)
    return np.asarray(polygons)[:, np.arange(count).clip(max=len(polygons[0]) - 1)]
