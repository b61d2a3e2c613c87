"""Finding the lines of a large text."""

import numpy as np
from numba import int64, uint8

from ppdata.kernels.jit import kernel, reads

_NEWLINE, _SPACE = 10, 32


@kernel((reads(uint8, 1), int64))
def index_lines(text: np.ndarray, line_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The offset of each line that is not blank; and for each blank line, how many of the others precede it."""
    starts = np.empty(line_count, np.int64)
    blanks = np.empty(line_count, np.int64)  # pages that are never written take no memory
    kept = skipped = start = 0
    while start < len(text):
        end, highest = start, 0
        while end < len(text) and text[end] != _NEWLINE:
            highest = max(highest, text[end])
            end += 1
        if highest > _SPACE:
            starts[kept] = start
            kept += 1
        else:
            blanks[skipped] = kept
            skipped += 1
        start = end + 1
    return starts[:kept], blanks[:skipped].copy()
