"""Noise for HWC uint8 images. The same seed always gives the same noise.

The kernels get their random bits from a hash of each value's position. The compiler can vectorize that. It could not
vectorize an ordinary generator, in which each number depends on the one before it.
"""

from functools import cache

import cv2
import numpy as np
from numba import float64, int64, uint8

from ppdata.base.jit import helper, kernel, reads

# The sum of four random bytes is nearly Gaussian, with this mean and this standard deviation.
_MEAN_OF_FOUR_BYTES = 510
_DEVIATION_OF_FOUR_BYTES = ((256**2 - 1) / 3) ** 0.5

_POISSON_TABLE_LENGTH = 1024
_MAX_POISSON_VALUE = 99


@helper
def _hash(number: int) -> np.uint32:
    """Give 32 bits that look random. The factors are the golden ratio's, and those of MurmurHash3's last step."""
    bits = np.uint32(np.uint32(number) * np.uint32(0x9E3779B1))
    bits = np.uint32(bits ^ (bits >> np.uint32(16)))
    bits = np.uint32(bits * np.uint32(0x85EBCA6B))
    bits = np.uint32(bits ^ (bits >> np.uint32(13)))
    return np.uint32(bits * np.uint32(0xC2B2AE35))


@kernel(reads(uint8, 3), int64)
def darken_half(image: np.ndarray, seed: int) -> np.ndarray:
    """Lower each value by one level, with probability one half. A value of 0 stays 0."""
    result = np.empty_like(image)
    values = image.reshape(-1)
    out = result.reshape(-1)
    for index in range(len(values)):
        random_bit = np.uint8(_hash(index + seed) >> np.uint32(31))
        out[index] = values[index] - min(values[index], random_bit)
    return result


def add_gaussian(image: np.ndarray, deviation: float, seed: int) -> np.ndarray:
    """Add noise with this standard deviation, in levels. The result is rounded down, as in PaddleOCR.

    The noise is the sum of four random bytes. That is close to a Gaussian, but ends at about 3.4 deviations.
    """
    return _add_four_bytes(np.ascontiguousarray(image), deviation, seed)


@helper
def _sum_of_bytes(bits: np.uint32) -> np.int32:
    """Add the four bytes in pairs, which takes two additions instead of three."""
    even_bytes = bits & np.uint32(0xFF00FF)
    odd_bytes = (bits >> np.uint32(8)) & np.uint32(0xFF00FF)
    two_sums = np.uint32(even_bytes + odd_bytes)
    return np.int32((two_sums & np.uint32(0xFFFF)) + (two_sums >> np.uint32(16)))


@kernel(reads(uint8, 3), float64, int64)
def _add_four_bytes(image: np.ndarray, deviation: float, seed: int) -> np.ndarray:
    result = np.empty_like(image)
    values = image.reshape(-1)
    out = result.reshape(-1)
    gain = np.float32(deviation / _DEVIATION_OF_FOUR_BYTES)
    for index in range(len(values)):
        around_zero = np.float32(_sum_of_bytes(_hash(index + seed))) - np.float32(_MEAN_OF_FOUR_BYTES)
        level = np.float32(values[index]) + around_zero * gain
        out[index] = np.int32(min(max(level, np.float32(0)), np.float32(255)))
    return result


def add_poisson(image: np.ndarray, mean: int, seed: int) -> np.ndarray:
    """Add to each value a number from the Poisson distribution with this mean, which must be well below 100."""
    # Picking from a table is many times quicker than NumPy's `poisson`.
    picks = np.random.default_rng(seed).integers(0, _POISSON_TABLE_LENGTH, image.shape, np.uint16)
    return cv2.add(image, _poisson_table(mean).take(picks))


@cache
def _poisson_table(mean: int) -> np.ndarray:
    """A table in which each number fills a share that equals its probability."""
    # The probability of k is that of k - 1, times mean / k.
    factors = mean / np.arange(1, _MAX_POISSON_VALUE + 1)
    probabilities = np.exp(-mean) * np.cumprod([1, *factors])
    quantiles = (np.arange(_POISSON_TABLE_LENGTH) + 0.5) / _POISSON_TABLE_LENGTH
    return np.searchsorted(probabilities.cumsum(), quantiles).astype(np.uint8)
