"""Normalise, transpose and pad in one pass."""

import numpy as np
from numba import float32, uint8

from ppdata.kernels.jit import helper, kernel, reads, writes


@helper
def _scale_row(row: np.ndarray, step: int, first: int, gain: float, bias: float, out: np.ndarray, width: int) -> None:
    for x in range(width):
        out[x] = np.float32(row[step * x + first]) * gain + bias


@kernel(*[(reads(pixel, 3), reads(float32, 2), writes(float32, 3)) for pixel in (uint8, float32)])
def normalize_into(image: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """Write an HWC image, times `levels[0]` plus `levels[1]` by channel, to the left of a CHW array. Zero the rest."""
    height, width, channels = image.shape
    if out.shape[0] != channels or out.shape[1] != height or out.shape[2] < width or levels.shape[1] != channels:
        raise ValueError("the image does not fit the output")
    rows = image.reshape(height, width * channels)
    for channel in range(channels):
        gain, bias = levels[0, channel], levels[1, channel]
        for y in range(height):
            target = out[channel, y]
            if channels == 3:  # only a constant step is vectorised
                _scale_row(rows[y], 3, channel, gain, bias, target, width)
            else:
                _scale_row(rows[y], channels, channel, gain, bias, target, width)
            padding = target[width:]
            for x in range(len(padding)):
                padding[x] = 0
