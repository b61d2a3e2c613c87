"""Warp HxWx3 uint8 images with linear interpolation. On OpenCV 4, the library's calls take about three times as long.

Each output pixel shows one place (x, y) in the source, and mixes the four pixels around that place. `_find_neighbors`
does the arithmetic for a run of places. `_mix_vector` then fetches and mixes 16 pixels at a time. It is written as LLVM
instructions, as in resize.py, because the compiler cannot vectorize scattered loads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, float64, int32, int64, types, uint8, void
from numba.extending import intrinsic

from ppdata.base.jit import helper, kernel, reads

_CHANNELS = 3
_LANES = 16  # The number of pixels in a vector.
_RUN_PIXELS = 512  # The numbers for such a run stay in the CPU's fastest cache.
_MAX_SOURCE_BYTES = 2**31  # An offset into the source has 32 bits.
_WHOLE_ROWS = np.empty((0, 2), np.int32)
_ZERO = np.float32(0)
_ONE = np.float32(1)

# The rows of a table of weights, which has a column for each pixel of a run.
_ACROSS = 0  # How far the place is from its left neighbors, from 0 to 256.
_DOWN = 1  # How far it is from its upper neighbors, from 0 to 65535.
_OUTSIDE = 2  # The share of the border's color, from 0 to 65535.

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_PAIRS = ir.VectorType(_INT64, _LANES)  # Each lane has a pixel and its right neighbor.
_PIXELS = ir.VectorType(_INT32, _LANES)
# Each pixel has two lanes here, so one instruction mixes two channels. A mixed value is 256 times the level.
_HALVES = ir.VectorType(ir.IntType(16), 2 * _LANES)
_PRODUCTS = ir.VectorType(_INT32, 2 * _LANES)

# These arrays may be a box inside a larger image, so there may be gaps between their rows.
_SOURCE = types.Array(uint8, 3, "A", readonly=True)
_TARGET = types.Array(uint8, 3, "A")


def can_warp(image: np.ndarray) -> bool:
    """Whether `warp_into` can read this image, or write into it."""
    if image.ndim != 3 or image.dtype.char != "B":
        return False
    height, width, channels = image.shape
    row_bytes, pixel_bytes, value_bytes = image.strides
    has_packed_rows = channels == _CHANNELS and pixel_bytes == _CHANNELS and value_bytes == 1
    rows_go_down = row_bytes >= width * _CHANNELS
    return (
        has_packed_rows and rows_go_down and height >= 2 and width >= _LANES and row_bytes * height < _MAX_SOURCE_BYTES
    )


def warp_into(
    source: np.ndarray,
    inverse: np.ndarray,
    out: np.ndarray,
    border: Sequence[float] | None,
    spans: np.ndarray | None = None,
) -> None:
    """Fill `out`. The 3x3 matrix `inverse` leads from a pixel of `out` to its place in the source.

    The space around the source has the color `border`. Without it, the nearest edge pixel is used.
    `spans` has a start and a stop for each row of `out`. With it, only the pixels between those two are written.
    The kernel checks no bounds, so `can_warp` must be true for both images.
    """
    # The channels are packed into one number. As in OpenCV, a channel that the border does not name is 0.
    levels = [min(max(round(level), 0), 255) for level in border or ()]
    color = int.from_bytes(bytes(levels[:_CHANNELS]), "little")
    _warp(source, inverse, color, border is not None, _WHOLE_ROWS if spans is None else spans, out)


def _load(builder: ir.IRBuilder, address: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
    return builder.load(builder.inttoptr(builder.add(address, _INT64(offset)), kind.as_pointer()), align=1)


def _fetch_pairs(builder: ir.IRBuilder, start: ir.Value, offsets: ir.Value, first_byte: int) -> list[ir.Value]:
    """Load a pixel and its right neighbor at each offset. Give the left pixels, and the right pixels."""
    pairs = _PAIRS(None)
    for lane in range(_LANES):
        offset = builder.zext(_load(builder, offsets, 4 * lane, _INT32), _INT64)
        pair = _load(builder, builder.add(start, offset), -first_byte, _INT64)
        pairs = builder.insert_element(pairs, pair, _INT32(lane))
    left = builder.trunc(builder.lshr(pairs, _PAIRS(8 * first_byte)), _PIXELS)
    right = builder.trunc(builder.lshr(pairs, _PAIRS(8 * (first_byte + _CHANNELS))), _PIXELS)
    return [left, right]


def _two_channels(builder: ir.IRBuilder, pixels: ir.Value, shift: int) -> ir.Value:
    """A shift of 0 gives the first and the third byte of each pixel. A shift of 8 gives the other two."""
    return builder.and_(builder.lshr(builder.bitcast(pixels, _HALVES), _HALVES(shift)), _HALVES(255))


def _mix_levels(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, weight: ir.Value) -> ir.Value:
    """Compute `256 * first + (second - first) * weight`."""
    return builder.add(builder.shl(first, _HALVES(8)), builder.mul(builder.sub(second, first), weight))


def _weigh(builder: ir.IRBuilder, values: ir.Value, weight: ir.Value) -> ir.Value:
    """Compute `values * weight / 65536`."""
    products = builder.mul(builder.zext(values, _PRODUCTS), builder.zext(weight, _PRODUCTS))
    return builder.trunc(builder.lshr(products, _PRODUCTS(16)), _HALVES)


def _mix_values(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, weight: ir.Value) -> ir.Value:
    rest_of_first = builder.sub(first, _weigh(builder, first, weight))
    return builder.add(rest_of_first, _weigh(builder, second, weight))


@intrinsic
def _mix_vector(typing_context: Any, rows: Any, offsets: Any, weights: Any, colors: Any, target: Any) -> Any:
    """Write 16 pixels. All arguments are addresses. `rows` has those of the source's first and second rows."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        rows, offsets, weights, colors, target = arguments
        # Two pixels have only 6 bytes. The lower load starts 2 bytes early, so that it never passes the source's end.
        neighbors = _fetch_pairs(builder, builder.extract_value(rows, 0), offsets, first_byte=0)
        neighbors += _fetch_pairs(builder, builder.extract_value(rows, 1), offsets, first_byte=2)
        across, down, outside = (_load(builder, weights, 4 * _RUN_PIXELS * row, _HALVES) for row in range(3))
        border = _load(builder, colors, 0, _PIXELS)
        rounding = _load(builder, colors, 4 * _LANES, _HALVES)

        pixels = _HALVES(0)
        for shift in (0, 8):
            top_left, top_right, bottom_left, bottom_right = (_two_channels(builder, one, shift) for one in neighbors)
            top = _mix_levels(builder, top_left, top_right, across)
            bottom = _mix_levels(builder, bottom_left, bottom_right, across)
            mixed = _mix_values(builder, top, bottom, down)
            border_values = builder.shl(_two_channels(builder, border, shift), _HALVES(8))
            mixed = _mix_values(builder, mixed, border_values, outside)
            levels = builder.lshr(builder.add(mixed, rounding), _HALVES(8))
            pixels = builder.or_(pixels, builder.shl(levels, _HALVES(shift)))

        # Each pixel's fourth byte is left out.
        all_bytes = builder.bitcast(pixels, ir.VectorType(ir.IntType(8), 4 * _LANES))
        kept = [index for index in range(4 * _LANES) if index % 4 < _CHANNELS]
        packed = builder.shuffle_vector(all_bytes, all_bytes, ir.VectorType(_INT32, len(kept))(kept))
        builder.store(packed, builder.inttoptr(target, packed.type.as_pointer()), align=1)

    return void(rows, int64, int64, int64, int64), generate


