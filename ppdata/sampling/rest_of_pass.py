"""The rest of a mix's pass over shards, after the number of ranks has changed.

In a mix, a pass outlasts an epoch. In a pass over shards, each rank reads one stretch of the order from its start. So
what is left is the ends of those stretches. They are joined, and cut into one stretch for each of the new ranks:

    2 ranks have taken 4 samples:   . . 2 3 4 | . . 7 8 9
    3 ranks go on with:             2 3 | 4 7 | 8 9
"""

from collections.abc import Sequence

import numpy as np


def places_after(stages: Sequence[tuple[int, int]], length: int, world_size: int, positions: np.ndarray) -> np.ndarray:
    """The places in the order of a pass that has `length` samples. The ranks take the positions in turn.

    Each stage is an earlier world size, and the number of positions that those ranks took together.
    """
    taken_in_all = sum(taken for _, taken in stages)
    samples_left = length - taken_in_all
    steps, stretches = np.divmod(positions - taken_in_all, world_size)
    places = _starts(_shares(samples_left, world_size))[stretches] + steps
    # So far, places count only the samples that are left. Each stage now puts back those that it has taken.
    for earlier_world_size, taken in reversed(stages):
        samples_left += taken
        taken_by_stretch = _shares(taken, earlier_world_size)
        left_by_stretch = _shares(samples_left, earlier_world_size) - taken_by_stretch
        stretches = np.searchsorted(np.cumsum(left_by_stretch), places, "right")
        places = places + np.cumsum(taken_by_stretch)[stretches]
    return places


def _shares(count: int, world_size: int) -> np.ndarray:
    """How many of `count` positions each rank gets. For 7 positions and 3 ranks, that is [3, 2, 2]."""
    smaller_share, larger_share_count = divmod(count, world_size)
    shares = np.full(world_size, smaller_share, np.int64)
    shares[:larger_share_count] += 1
    return shares


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths
