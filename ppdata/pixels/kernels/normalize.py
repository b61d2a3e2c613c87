"""Normalize, transpose and pad an image in one pass, so that each output value is written only once."""

import numpy as np
from numba import float32, float64, uint8

from ppdata.base.jit import helper, kernel, reads, writes
from ppdata.pixels.kernels.streaming import LINE_BYTES, LINE_FLOATS, copy_line, finish_streaming

_BLOCK_FLOATS = 4096  # A block of this size stays in the CPU's fastest cache.
_FLOAT_BYTES = 4


@helper
def _scale_row(row: np.ndarray, step: int, channel: int, gain: float, bias: float, out: np.ndarray, width: int) -> None:
    """Take one channel from a row whose pixels have `step` values each."""
    for x in range(width):
        out[x] = np.float32(row[step * x + channel]) * gain + bias


@helper
def _stream(source: np.ndarray, target: np.ndarray) -> None:
    """Fill `target` from the start of `source`. Only the whole cache lines in its middle can be streamed."""
    source_address = np.int64(source.ctypes.data)
    target_address = int(np.int64(target.ctypes.data))
    bytes_to_next_line = -target_address % LINE_BYTES
    lines_start = min(len(target), bytes_to_next_line // _FLOAT_BYTES)
    lines_end = len(target) - (len(target) - lines_start) % LINE_FLOATS
    for index in range(lines_start):
        target[index] = source[index]
    for index in range(lines_start, lines_end, LINE_FLOATS):
        copy_line(source_address + index * _FLOAT_BYTES, target_address + index * _FLOAT_BYTES)
    for index in range(lines_end, len(target)):
        target[index] = source[index]


def normalize_into(image: np.ndarray, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    """Write an HWC image to the top left of the CHW array `out`, and set the rest of `out` to `fill`.

    The image is uint8 or float32. `levels[0]` has a gain for each channel, and `levels[1]` has a bias.
    A value becomes `value * gain + bias`.
    """
    normalize = _normalize_uint8 if image.dtype.char == "B" else _normalize_float32
    normalize(image, levels, fill, out)


@kernel(reads(uint8, 3), reads(float32, 2), float64, writes(float32, 3))
def _normalize_uint8(image: np.ndarray, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    _normalize(image, levels, fill, out)


@kernel(reads(float32, 3), reads(float32, 2), float64, writes(float32, 3))
def _normalize_float32(image: np.ndarray, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    _normalize(image, levels, fill, out)


@helper
def _normalize(image: np.ndarray, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    height, width, channels = image.shape
    out_channels, out_height, out_width = out.shape
    if out_channels != channels or levels.shape[1] != channels or out_height < height or out_width < width:
        raise ValueError("the image does not fit the output")
    rows = image.reshape(height, width * channels)
    planes = out.reshape(channels, out_height * out_width)
    # A few rows of one channel are made in `block`, and are then streamed. Its columns right of the image keep `fill`.
    block_height = max(1, _BLOCK_FLOATS // max(1, out_width))
    block = np.full((block_height, out_width), fill, np.float32)
    rows_in_use = 0  # These first rows of the block hold pixels, and the others hold `fill`.
    for top in range(0, out_height, block_height):
        bottom = min(out_height, top + block_height)
        image_rows = max(0, min(bottom, height) - top)
        if image_rows < rows_in_use:
            block[image_rows:rows_in_use] = fill
        rows_in_use = image_rows
        for channel in range(channels):
            gain = levels[0, channel]
            bias = levels[1, channel]
            for y in range(image_rows):
                # A constant step lets the compiler vectorize the loop.
                if channels == 3:
                    _scale_row(rows[top + y], 3, channel, gain, bias, block[y], width)
                elif channels == 1:
                    _scale_row(rows[top + y], 1, 0, gain, bias, block[y], width)
                else:
                    _scale_row(rows[top + y], channels, channel, gain, bias, block[y], width)
            _stream(block.reshape(-1), planes[channel, top * out_width : bottom * out_width])
    finish_streaming()