@helper
def _in_both_halves(fraction: np.float32, highest: int) -> np.int32:
    """Scale a fraction to a whole number, and put it into both 16-bit halves, for a pixel's two lanes."""
    weight = np.int32(fraction * np.float32(highest) + np.float32(0.5))
    return np.int32(weight | (weight << 16))


@helper
def _clamp(value: np.float32, highest: np.float32) -> np.float32:
    """A NaN becomes 0, so that it cannot lead outside the source."""
    value = value if value > _ZERO else _ZERO
    return value if value < highest else highest


@helper
def _find_neighbors(
    source: np.ndarray, x: np.float32, y: np.float32, has_border: bool, weights: np.ndarray, index: int
) -> np.int32:
    """Fill one column of `weights`. Return the offset of the place's top left neighbor, in bytes."""
    height, width, _ = source.shape
    inside_x = _clamp(x, np.float32(width - 1))
    inside_y = _clamp(y, np.float32(height - 1))
    left = min(np.int32(inside_x), np.int32(width - 2))
    top = min(np.int32(inside_y), np.int32(height - 2))
    weights[_ACROSS, index] = _in_both_halves(inside_x - np.float32(left), 256)
    weights[_DOWN, index] = _in_both_halves(inside_y - np.float32(top), 65535)
    # The source fades into the border over one pixel.
    share_inside = _clamp(_ONE - abs(x - inside_x), _ONE) * _clamp(_ONE - abs(y - inside_y), _ONE)
    weights[_OUTSIDE, index] = _in_both_halves(_ONE - share_inside, 65535) if has_border else 0
    return np.int32(top * source.strides[0] + left * _CHANNELS)


