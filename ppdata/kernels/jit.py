"""Numba with the project's settings."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*signatures: tuple[Any, ...]) -> Callable[[Function], Function]:
    """Compile for the given argument types at import, cached on disk, so that workers inherit machine code."""
    compile_function = numba.njit(list(signatures), cache=True, error_model="numpy", fastmath={"contract"})
    return cast("Callable[[Function], Function]", compile_function)


def helper(function: Function) -> Function:
    """A function for kernels to call. Keep it in their file: the disk cache does not see edits to other files."""
    return cast("Function", numba.njit(inline="always", error_model="numpy", fastmath={"contract"})(function))


def reads(dtype: Any, dimensions: int) -> Any:
    """The type of a contiguous array argument that may be read-only."""
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: Any, dimensions: int) -> Any:
    return types.Array(dtype, dimensions, "C")
