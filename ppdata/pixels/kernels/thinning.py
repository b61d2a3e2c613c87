"""Thinning a shape to a line of single pixels (Guo and Hall, 1989). OpenCV has this only in its extra modules."""

import numpy as np
from numba import uint8

from ppdata.base.jit import helper, kernel, reads


@helper
def _can_remove(image: np.ndarray, y: int, x: int, side: int) -> bool:
    """Whether a pixel lies on one side of the shape, and neither ends a line nor joins two parts.

    A `side` of -1 turns the compass by half a circle.
    """
    east, west = image[y, x + side] != 0, image[y, x - side] != 0
    north, south = image[y - side, x] != 0, image[y + side, x] != 0
    northeast, southwest = image[y - side, x + side] != 0, image[y + side, x - side] != 0
    northwest, southeast = image[y - side, x - side] != 0, image[y + side, x + side] != 0
    if east and (northeast or north or not southeast):
        return False
    parts = 0  # how many separate groups the neighbors form
    first_count = second_count = 0  # how many pairs of neighbors hold a pixel, for both ways to pair them
    quarters = ((east, northeast, north), (north, northwest, west), (west, southwest, south), (south, southeast, east))
    for before, corner, after in quarters:
        if not before and (corner or after):
            parts += 1
        if before or corner:
            first_count += 1
        if corner or after:
            second_count += 1
    return parts == 1 and 2 <= min(first_count, second_count) <= 3


@kernel(reads(uint8, 2))
def thinned(mask: np.ndarray) -> np.ndarray:
    """Give a mask with 1 on the skeleton of the pixels that are not 0."""
    height, width = mask.shape
    image = np.zeros((height + 2, width + 2), np.uint8)  # With this border, each pixel has eight neighbors.
    for y in range(height):
        for x in range(width):
            image[y + 1, x + 1] = min(mask[y, x], 1)
    has_changed = True
    while has_changed:
        has_changed = False
        for side in (1, -1):
            before = image.copy()
            for y in range(1, height + 1):
                for x in range(1, width + 1):
                    if before[y, x] and _can_remove(before, y, x, side):
                        image[y, x] = 0
                        has_changed = True
    return image[1:-1, 1:-1].copy()
