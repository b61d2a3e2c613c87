"""Compiling functions with Numba, always with the same settings."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache, wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock, Timeout
from numba import types
from numba.extending import register_jitable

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
        code = _MachineCode(function, argument_types)

        @wraps(function)
        def call(*arguments: object) -> object:
            return (code.compiled or _compile_in_turns(code))(*arguments)

        _code_by_kernel[call] = code
        return cast("Function", call)

    return make_kernel


def expect_kernels(kernels: Iterable[Callable[..., Any]]) -> None:
    """Say which kernels this process will probably call, so that the workers can share the compiling."""
    _expected_code.extend(_code_by_kernel[expected] for expected in kernels)


class _MachineCode:
    """One process compiles a kernel. The others wait for it, and then find the code in the cache."""

    def __init__(self, function: Callable[..., Any], argument_types: tuple[types.Type, ...]) -> None:
        self.compiled: Callable[..., Any] | None = None
        self._dispatcher = _create_dispatcher(function)
        self._argument_types = argument_types

    def compile(self, waits: bool) -> Callable[..., Any] | None:
        """Without `waits`, this returns None at once if another process is compiling the kernel."""
        with ExitStack() as lock:
            try:
                if cache_folder := self._dispatcher.stats.cache_path:
                    path = Path(cache_folder, f"{self._dispatcher.__name__}.lock")
                    lock.enter_context(FileLock(path, _MAX_SECONDS_TO_WAIT if waits else 0))
            except Timeout:
                if not waits:
                    return None
            except (OSError, NotImplementedError):  # Without the lock, the work is only done twice.
                pass
            if self.compiled is None:  # Another thread may have been first.
                self.compiled = self._compile_or_load()
        return self.compiled

    def _compile_or_load(self) -> Callable[..., Any]:
        dispatcher = self._dispatcher
        if dispatcher.signatures:
            return dispatcher
        try:
            self._compile_with_cache()
        except OSError:  # The cache's disk is full.
            _warn_once_about_the_cache()
            return numba.njit([self._argument_types], **_SETTINGS)(dispatcher.py_func)
        dispatcher.disable_compile()  # Other types, such as a writable array for a read-only one, are now converted.
        return dispatcher

    def _compile_with_cache(self) -> None:
        try:
            self._dispatcher.compile(self._argument_types)
        except (EOFError, UnpicklingError):  # A file of the cache is cut off, as after a power failure.
            self._dispatcher.recompile()  # This empties the kernel's cache.
            self._dispatcher.compile(self._argument_types)


_code_by_kernel: dict[Callable[..., Any], _MachineCode] = {}
_expected_code: list[_MachineCode] = []


def _compile_in_turns(code: _MachineCode) -> Any:
    """While another worker compiles the kernel that we need, we compile another expected kernel."""
    for other_code in _expected_code:
        if code.compile(waits=False):
            break
        if other_code.compiled is None:
            other_code.compile(waits=False)
    return code.compiled or code.compile(waits=True)


def _create_dispatcher(function: Callable[..., Any]) -> Any:
    """A dispatcher is Numba's object for a function. Creating one compiles nothing."""
    try:
        return numba.njit(cache=True, **_SETTINGS)(function)
    except RuntimeError:  # No cache folder can be written to.
        _warn_once_about_the_cache()
        return numba.njit(**_SETTINGS)(function)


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
    # Unlike `njit`, `register_jitable` does not compile the function again for each constant that it is called with.
    return cast("Function", register_jitable(forceinline=True, **_SETTINGS)(function))


def reads(dtype: types.Type, dimensions: int) -> types.Array:
    """The type of a contiguous array that a kernel only reads. The array may be read-only."""
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: types.Type, dimensions: int) -> types.Array:
    """The type of a contiguous array that a kernel writes into."""
    return types.Array(dtype, dimensions, "C")
