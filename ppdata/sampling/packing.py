"""Cutting a list of images into batches that stay within a budget of pixels.

In these functions, `sizes[index]` is a sample's height and width, and `indices` lists samples in the order of use.
"""

import numpy as np
from numba import int64

from ppdata.base.jit import helper, kernel, reads, writes


@helper
def _fits(sizes: np.ndarray, batch: np.ndarray, max_pixels: int, max_padded_area: int) -> bool:
    padded_height = 0
    padded_width = 0
    largest_area = 0
    for index in batch:
        height = sizes[index, 0]
        width = sizes[index, 1]
        padded_height = max(padded_height, height)
        padded_width = max(padded_width, width)
        largest_area = max(largest_area, height * width)
    return largest_area * len(batch) <= max_pixels and padded_height * padded_width <= max_padded_area


@kernel(reads(int64, 2), reads(int64, 1), int64, int64, int64)
def pack(sizes: np.ndarray, indices: np.ndarray, max_count: int, max_pixels: int, max_padded_area: int) -> np.ndarray:
    """Where in `indices` each batch starts, followed by the end of the last batch.

    With images of 100, 100, 100 and 400 pixels, and max_pixels 300, the result is [0, 3, 4]. As that shows, an image
    that is over the budget by itself gets a batch of one.
    """
    starts = [0]
    for position in range(1, len(indices)):
        is_full = position - starts[-1] == max_count
        batch_with_this_sample = indices[starts[-1] : position + 1]
        if is_full or not _fits(sizes, batch_with_this_sample, max_pixels, max_padded_area):
            starts.append(position)
    starts.append(len(indices))
    return np.array(starts)


@kernel(reads(int64, 2), writes(int64, 1), reads(int64, 1), reads(int64, 2), int64, int64)
def exchange(
    sizes: np.ndarray, indices: np.ndarray, starts: np.ndarray, pairs: np.ndarray, max_pixels: int, max_padded_area: int
) -> None:
    """Swap each pair of positions in `indices`. A swap is undone if it puts one of the two batches over the budget."""
    batch_of_position = np.searchsorted(starts, np.arange(len(indices)), "right") - 1
    for first, second in pairs:
        indices[first], indices[second] = indices[second], indices[first]
        for number in (batch_of_position[first], batch_of_position[second]):
            batch = indices[starts[number] : starts[number + 1]]
            if not _fits(sizes, batch, max_pixels, max_padded_area):
                indices[first], indices[second] = indices[second], indices[first]
                break
