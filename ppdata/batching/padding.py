"""Stacking arrays of different shapes, by padding them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ppdata.base.samples import Fields
from ppdata.batching.stack import Allocate, as_numbers, require_alike
from ppdata.pixels.lazy.arrays import LazyArray, as_array

_IGNORED_TEXT = "###"
_POINTS_OF_A_BOX = 4


def stack_padded(
    values: Sequence[Any], allocate: Allocate, padding: float = 0, dtype: DTypeLike | None = None, field: str = ""
) -> np.ndarray:
    """Stack arrays or lists, and pad the end of each axis. So [[1, 2, 3], [4]] becomes [[1, 2, 3], [4, 0, 0]]."""
    arrays = [value if isinstance(value, LazyArray) else as_numbers(value) for value in values]
    axis_count = len(arrays[0].shape)
    require_alike(arrays, lambda array: len(array.shape) == axis_count, field)
    if dtype is None:
        dtype = _common_dtype(arrays)
    stacked = _allocate_for([array.shape for array in arrays], allocate, dtype)
    for row, array in zip(stacked, arrays, strict=True):
        if isinstance(array, LazyArray):
            is_written = array.write_padded(row, padding)
            if is_written:
                continue
        if array.shape != row.shape:
            row[...] = padding
        corner = tuple(map(slice, array.shape))
        row[corner] = as_array(array)
    return stacked


def _common_dtype(arrays: Sequence[np.ndarray | LazyArray]) -> np.dtype:
    # NumPy reads an empty list as floats. That must not turn the whole batch into floats.
    dtypes = {array.dtype for array in arrays if 0 not in array.shape}
    return np.result_type(*dtypes) if dtypes else arrays[0].dtype


def stack_masks(shapes: Sequence[tuple[int, ...]], allocate: Allocate, dtype: DTypeLike, inside: int = 1) -> np.ndarray:
    """Show where `stack_padded` puts arrays of these shapes. So the shapes (3,) and (1,) give [[1, 1, 1], [1, 0, 0]].

    With `inside=0`, the ones and zeros are exchanged.
    """
    masks = _allocate_for(shapes, allocate, dtype)
    masks.fill(1 - inside)
    for row, shape in zip(masks, shapes, strict=True):
        corner = tuple(map(slice, shape))
        row[corner] = inside
    return masks


def _allocate_for(shapes: Sequence[tuple[int, ...]], allocate: Allocate, dtype: DTypeLike) -> np.ndarray:
    largest_shape = [max(lengths) for lengths in zip(*shapes, strict=True)]
    return allocate((len(shapes), *largest_shape), np.dtype(dtype))


def pad_pages(samples: list[Fields], field_names: Sequence[str]) -> None:
    """Change the samples so that all pages have equally many polygons, and all polygons have equally many points.

    An added polygon is all zeros. Its text is "###", and its ignore tag is true.
    """
    if len(samples) < 2:
        return
    for number, name in enumerate(field_names):
        if name in _PAGE_PADDERS:
            padded = _PAGE_PADDERS[name]([sample[number] for sample in samples])
            for sample, value in zip(samples, padded, strict=True):
                sample[number] = value


def _pad_texts(pages: list[Any]) -> list[Any]:
    is_encoded = isinstance(pages[0], np.ndarray) and np.issubdtype(pages[0].dtype, np.number)
    if is_encoded:  # as by KieLabelEncode, which pads them itself
        return pages
    count = max(len(texts) for texts in pages)
    return [list(texts) + [_IGNORED_TEXT] * (count - len(texts)) for texts in pages]


def _pad_ignore_tags(pages: list[Any]) -> list[Any]:
    return list(stack_padded(pages, np.empty, padding=True))


def _pad_polygons(pages: list[Any]) -> list[Any]:
    point_count = max(np.shape(polygons)[1] if len(polygons) else _POINTS_OF_A_BOX for polygons in pages)
    return list(stack_padded([_with_point_count(polygons, point_count) for polygons in pages], np.empty))


def _with_point_count(polygons: np.ndarray, point_count: int) -> np.ndarray:
    """Each polygon repeats its last point, which does not change its outline."""
    if len(polygons) == 0:
        return np.empty((0, point_count, 2), np.float32)
    last_point = len(polygons[0]) - 1
    point_numbers = np.minimum(np.arange(point_count), last_point)
    return np.asarray(polygons)[:, point_numbers]


def _with_rows(pages: list[Any]) -> list[Any]:
    """PGNet's points are (row, y, x), where the row is the page's place in its batch. No operator can know that."""
    first_page = pages[0]
    are_pgnets = isinstance(first_page, np.ndarray) and first_page.ndim == 3 and first_page.shape[2] == 3
    if not are_pgnets:  # A user's own field has the same name.
        return pages
    pages = [points.copy() for points in pages]
    for row, points in enumerate(pages):
        points[..., 0] = row
    return pages


_PAGE_PADDERS = {"polys": _pad_polygons, "ignore_tags": _pad_ignore_tags, "texts": _pad_texts, "pos_list": _with_rows}
