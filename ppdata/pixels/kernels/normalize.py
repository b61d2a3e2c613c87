"""Normalize, transpose and pad in one pass."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, float64, uint8, void
from numba.extending import intrinsic

from ppdata.base.jit import helper, kernel, reads, writes

_LINE = 16  # floats in a cache line
_BLOCK = 4096  # floats made at a time, which stay in the first cache


@intrinsic
def _stream_line(typing_context: Any, source: Any, target: Any, at: Any) -> Any:
    """Copy a cache line to an aligned place without first reading that place, which halves the memory traffic."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = ir.VectorType(ir.FloatType(), _LINE).as_pointer()
        read, write = (
            builder.bitcast(builder.gep(context.make_array(kind)(context, builder, array).data, arguments[2:]), line)
            for kind, array in zip(signature.args[:2], arguments[:2], strict=True)
        )
        store = builder.store(builder.load(read, align=4), write, align=4 * _LINE)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return void(source, target, at), generate


@intrinsic
def finish_streaming(typing_context: Any) -> Any:
    """Streamed stores are not ordered with others until a fence."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return void(), generate


@helper
def _stream(source: np.ndarray, target: np.ndarray) -> None:
    count, address = len(target), np.int64(target.ctypes.data)
    start = count if address % 4 else min(count, -address // 4 % _LINE)
    stop = count - (count - start) % _LINE
    for at in range(start):
        target[at] = source[at]
    for at in range(start, stop, _LINE):
        _stream_line(source, target, at)
    for at in range(stop, count):
        target[at] = source[at]


@helper
def _scale_row(row: np.ndarray, step: int, first: int, gain: float, bias: float, out: np.ndarray, width: int) -> None:
    for x in range(width):
        out[x] = np.float32(row[step * x + first]) * gain + bias


@kernel(*[(reads(pixel, 3), reads(float32, 2), float64, writes(float32, 3)) for pixel in (uint8, float32)])
def normalize_into(image: np.ndarray, levels: np.ndarray, fill: float, out: np.ndarray) -> None:
    """Write an HWC image, times `levels[0]` plus `levels[1]`, to the top left of a CHW array, and fill the rest."""
    height, width, channels = image.shape
    _, out_height, out_width = out.shape
    if len(out) != channels or out_height < height or out_width < width or levels.shape[1] != channels:
        raise ValueError("the image does not fit the output")
    rows, planes = image.reshape(height, width * channels), out.reshape(channels, out_height * out_width)
    block = np.full((max(1, _BLOCK // max(1, out_width)), out_width), fill, np.float32)
    for top in range(0, out_height, len(block)):
        bottom = min(out_height, top + len(block))
        if top <= height < bottom or top - len(block) < height < top:
            block[max(0, height - top) :] = fill
        for channel in range(channels):
            gain, bias = levels[0, channel], levels[1, channel]
            for y in range(top, min(bottom, height)):
                # Only a constant step is vectorized.
                if channels == 3:
                    _scale_row(rows[y], 3, channel, gain, bias, block[y - top], width)
                elif channels == 1:
                    _scale_row(rows[y], 1, 0, gain, bias, block[y - top], width)
                else:
                    _scale_row(rows[y], channels, channel, gain, bias, block[y - top], width)
            _stream(block.reshape(-1), planes[channel, top * out_width : bottom * out_width])
    finish_streaming()
