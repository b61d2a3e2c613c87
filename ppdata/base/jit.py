"""Numba with the project's settings."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba import types

from ppdata.base.log import DEFAULT_LOGGER

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*signatures: tuple[Any, ...]) -> Callable[[Function], Function]:
    """Compile for the given argument types at import, cached on disk, so that workers inherit machine code."""

    def compile_function(function: Function) -> Function:
        settings = {"error_model": "numpy", "fastmath": {"contract"}}
        try:
            return cast("Function", numba.njit(list(signatures), cache=True, **settings)(function))
        except (RuntimeError, OSError):  # no cache folder is writable, or its disk is full
            compiled = numba.njit(list(signatures), **settings)(function)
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
    """A function for kernels to call. Keep it in their file: the disk cache does not see edits to other files."""
    return cast("Function", numba.njit(inline="always", error_model="numpy", fastmath={"contract"})(function))


def reads(dtype: Any, dimensions: int) -> Any:
    """The type of a contiguous array argument that may be read-only."""
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: Any, dimensions: int) -> Any:
    return types.Array(dtype, dimensions, "C")
