"""Resize linearly, normalize, transpose and pad in one pass, with exactly the pixels of `cv2.resize`.

The kernel has the two steps of OpenCV on x86, and the same whole-number arithmetic:

1. `_stretch` brings a row of the source to the new width. Each new value mixes a left and a right neighbor.
2. `_blend` mixes two stretched rows into an output row.

Only the last two stretched rows are kept, so the resized image never exists in memory.

Both steps handle a vector of 16 pixels at a time, and are written as LLVM instructions. With ordinary loops, the
compiler would leave most of a short row, such as a word's, to the slow loop that handles one pixel at a time.
An `intrinsic` is a function whose `generate` writes such instructions. Ours take arrays as addresses in bytes.

Other builds of OpenCV round in other ways. `resize_check.can_resize` tells whether this kernel may be used.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import boolean, float32, float64, int64, types, uint8, void
from numba.extending import intrinsic

from ppdata.base.jit import helper, kernel, reads
from ppdata.pixels.kernels.streaming import LINE_FLOATS, finish_streaming, store_line

LANES = LINE_FLOATS  # The number of values in a vector.
LOAD_BYTES = 8  # One load of this size fetches a pixel together with its right neighbor.
MAX_CHANNELS = 3

_FULL_WEIGHT = np.float32(2048)  # In OpenCV, the weights of two neighbors are whole numbers with this sum.

# For each vector of new pixels, `_column_table` has these four rows, with a number for each pixel.
_LOAD_OFFSET = 0  # Where to load, in bytes from the start of the source row.
_SKIPPED_BITS = 1  # How many of the loaded bits come before the left neighbor.
_LEFT_WEIGHT = 2
_RIGHT_WEIGHT = 3

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_INT16_VECTOR = ir.VectorType(ir.IntType(16), LANES)
_INT32_VECTOR = ir.VectorType(_INT32, LANES)
_INT64_VECTOR = ir.VectorType(_INT64, LANES)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _load(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type, index: int = 0) -> ir.Value:
    """Read item `index` of the array of `kind` that starts at `address`."""
    array = builder.inttoptr(address, kind.as_pointer())
    return builder.load(builder.gep(array, [_INT64(index)]), align=1)


def _store(builder: ir.IRBuilder, value: ir.Value, address: ir.Value) -> None:
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


def _repeat(builder: ir.IRBuilder, value: ir.Value, kind: ir.VectorType) -> ir.Value:
    """A vector that has `value` in every lane."""
    if isinstance(value.type, ir.IntType):
        value = builder.trunc(value, kind.element)
    in_first_lane = builder.insert_element(kind(None), value, _INT32(0))
    return builder.shuffle_vector(in_first_lane, kind(None), _INT32_VECTOR(0))


def _weighted_channel(builder: ir.IRBuilder, pixels: ir.Value, channel: int, weights: ir.Value) -> ir.Value:
    """Multiply byte number `channel` of each lane by that lane's weight."""
    shifted = builder.lshr(builder.trunc(pixels, _INT32_VECTOR), _INT32_VECTOR(8 * channel))
    values = builder.and_(shifted, _INT32_VECTOR(255))
    # This mask changes no weight. It shows the compiler that the quicker 16-bit multiplication is enough.
    small_weights = builder.and_(weights, _INT32_VECTOR(4095))
    return builder.mul(values, small_weights)


@intrinsic
def _stretch(typing_context: Any, row: Any, table: Any, channels: Any, target: Any, plane_bytes: Any) -> Any:
    """Make one vector of new pixels from a source row. `table` is that vector's part of `_column_table`.

    Each channel goes to a plane of its own, as 16-bit numbers that are 128 times the level.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        row, table, channels, target, plane_bytes = arguments
        loaded = _INT64_VECTOR(None)
        for lane in range(LANES):
            offset = builder.zext(_load(builder, table, _INT32, _LOAD_OFFSET * LANES + lane), _INT64)
            neighbors = _load(builder, builder.add(row, offset), _INT64)
            loaded = builder.insert_element(loaded, neighbors, _INT32(lane))
        skipped_bits = _load(builder, table, _INT32_VECTOR, _SKIPPED_BITS)
        left_weights = _load(builder, table, _INT32_VECTOR, _LEFT_WEIGHT)
        right_weights = _load(builder, table, _INT32_VECTOR, _RIGHT_WEIGHT)

        pixel_bits = _repeat(builder, builder.mul(channels, _INT64(8)), _INT64_VECTOR)
        left_pixels = builder.lshr(loaded, builder.zext(skipped_bits, _INT64_VECTOR))
        right_pixels = builder.lshr(left_pixels, pixel_bits)
        for channel in range(MAX_CHANNELS):  # A gray image fills the other planes too, but nothing reads them.
            left_part = _weighted_channel(builder, left_pixels, channel, left_weights)
            right_part = _weighted_channel(builder, right_pixels, channel, right_weights)
            mixed = builder.lshr(builder.add(left_part, right_part), _INT32_VECTOR(4))
            _store(builder, builder.trunc(mixed, _INT16_VECTOR), target)
            target = builder.add(target, plane_bytes)

    return void(int64, int64, int64, int64, int64), generate


def _weighted_row(builder: ir.IRBuilder, row: ir.Value, weight: ir.Value) -> ir.Value:
    """Multiply a vector of stretched values by a weight, and keep the upper 16 bits. That gives 4 times the level."""
    values = builder.zext(_load(builder, row, _INT16_VECTOR), _INT32_VECTOR)
    weights = builder.zext(_repeat(builder, weight, _INT16_VECTOR), _INT32_VECTOR)
    upper_bits = builder.lshr(builder.mul(values, weights), _INT32_VECTOR(16))
    return builder.trunc(upper_bits, _INT16_VECTOR)


@intrinsic
def _blend(
    typing_context: Any, above: Any, below: Any, weights: Any, count: Any, scaling: Any, target: Any, may_stream: Any
) -> Any:
    """Mix two stretched rows by their two `weights`, normalize the result, and write it as one vector.

    `scaling` is (gain, bias, fill). Only the first `count` lanes belong to the image. The others get the fill.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        above, below, weights, count, scaling, target, may_stream = arguments
        gain = _repeat(builder, builder.extract_value(scaling, 0), _FLOAT_VECTOR)
        bias = _repeat(builder, builder.extract_value(scaling, 1), _FLOAT_VECTOR)
        fill = _repeat(builder, builder.extract_value(scaling, 2), _FLOAT_VECTOR)

        upper_part = _weighted_row(builder, above, builder.extract_value(weights, 0))
        lower_part = _weighted_row(builder, below, builder.extract_value(weights, 1))
        # (total + 2) >> 2 divides by 4, and rounds.
        total = builder.add(builder.add(upper_part, lower_part), _INT16_VECTOR(2))
        levels = builder.zext(builder.lshr(total, _INT16_VECTOR(2)), _INT32_VECTOR)

        # "contract" allows one instruction to multiply and add, as in `normalize_into`.
        scaled = builder.fmul(builder.sitofp(levels, _FLOAT_VECTOR), gain, flags=["contract"])
        values = builder.fadd(scaled, bias, flags=["contract"])
        lane_numbers = _INT32_VECTOR(list(range(LANES)))
        is_image = builder.icmp_signed("<", lane_numbers, _repeat(builder, count, _INT32_VECTOR))
        store_line(builder, builder.select(is_image, values, fill), target, may_stream)

    return void(int64, int64, weights, int64, scaling, int64, boolean), generate


