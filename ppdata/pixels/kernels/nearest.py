"""Finding, for each pixel of a text, the nearest pixel of a ring inside that text.

The maps here have a text's number on its pixels, and 0 elsewhere. OpenCV's distance transform is no help, because it
gives the nearest pixel only approximately.
"""

import numpy as np
from numba import float32, float64, int64, uint16

from ppdata.base.jit import kernel, reads, writes

_FAR = 1 << 20  # more than any image's side


@kernel(reads(uint16, 2), int64)
def boxes_of(numbers: np.ndarray, largest_number: int) -> np.ndarray:
    """Row n is (left, top, right, bottom) of the pixels with the number n. Without such pixels, `right` is 0."""
    boxes = np.zeros((largest_number + 1, 4), np.int64)
    for number in range(len(boxes)):
        boxes[number, 0] = boxes[number, 1] = _FAR
    for y in range(len(numbers)):
        row = numbers[y]
        any_bits = np.uint16(0)
        for x in range(len(row)):  # Most rows are empty, and this loop finds that quickly.
            any_bits = np.uint16(any_bits | row[x])
        if any_bits == 0:
            continue
        for x in range(len(row)):
            number = row[x]
            if 0 < number <= largest_number:
                boxes[number, 0] = min(boxes[number, 0], x)
                boxes[number, 1] = min(boxes[number, 1], y)
                boxes[number, 2] = max(boxes[number, 2], x + 1)
                boxes[number, 3] = y + 1
    return boxes


@kernel(reads(uint16, 2), reads(uint16, 2), reads(uint16, 2), int64, reads(int64, 1), float64, writes(float32, 3))
def draw_steps_to_ring(
    texts: np.ndarray,
    kernels: np.ndarray,
    rings: np.ndarray,
    number: int,
    box: np.ndarray,
    gain: float,
    out: np.ndarray,
) -> None:
    """Write the step (x, y) to the ring, times `gain`, for the pixels of one text that lie in no kernel.

    `box` must hold the text and its ring. Of several equally near ring pixels, the first in reading order wins.
    """
    left, top, right, bottom = box[0], box[1], box[2], box[3]
    height, width = bottom - top, right - left
    # First, each pixel gets the step to the nearest ring pixel in its own column.
    vertical = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            from_above = vertical[y - 1, x] - 1 if y > 0 else -_FAR
            vertical[y, x] = 0 if rings[top + y, left + x] == number else from_above
    for y in range(height - 2, -1, -1):
        for x in range(width):
            from_below = vertical[y + 1, x] + 1
            if 0 < from_below < -vertical[y, x]:
                vertical[y, x] = from_below

    # Then it looks at the columns to its left and right, until they are too far away to hold a nearer one.
    for y in range(height):
        for x in range(width):
            if texts[top + y, left + x] != number or kernels[top + y, left + x] != 0:
                continue
            best_x, best_y = 0, int(vertical[y, x])
            best = best_y * best_y
            for reach in range(1, max(x + 1, width - x)):
                if reach * reach > best:
                    break
                for step_x in (-reach, reach):
                    if 0 <= x + step_x < width:
                        step_y = int(vertical[y, x + step_x])
                        squared = reach * reach + step_y * step_y
                        if squared < best or (squared == best and (step_y, step_x) < (best_y, best_x)):
                            best, best_x, best_y = squared, step_x, step_y
            out[0, top + y, left + x] = best_x * gain
            out[1, top + y, left + x] = best_y * gain
