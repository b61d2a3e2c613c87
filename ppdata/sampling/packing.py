"""Batches of images within a budget of pixels. `sizes` has a height and a width for each sample."""

import numpy as np
from numba import int64

from ppdata.base.jit import helper, kernel, reads, writes


@helper
def _fits(sizes: np.ndarray, batch: np.ndarray, max_pixels: int, max_padded: int) -> bool:
    height = width = area = 0
    for sample in batch:
        height, width = max(height, sizes[sample, 0]), max(width, sizes[sample, 1])
        area = max(area, sizes[sample, 0] * sizes[sample, 1])
    return area * len(batch) <= max_pixels and height * width <= max_padded


@kernel((reads(int64, 2), reads(int64, 1), int64, int64, int64))
def pack(sizes: np.ndarray, order: np.ndarray, max_count: int, max_pixels: int, max_padded: int) -> np.ndarray:
    """Where in `order` each batch starts, and the last ends. A sample that fits no batch has one of its own."""
    starts = [0]
    for at in range(1, len(order)):
        if at - starts[-1] == max_count or not _fits(sizes, order[starts[-1] : at + 1], max_pixels, max_padded):
            starts.append(at)
    starts.append(len(order))
    return np.array(starts)


@kernel((reads(int64, 2), writes(int64, 1), reads(int64, 1), reads(int64, 2), int64, int64))
def exchange(
    sizes: np.ndarray, order: np.ndarray, starts: np.ndarray, pairs: np.ndarray, max_pixels: int, max_padded: int
) -> None:
    """Swap each pair of places in `order`, where both their batches then still fit."""
    batches = np.searchsorted(starts, np.arange(len(order)), "right") - 1
    for first, second in pairs:
        order[first], order[second] = order[second], order[first]
        for batch in (batches[first], batches[second]):
            if not _fits(sizes, order[starts[batch] : starts[batch + 1]], max_pixels, max_padded):
                order[first], order[second] = order[second], order[first]
                break
