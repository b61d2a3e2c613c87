"""A shuffle that is computed when it is needed, and never stored.

So looking up any position of any epoch takes the same short time, however large the dataset is.
The shuffle is a Feistel network. That is a small cipher, which maps the numbers of a fixed bit length one to one.
"""

import numpy as np
from numba import int64

from ppdata.base.jit import helper, kernel, reads

_ROUNDS = 8
_BITS_FOR_THE_ROUND_NUMBER = 8
# A Feistel network on very few bits gives some orders more often than others.
_MIN_HALF_BITS = 3


@helper
def _scramble(value: np.uint64) -> np.uint64:
    """Mix the bits of a number. These are the last steps of the random generator SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@helper
def _encrypt(value: np.uint64, half_bits: int, seed: np.uint64) -> np.uint64:
    """Map a number of 2 * `half_bits` bits to another such number. No two numbers give the same result."""
    shift = np.uint64(half_bits)
    mask = np.uint64((1 << half_bits) - 1)
    left = value >> shift
    right = value & mask
    for round_number in range(_ROUNDS):
        round_input = (right << np.uint64(_BITS_FOR_THE_ROUND_NUMBER)) + np.uint64(round_number)
        mixed = left ^ (_scramble(seed + round_input) & mask)
        left = right
        right = mixed
    return (left << shift) | right


def permute(positions: np.ndarray, size: int, key: int) -> np.ndarray:
    """Return `shuffled[positions]`, where `shuffled` is the order of `range(size)` that `key` selects."""
    # On Windows, the default integer of NumPy 1 has only 32 bits.
    return _permute(np.ascontiguousarray(positions, np.int64), size, key)


@kernel(reads(int64, 1), int64, int64)
def _permute(positions: np.ndarray, size: int, key: int) -> np.ndarray:
    half_bits = _MIN_HALF_BITS
    while (1 << (2 * half_bits)) < size:
        half_bits += 1
    seed = _scramble(np.uint64(key))
    result = np.empty_like(positions)
    for index in range(len(positions)):
        if not 0 <= positions[index] < size:
            raise IndexError("position outside the shuffle")
        value = _encrypt(np.uint64(positions[index]), half_bits, seed)
        # The network shuffles a power of four, which may be more than `size`. So a result that is too large is
        # encrypted again, until it is in range. That still maps `range(size)` one to one.
        while value >= np.uint64(size):
            value = _encrypt(value, half_bits, seed)
        result[index] = value
    return result
