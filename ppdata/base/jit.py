"""Compiling functions with Numba, always with the same settings."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba import types

from ppdata.base.log import DEFAULT_LOGGER

Function = TypeVar("Function", bound=Callable[..., Any])

# With these, a division by zero is not checked, and a multiplication and an addition may become one instruction.
_SETTINGS = {"error_model": "numpy", "fastmath": {"contract"}}


def kernel(*signatures: tuple[types.Type, ...]) -> Callable[[Function], Function]:
    """Compile a function for the given argument types. Each signature is a tuple with one type for each argument.

        @kernel((reads(uint8, 2), writes(float32, 2)))
        def convert(image, out): ...

    The function is compiled when its module is imported, so workers inherit the machine code. The code is also cached
    on disk for the next start.
    """

    def compile_function(function: Function) -> Function:
        try:
            compiled = numba.njit(list(signatures), cache=True, **_SETTINGS)(function)
        except (RuntimeError, OSError):  # No cache folder can be written to, or its disk is full.
            compiled = numba.njit(list(signatures), **_SETTINGS)(function)
            _warn_once_about_the_cache()
        return cast("Function", compiled)

    return compile_function


@cache
def _warn_once_about_the_cache() -> None:
    DEFAULT_LOGGER.warning(
        "ppdata cannot save its compiled code, so each start takes about 10 seconds longer. "
        "To prevent that, set the environment variable NUMBA_CACHE_DIR to a folder that you can write to."
    )


def helper(function: Function) -> Function:
    """Mark a function that kernels call. Its code is copied into each of those kernels.

    Keep it in the same file as they are, because the disk cache does not notice a change in another file.
    """
    return cast("Function", numba.njit(inline="always", **_SETTINGS)(function))


def reads(dtype: types.Type, dimensions: int) -> types.Array:
    """The type of a contiguous array that a kernel only reads. The array may be read-only."""
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: types.Type, dimensions: int) -> types.Array:
    """The type of a contiguous array that a kernel writes into."""
    return types.Array(dtype, dimensions, "C")
