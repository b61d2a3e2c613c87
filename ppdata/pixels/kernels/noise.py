"""Noise. Hashing each value's position, unlike stepping a generator, can be vectorized."""

from functools import cache

import numpy as np
from numba import float64, int16, int64, uint8

from ppdata.base.jit import helper, kernel, reads

_TABLE_BITS = 10
_QUANTILES = (np.arange(1 << _TABLE_BITS) + 0.5) / (1 << _TABLE_BITS)
_DEVIATION_OF_FOUR_BYTES = ((256**2 - 1) / 3) ** 0.5


@helper
def _hash(number: int) -> np.uint32:
    bits = np.uint32(np.uint32(number) * np.uint32(0x9E3779B1))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))


@kernel((reads(uint8, 3), int64))
def darken_half(image: np.ndarray, seed: int) -> np.ndarray:
    """Lower each value by one level, with probability one half."""
    result = np.empty_like(image)
    values, out = image.reshape(-1), result.reshape(-1)
    for at in range(len(values)):
        out[at] = values[at] - min(values[at], np.uint8(_hash(at + seed) >> np.uint32(31)))
    return result


@kernel((reads(uint8, 3), reads(int16, 1), int64))
def _add_from_table(image: np.ndarray, table: np.ndarray, seed: int) -> np.ndarray:
    result = np.empty_like(image)
    values, out = image.reshape(-1), result.reshape(-1)
    for at in range(len(values)):
        out[at] = min(255, max(0, np.int32(values[at]) + table[_hash(at + seed) >> np.uint32(32 - _TABLE_BITS)]))
    return result


@kernel((reads(uint8, 3), float64, int64))
def _add_bell_shaped(image: np.ndarray, deviation: float, seed: int) -> np.ndarray:
    result = np.empty_like(image)
    values, out, gain = image.reshape(-1), result.reshape(-1), np.float32(deviation / _DEVIATION_OF_FOUR_BYTES)
    for at in range(len(values)):
        bits = _hash(at + seed)
        pairs = np.uint32((bits & np.uint32(0xFF00FF)) + ((bits >> np.uint32(8)) & np.uint32(0xFF00FF)))
        total = np.int32((pairs & np.uint32(0xFFFF)) + (pairs >> np.uint32(16)))
        level = np.float32(values[at]) + (np.float32(total) - np.float32(510)) * gain
        out[at] = np.int32(min(max(level, np.float32(0)), np.float32(255)))
    return result


def add_gaussian(image: np.ndarray, deviation: float, seed: int) -> np.ndarray:
    """As the sum of four random bytes, which reaches 3.4 deviations. The result is truncated, as in PaddleOCR."""
    return _add_bell_shaped(np.ascontiguousarray(image), deviation, seed)


def add_poisson(image: np.ndarray, mean: int, seed: int) -> np.ndarray:
    return _add_from_table(np.ascontiguousarray(image), _poisson_table(mean), seed)


@cache
def _poisson_table(mean: int) -> np.ndarray:
    chances = np.exp(-mean) * np.cumprod([1, *(mean / np.arange(1, 100))])
    return np.searchsorted(chances.cumsum(), _QUANTILES).astype(np.int16)
