"""Normalize, transpose and pad an image in one pass, so that each output value is written only once."""

import numpy as np
from numba import float32, float64, uint8

from ppdata.base.jit import helper, kernel, reads, writes


@helper
def _scale_row(row: np.ndarray, step: int, channel: int, gain: float, bias: float, out: np.ndarray, width: int) -> None:
    """Take one channel from a row whose pixels have `step` values each."""
    for x in range(width):
        out[x] = np.float32(row[step * x + channel]) * gain + bias


@helper
def _fill(values: np.ndarray, fill: np.float32) -> None:
    for index in range(len(values)):
        values[index] = fill


@kernel(
    (reads(uint8, 3), reads(float32, 2), float64, writes(float32, 3)),
    (reads(float32, 3), reads(float32, 2), float64, writes(float32, 3)),
)
def normalize_into(image: np.ndarray, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    """Write an HWC image to the top left of the CHW array `out`, and set the rest of `out` to `fill`.

    `levels[0]` has a gain for each channel, and `levels[1]` has a bias. A value becomes `value * gain + bias`.
    """
    height, width, channels = image.shape
    out_channels, out_height, out_width = out.shape
    if out_channels != channels or levels.shape[1] != channels or out_height < height or out_width < width:
        raise ValueError("the image does not fit the output")
    rows = image.reshape(height, width * channels)
    padding = np.float32(fill)
    # All channels of a row are done together, while that row is in the CPU's cache.
    for y in range(height):
        for channel in range(channels):
            gain = levels[0, channel]
            bias = levels[1, channel]
            out_row = out[channel, y]
            # A constant step lets the compiler vectorize the loop.
            if channels == 3:
                _scale_row(rows[y], 3, channel, gain, bias, out_row, width)
            elif channels == 1:
                _scale_row(rows[y], 1, 0, gain, bias, out_row, width)
            else:
                _scale_row(rows[y], channels, channel, gain, bias, out_row, width)
            _fill(out_row[width:], padding)
    planes = out.reshape(channels, out_height * out_width)
    for channel in range(channels):
        _fill(planes[channel, height * out_width :], padding)
