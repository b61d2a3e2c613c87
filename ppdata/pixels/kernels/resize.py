"""A linear `cv2.resize`, normalized, transposed and padded in the same pass. It follows OpenCV's arithmetic to the bit.

The two inner steps are written as vectors. Left to the compiler, rows as short as a word's run mostly in scalar tails.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, float64, int64, uint8, void
from numba.extending import intrinsic

from ppdata.base.jit import helper, kernel, reads, writes
from ppdata.pixels.kernels.normalize import finish_streaming

_LANES = 16  # floats in a cache line
_WORD = 8  # bytes in one load, which holds two neighboring pixels
_ONE = np.float32(2048)  # OpenCV's weights have 11 bits
_I16, _I32, _I64, _F32 = (ir.VectorType(kind, _LANES) for kind in (*map(ir.IntType, (16, 32, 64)), ir.FloatType()))


def can_resize(image: np.ndarray, out_width: int) -> bool:
    _, width, channels = image.shape
    return image.dtype.char == "B" and channels <= 3 and width * channels >= _WORD and out_width >= _LANES


def _pointer(builder: Any, address: Any, kind: Any, at: Any = 0) -> Any:
    at = ir.IntType(64)(at) if isinstance(at, int) else at
    return builder.gep(builder.inttoptr(address, kind.as_pointer()), [at])


def _in_all_lanes(builder: Any, value: Any, kind: Any) -> Any:
    value = builder.trunc(value, kind.element) if isinstance(value.type, ir.IntType) else value
    return builder.shuffle_vector(builder.insert_element(kind(None), value, _I32.element(0)), kind(None), _I32(None))


def _put(builder: Any, values: Any, target: Any) -> None:
    """An aligned vector is streamed, as in `normalize_into`."""
    place = _pointer(builder, target, _F32)
    is_aligned = builder.icmp_unsigned("==", builder.and_(target, target.type(4 * _LANES - 1)), target.type(0))
    with builder.if_else(is_aligned) as (aligned, unaligned):
        with aligned:
            store = builder.store(values, place, align=4 * _LANES)
            store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))
        with unaligned:
            builder.store(values, place, align=1)


@intrinsic
def _pad(typing_context: Any, fill: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _put(builder, _in_all_lanes(builder, arguments[0], _F32), arguments[1])

    return void(float32, int64), generate


@intrinsic
def _stretch(typing_context: Any, row: Any, taps: Any, channels: Any, target: Any, plane_bytes: Any) -> Any:
    """Interpolate one vector of pixels along a row, into a plane for each channel. Arrays come as addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, taps, channels, target, plane_bytes = arguments
        words = _I64(None)
        for lane in range(_LANES):
            offset = builder.zext(builder.load(_pointer(builder, taps, _I32.element, lane)), _I64.element)
            word = builder.load(_pointer(builder, builder.add(row, offset), _I64.element), align=1)
            words = builder.insert_element(words, word, _I32.element(lane))
        shift, near, far = (builder.load(_pointer(builder, taps, _I32, at), align=4) for at in (1, 2, 3))
        left = builder.lshr(words, builder.zext(shift, _I64))
        right = builder.lshr(left, _in_all_lanes(builder, builder.mul(channels, channels.type(8)), _I64))
        for channel in range(3):  # a gray image's other planes are never read
            shares = [
                builder.mul(
                    builder.and_(builder.lshr(builder.trunc(pixel, _I32), _I32(8 * channel)), _I32(255)),
                    builder.and_(weight, _I32(4095)),  # tells the compiler that a 16-bit multiply will do
                )
                for pixel, weight in ((left, near), (right, far))
            ]
            mixed = builder.trunc(builder.lshr(builder.add(*shares), _I32(4)), _I16)
            builder.store(mixed, _pointer(builder, target, _I16), align=2)
            target = builder.add(target, plane_bytes)

    return void(*[int64] * 5), generate


