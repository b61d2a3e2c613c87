"""Importing a checkout whose libraries are not installed, only to see what it has changed.

Each library that fails to import gets a stand-in. The checkout's classes can then be compared with those of
PaddleOCR's releases, but they cannot run.
"""

import builtins
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

_modules_by_checkout: dict[Path, dict[str, ModuleType]] = {}


class _StandInLibrary(ModuleType):
    __version__ = "0"

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return _StandInKind(name, (), {"__module__": "builtins"})


class _StandInKind(type):
    """The type of anything from a missing library. It can be a base class, be called, and have attributes."""

    def __getattr__(cls, name: str) -> type:
        if name.startswith("__") or cls.__module__ != "builtins":
            raise AttributeError(name)
        return _StandInKind(name, (), {"__module__": "builtins"})


@contextmanager
def with_stand_in_libraries(root: Path) -> Iterator[None]:
    """In this block, the checkout at `root` imports. Afterwards, no other code finds the modules so imported."""
    real_import = builtins.__import__

    def import_or_stand_in(name: str, scope: Any = None, own: Any = None, names: Any = (), level: int = 0) -> Any:
        try:
            return real_import(name, scope, own, names, level)
        except Exception:  # an old library on a new NumPy raises other types than ImportError
            is_asked_by_checkout = _is_of_checkout((scope or {}).get("__name__", ""))
            if level or _is_of_checkout(name) or not is_asked_by_checkout:
                raise
            return _StandInLibrary(name if names else name.partition(".")[0])

    real_modules = _take_out_modules_of_checkout()
    sys.modules.update(_modules_by_checkout.get(root, {}))
    builtins.__import__ = import_or_stand_in  # type: ignore[assignment]
    try:
        yield
    finally:
        builtins.__import__ = real_import
        _modules_by_checkout[root] = _take_out_modules_of_checkout()
        sys.modules.update(real_modules)


def _is_of_checkout(module_name: str) -> bool:
    return module_name.partition(".")[0] == "ppocr"


def _take_out_modules_of_checkout() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_of_checkout(name)}
