"""Writing into a batch with streaming stores.

An ordinary store first reads the old contents of its cache line from memory. A streaming store replaces a whole line,
so it skips that read. With several workers, that makes the chains for evaluation about 10% faster.

Numba's disk cache does not notice a change in this file. After one, delete this folder's `__pycache__`.
"""

from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.extending import intrinsic

LINE_BYTES = 64  # The size of a cache line.
LINE_FLOATS = 16

_LINE = ir.VectorType(ir.FloatType(), LINE_FLOATS)


def store_line(builder: ir.IRBuilder, values: ir.Value, address: ir.Value, may_stream: ir.Value) -> None:
    """Generate the instructions that write 16 floats. They can be streamed if they fill exactly one cache line."""
    place = builder.inttoptr(address, _LINE.as_pointer())
    offset_in_line = builder.and_(address, address.type(LINE_BYTES - 1))
    is_aligned = builder.icmp_unsigned("==", offset_in_line, address.type(0))
    with builder.if_else(builder.and_(is_aligned, may_stream)) as (aligned, unaligned):
        with aligned:
            store = builder.store(values, place, align=LINE_BYTES)
            store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))
        with unaligned:
            builder.store(values, place, align=1)


@intrinsic
def copy_line(typing_context: Any, source: Any, target: Any) -> Any:
    """Copy 16 floats from one address to another."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        source, target = arguments
        values = builder.load(builder.inttoptr(source, _LINE.as_pointer()), align=1)
        store_line(builder, values, target, ir.IntType(1)(1))

    return void(int64, int64), generate


@intrinsic
def finish_streaming(typing_context: Any) -> Any:
    """A kernel that streams must end with this. Otherwise another process could still see the old values."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        builder.fence("seq_cst")

    return void(), generate
