"""Compiling functions with Numba, always with the same settings."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba import types

from ppdata.base.log import DEFAULT_LOGGER

Function = TypeVar("Function", bound=Callable[..., Any])

# With these, a division by zero is not checked, and a multiplication and an addition may become one instruction.
_SETTINGS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_MAX_SECONDS_TO_WAIT = 30  # for another process that compiles the same kernel


def kernel(*argument_types: types.Type) -> Callable[[Function], Function]:
    """Compile a function for arguments of these types.

        @kernel(reads(uint8, 2), writes(float32, 2))
        def convert(image, out): ...

    The function is compiled at its first call, so a run waits only for the kernels that it uses. The machine code is
    cached on disk for other workers and for the next start. A kernel can call helpers, but not other kernels.
    """

    def make_kernel(function: Function) -> Function:
        dispatcher = _create_dispatcher(function)
        compiled: Callable[..., Any] | None = None

        @wraps(function)
        def call(*arguments: object) -> object:
            nonlocal compiled
            if compiled is None:
                compiled = _compile(dispatcher, argument_types)
            return compiled(*arguments)

        return cast("Function", call)

    return make_kernel


def _create_dispatcher(function: Callable[..., Any]) -> Any:
    """A dispatcher is Numba's object for a function. Creating one compiles nothing."""
    try:
        return numba.njit(cache=True, **_SETTINGS)(function)
    except RuntimeError:  # No cache folder can be written to.
        _warn_once_about_the_cache()
        return numba.njit(**_SETTINGS)(function)


def _compile(dispatcher: Any, argument_types: tuple[types.Type, ...]) -> Callable[..., Any]:
    """One process compiles. The others wait for it, and then find the code in the cache."""
    with ExitStack() as lock:
        if cache_folder := dispatcher.stats.cache_path:
            with suppress(OSError, NotImplementedError):  # Without the lock, the work is only done twice.
                lock.enter_context(FileLock(Path(cache_folder, f"{dispatcher.__name__}.lock"), _MAX_SECONDS_TO_WAIT))
        if dispatcher.signatures:  # Another thread was first.
            return dispatcher
        try:
            dispatcher.compile(argument_types)
        except OSError:  # The cache's disk is full.
            _warn_once_about_the_cache()
            return numba.njit([argument_types], **_SETTINGS)(dispatcher.py_func)
        dispatcher.disable_compile()  # Other types, such as a writable array for a read-only one, are now converted.
    return dispatcher


@cache
def _warn_once_about_the_cache() -> None:
    DEFAULT_LOGGER.warning(
        "ppdata cannot save its compiled code, so each start takes several seconds longer. "
        "To prevent that, set the environment variable NUMBA_CACHE_DIR to a folder that you can write to."
    )


def prepare_to_load_kernels() -> None:
    """Numba needs 0.4 seconds and much memory before its first kernel. Call this before a fork, to pay only once."""
    _do_nothing()


@kernel()
def _do_nothing() -> None:
    return


def helper(function: Function) -> Function:
    """Mark a function that kernels call. Its code is copied into each of those kernels.

    Keep it in the same file as they are, because the disk cache does not notice a change in another file.
    """
    # LLVM copies the code. Numba's own `inline="always"` takes much longer to compile.
    return cast("Function", numba.njit(forceinline=True, no_cpython_wrapper=True, **_SETTINGS)(function))


def reads(dtype: types.Type, dimensions: int) -> types.Array:
    """The type of a contiguous array that a kernel only reads. The array may be read-only."""
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: types.Type, dimensions: int) -> types.Array:
    """The type of a contiguous array that a kernel writes into."""
    return types.Array(dtype, dimensions, "C")