@intrinsic
def _pad(typing_context: Any, fill: Any, target: Any, may_stream: Any) -> Any:
    """Write one vector of `fill`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        fill, target, may_stream = arguments
        store_line(builder, _repeat(builder, fill, _FLOAT_VECTOR), target, may_stream)

    return void(float32, int64, boolean), generate


@helper
def _scale(old_length: int, new_length: int) -> float:
    return 1 / (new_length / old_length)  # OpenCV divides twice, which can change the last bit.


@helper
def _neighbors(position: int, scale: float) -> tuple[int, int, int]:
    """The old pixel just before a new pixel's center, its weight, and the weight of the next old pixel.

    At the start of an enlarged row or column, that old pixel is number -1.
    """
    center = np.float32((position + 0.5) * scale - 0.5)
    before = np.floor(center)
    fraction = center - before
    first_weight = np.rint((np.float32(1) - fraction) * _FULL_WEIGHT)
    second_weight = np.rint(fraction * _FULL_WEIGHT)
    return int(before), int(first_weight), int(second_weight)


@helper
def _vectors_for(count: int) -> int:
    return (count + LANES - 1) // LANES


@helper
def _column_table(old_width: int, width: int, channels: int) -> np.ndarray:
    """Where each new column finds its two neighbors, and their weights. This is the same for all rows."""
    table = np.zeros((_vectors_for(width), 4, LANES), np.int32)
    scale = _scale(old_width, width)
    last_offset = old_width * channels - LOAD_BYTES
    for x in range(width):
        column, left_weight, right_weight = _neighbors(x, scale)
        if column < 0 or column >= old_width - 1:  # At an edge, there is only one neighbor.
            column = min(max(column, 0), old_width - 1)
            left_weight = int(_FULL_WEIGHT)
            right_weight = 0
        # A load must not pass the end of the row. So near the end it starts earlier, and skips some bits.
        offset = min(column * channels, last_offset)
        vector = x // LANES
        lane = x % LANES
        table[vector, _LOAD_OFFSET, lane] = offset
        table[vector, _SKIPPED_BITS, lane] = 8 * (column * channels - offset)
        table[vector, _LEFT_WEIGHT, lane] = left_weight
        table[vector, _RIGHT_WEIGHT, lane] = right_weight
    return table


@helper
def _address(array: np.ndarray, index: int) -> int:
    """The address of `array[index]`. This is quicker than making that view."""
    return np.int64(array.ctypes.data) + index * array.strides[0]


@kernel(reads(uint8, 3), int64, int64, reads(float32, 2), float64, types.Array(float32, 3, "A"))
def resize_into(image: np.ndarray, height: int, width: int, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    """Resize an HWC image to `height` and `width`, and write it to `out` as `normalize_into` does.

    `out` may be a box inside a larger array.
    """
    old_height, old_width, channels = image.shape
    out_channels, out_height, out_width = out.shape
    # The intrinsics check no bounds, so these checks keep them inside the arrays.
    if old_height == 0 or channels > MAX_CHANNELS or old_width * channels < LOAD_BYTES or out_width < LANES:
        raise ValueError("this image cannot be resized in one pass")
    if out.strides[2] != out.itemsize:
        raise ValueError("the output has gaps within its rows")
    has_same_channels = out_channels == channels and levels.shape[1] == channels
    if not (has_same_channels and 0 < height <= out_height and 0 < width <= out_width):
        raise ValueError("the image does not fit the output")

    table = _column_table(old_width, width, channels)
    # The latest even source row is in `stretched[0]`, and the latest odd one is in `stretched[1]`.
    stretched = np.zeros((2, MAX_CHANNELS, out_width + LANES), np.int16)
    plane_bytes = stretched.strides[1]
    last_stretched_row = -1
    scale = _scale(old_height, height)
    # If the width is no multiple of 16, the last vector of a row overlaps the one before it.
    last_x = out_width - LANES
    may_stream = out_width % LANES == 0  # Streamed and ordinary stores into one cache line are very slow together.

    for y in range(out_height):
        row_before, upper_weight, lower_weight = _neighbors(min(y, height - 1), scale)
        upper_row = max(row_before, 0)
        lower_row = min(row_before + 1, old_height - 1)
        for row in range(max(upper_row, last_stretched_row + 1), lower_row + 1):
            source = _address(image, row)
            target = _address(stretched, row & 1)
            for vector in range(len(table)):
                _stretch(source, _address(table, vector), channels, target + 2 * LANES * vector, plane_bytes)
        last_stretched_row = lower_row

        image_width = width if y < height else 0
        # If the last vector overlaps the image, it must be blended too. Padding it would erase those pixels.
        blended_width = out_width if image_width > last_x else _vectors_for(image_width) * LANES
        weights = (upper_weight, lower_weight)
        for channel in range(channels):
            above = _address(stretched, upper_row & 1) + channel * plane_bytes
            below = _address(stretched, lower_row & 1) + channel * plane_bytes
            scaling = (levels[0, channel], levels[1, channel], np.float32(fill))
            target = _address(out, channel) + y * out.strides[1]
            # A stretched value has 2 bytes, and an output value has 4.
            for start in range(0, blended_width, LANES):
                x = min(start, last_x)
                _blend(above + 2 * x, below + 2 * x, weights, image_width - x, scaling, target + 4 * x, may_stream)
            for start in range(blended_width, out_width, LANES):
                _pad(np.float32(fill), target + 4 * min(start, last_x), may_stream)
    finish_streaming()
