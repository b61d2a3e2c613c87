"""Faint noise."""

import numpy as np
from numba import int64, uint8

from ppdata.kernels.jit import kernel, reads


@kernel((reads(uint8, 3), int64))
def darken_half(image: np.ndarray, seed: int) -> np.ndarray:
    """Lower each value by one level, with probability one half."""
    result = np.empty_like(image)
    values, out = image.reshape(-1), result.reshape(-1)
    for at in range(len(values)):
        # Hashing the position, unlike stepping a generator, can be vectorised.
        bits = np.uint32(np.uint32(at + seed) * np.uint32(0x9E3779B1))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        out[at] = values[at] - min(values[at], np.uint8(bits >> np.uint32(31)))
    return result
