"""A shuffle that is computed, not stored: any position of any epoch costs the same, whatever the dataset's size."""

import numpy as np
from numba import int64

from ppdata.base.jit import helper, kernel, reads

_ROUNDS = 8
# A Feistel network on very few bits favors some orders.
_MIN_HALF_BITS = 3


@helper
def _scramble(value: np.uint64) -> np.uint64:
    """The SplitMix64 finalizer."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel((reads(int64, 1), int64, int64))
def permute(positions: np.ndarray, size: int, key: int) -> np.ndarray:
    """What stands at `positions` in the shuffle of range(size) that `key` selects."""
    half_bits = _MIN_HALF_BITS
    while 1 << (2 * half_bits) < size:
        half_bits += 1
    shift, mask = np.uint64(half_bits), np.uint64((1 << half_bits) - 1)
    seed = _scramble(np.uint64(key))
    result = np.empty_like(positions)
    for at in range(len(positions)):
        if not 0 <= positions[at] < size:
            raise IndexError("position outside the shuffle")
        value = np.uint64(positions[at])
        # The network permutes a power of four. Walking on until back in range permutes range(size).
        while True:
            left, right = value >> shift, value & mask
            for round_number in range(_ROUNDS):
                left, right = right, left ^ (_scramble(seed + (right << np.uint64(8)) + np.uint64(round_number)) & mask)
            value = (left << shift) | right
            if value < np.uint64(size):
                break
        result[at] = value
    return result
