"""Stacking arrays of different shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.collate.stack import Allocate, require_alike
from ppdata.imaug.deferred import computed


def stack_padded(arrays: Sequence[Any], allocate: Allocate, value: Any = 0, field: str = "") -> np.ndarray:
    """Each array starts its row, and `value` fills the rest, along every axis."""
    arrays = [np.asarray(computed(array)) for array in arrays]
    require_alike(arrays, lambda array: array.ndim == arrays[0].ndim, field)
    shape = tuple(map(max, zip(*(array.shape for array in arrays), strict=True)))
    dtypes = {array.dtype for array in arrays if array.size} or {arrays[0].dtype}  # an empty list reads as float
    out = allocate((len(arrays), *shape), np.result_type(*dtypes))
    for row, array in zip(out, arrays, strict=True):
        if array.shape != shape:
            row[...] = value
        row[tuple(map(slice, array.shape))] = array
    return out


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