@helper
def _in_whole_vectors(count: int) -> int:
    """A loop of this length leaves nothing to the compiler's slow loop for the last few values."""
    return (count + _LANES - 1) // _LANES * _LANES


@helper
def _address(array: np.ndarray) -> int:
    return np.int64(array.ctypes.data)


@helper
def _mix_run(
    source: np.ndarray, offsets: np.ndarray, weights: np.ndarray, colors: np.ndarray, count: int, target: int
) -> None:
    """Write `count` pixels, which must be 16 or more. The last vector may overlap the one before it."""
    rows = (_address(source), _address(source) + source.strides[0])
    for start in range(0, count, _LANES):
        first = min(start, count - _LANES)
        run_offsets = _address(offsets) + 4 * first
        run_weights = _address(weights) + 4 * first
        _mix_vector(rows, run_offsets, run_weights, _address(colors), target + _CHANNELS * first)


@kernel(_SOURCE, reads(float64, 2), int64, types.boolean, reads(int32, 2), _TARGET)
def _warp(
    source: np.ndarray, inverse: np.ndarray, border: int, has_border: bool, spans: np.ndarray, out: np.ndarray
) -> None:
    height, width, _ = out.shape
    offsets = np.empty(_RUN_PIXELS, np.int32)
    weights = np.empty((3, _RUN_PIXELS), np.int32)
    colors = np.empty((2, _LANES), np.int32)  # The border's color, and what is added before rounding down.
    one_vector = np.empty((_LANES, _CHANNELS), np.uint8)  # A shorter run is mixed here, and is then copied.
    for lane in range(_LANES):
        colors[0, lane] = border
        colors[1, lane] = _in_both_halves(np.float32(0.5), 256)

    x_step, y_step, divisor_step = np.float32(inverse[0, 0]), np.float32(inverse[1, 0]), np.float32(inverse[2, 0])
    for run_start in range(0, width, _RUN_PIXELS):
        for row in range(height):
            left = run_start
            right = min(run_start + _RUN_PIXELS, width)
            if row < len(spans):
                left = max(left, spans[row, 0])
                right = min(right, spans[row, 1])
            count = right - left
            if count <= 0:
                continue
            x_start = np.float32(inverse[0, 0] * left + inverse[0, 1] * row + inverse[0, 2])
            y_start = np.float32(inverse[1, 0] * left + inverse[1, 1] * row + inverse[1, 2])
            divisor_start = np.float32(inverse[2, 0] * left + inverse[2, 1] * row + inverse[2, 2])
            for index in range(_in_whole_vectors(count)):
                column = np.float32(np.int32(index))
                factor = _ONE / (divisor_start + divisor_step * column)
                x = (x_start + x_step * column) * factor
                y = (y_start + y_step * column) * factor
                offsets[index] = _find_neighbors(source, x, y, has_border, weights, index)
            is_short = count < _LANES
            target = _address(one_vector) if is_short else _address(out) + row * out.strides[0] + left * _CHANNELS
            _mix_run(source, offsets, weights, colors, max(count, _LANES), target)
            if is_short:
                for index in range(count):
                    for channel in range(_CHANNELS):
                        out[row, left + index, channel] = one_vector[index, channel]


@kernel(reads(uint8, 3), reads(float32, 3))
def remap(source: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Make an image whose pixels show these places. `places[0]` has each pixel's x, and `places[1]` has its y.

    A place outside the source gets the nearest edge pixel. The levels are rounded down.
    """
    if min(source.shape[0], source.shape[1]) < 2 or source.shape[2] != _CHANNELS or len(places) != 2:
        raise ValueError("a warp needs three channels, and at least 2x2 pixels")
    _, height, width = places.shape
    pixel_count = height * width
    out = np.empty((pixel_count + _LANES) * _CHANNELS, np.uint8)  # There is room for a last, whole vector.
    offsets = np.zeros(_RUN_PIXELS, np.int32)
    weights = np.zeros((3, _RUN_PIXELS), np.int32)
    colors = np.zeros((2, _LANES), np.int32)
    all_places = places.ravel()
    for start in range(0, pixel_count, _RUN_PIXELS):
        count = min(_RUN_PIXELS, pixel_count - start)
        xs = all_places[start:]
        ys = all_places[pixel_count + start :]
        for index in range(count):
            offsets[index] = _find_neighbors(source, xs[index], ys[index], False, weights, index)
        _mix_run(source, offsets, weights, colors, _in_whole_vectors(count), _address(out) + start * _CHANNELS)
    return out[: pixel_count * _CHANNELS].reshape(height, width, _CHANNELS)