@intrinsic
def _blend(
    typing_context: Any, above: Any, below: Any, near: Any, far: Any, count: Any, scaling: Any, target: Any
) -> Any:
    """Interpolate `count` values between two rows, and write them and padding as one vector.

    `scaling` is the gain, the bias and the padding.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        above, below, near, far, count, scaling, target = arguments
        gain, bias, fill = (_in_all_lanes(builder, builder.extract_value(scaling, at), _F32) for at in range(3))
        total = _I16(2)
        for row, weight in (above, near), (below, far):
            factors = builder.load(_pointer(builder, row, _I16), align=2), _in_all_lanes(builder, weight, _I16)
            product = builder.mul(*(builder.zext(factor, _I32) for factor in factors))
            total = builder.add(total, builder.trunc(builder.lshr(product, _I32(16)), _I16))
        levels = builder.sitofp(builder.zext(builder.lshr(total, _I16(2)), _I32), _F32)
        values = builder.fadd(builder.fmul(levels, gain, flags=["contract"]), bias, flags=["contract"])
        is_image = builder.icmp_signed("<", _I32(list(range(_LANES))), _in_all_lanes(builder, count, _I32))
        _put(builder, builder.select(is_image, values, fill), target)

    return void(*[int64] * 5, scaling, int64), generate


@helper
def _tap(at: int, scale: float) -> tuple[int, int, int]:
    """The old pixel before a new one, from -1, and the weights of that and the next."""
    place = np.float32((at + 0.5) * scale - 0.5)
    fraction = place - np.floor(place)
    return int(np.floor(place)), int(np.rint((np.float32(1) - fraction) * _ONE)), int(np.rint(fraction * _ONE))


@helper
def _column_taps(old_width: int, width: int, channels: int) -> np.ndarray:
    """For each vector: where to load, how many bits to drop, and the two weights. No load passes the row's end."""
    taps, scale = np.zeros((-(-width // _LANES), 4, _LANES), np.int32), 1 / (width / old_width)
    for x in range(width):
        column, near, far = _tap(x, scale)
        if column < 0:
            column, near, far = 0, int(_ONE), 0
        elif column >= old_width - 1:
            column, near, far = old_width - 1, int(_ONE), 0
        start, vector, lane = min(column * channels, old_width * channels - _WORD), x // _LANES, x % _LANES
        taps[vector, 0, lane], taps[vector, 1, lane] = start, 8 * (column * channels - start)
        taps[vector, 2, lane], taps[vector, 3, lane] = near, far
    return taps


@helper
def _address(array: np.ndarray) -> int:
    return np.int64(array.ctypes.data)


@kernel((reads(uint8, 3), int64, int64, reads(float32, 2), float64, writes(float32, 3)))
def resize_into(image: np.ndarray, height: int, width: int, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    """As `normalize_into` of `image` at `height` and `width`, where `can_resize`."""
    (old_height, old_width, channels), (_, out_height, out_width) = image.shape, out.shape
    if not (old_height and channels <= 3 and old_width * channels >= _WORD and out_width >= _LANES):
        raise ValueError("this image cannot be resized in one pass")
    if not (len(out) == levels.shape[1] == channels and 0 < height <= out_height and 0 < width <= out_width):
        raise ValueError("the image does not fit the output")
    taps, stretched = _column_taps(old_width, width, channels), np.zeros((2, 3, out_width + _LANES), np.int16)
    row_bytes, plane_bytes = stretched.strides[:2]
    scale, done = 1 / (height / old_height), -1
    for y in range(out_height):
        top, near, far = _tap(min(y, height - 1), scale)
        first, second = max(top, 0), min(top + 1, old_height - 1)
        for row in range(max(first, done + 1), second + 1):
            source, target = _address(image) + row * image.strides[0], _address(stretched) + (row & 1) * row_bytes
            for vector in range(len(taps)):
                own_taps = _address(taps) + vector * taps.strides[0]
                _stretch(source, own_taps, channels, target + 2 * _LANES * vector, plane_bytes)
        done, used = second, width if y < height else 0
        blended = out_width if used > out_width - _LANES else -(-used // _LANES) * _LANES
        for channel in range(channels):
            plane = _address(stretched) + channel * plane_bytes
            above, below = plane + (first & 1) * row_bytes, plane + (second & 1) * row_bytes
            scaling = levels[0, channel], levels[1, channel], np.float32(fill)
            target = _address(out) + channel * out.strides[0] + y * out.strides[1]
            for start in range(0, blended, _LANES):
                x = min(start, out_width - _LANES)  # the last vector may overlap the one before it
                _blend(above + 2 * x, below + 2 * x, near, far, used - x, scaling, target + 4 * x)
            for start in range(blended, out_width, _LANES):
                _pad(np.float32(fill), target + 4 * min(start, out_width - _LANES))
    finish_streaming()
