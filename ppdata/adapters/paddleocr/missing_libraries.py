"""Importing a checkout whose libraries are not installed, only to see what it has changed.

Each library that fails to import is replaced by an empty placeholder. The checkout's classes can then be compared with
those of PaddleOCR's releases, but they cannot run.
"""

import builtins
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

# A placeholder class claims to come from this module, so that a digest treats it as a library's class.
_MODULE_OF_PLACEHOLDERS = "builtins"

# The modules that were imported with placeholders. They are kept here, so that each checkout is imported only once.
_modules_by_checkout: dict[Path, dict[str, ModuleType]] = {}


class _PlaceholderModule(ModuleType):
    """Takes the place of a missing library. Every name in it is a placeholder class."""

    __version__ = "0"

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return _make_placeholder_class(name)


class _PlaceholderMetaclass(type):
    """The metaclass of placeholder classes. It makes every attribute of such a class another placeholder class.

    So `class Mine(library.part.Base)` works. `library.part` is a placeholder class, and so is its attribute `Base`.
    """

    def __getattr__(cls, name: str) -> type:
        # The checkout's subclasses inherit this metaclass, but they must not get attributes that they do not have.
        is_placeholder = cls.__module__ == _MODULE_OF_PLACEHOLDERS
        if name.startswith("__") or not is_placeholder:
            raise AttributeError(name)
        return _make_placeholder_class(name)


def _make_placeholder_class(name: str) -> type:
    """Make an empty class with this name. Calling a metaclass does what a `class` statement does."""
    return _PlaceholderMetaclass(name, (), {"__module__": _MODULE_OF_PLACEHOLDERS})


@contextmanager
def with_placeholders_for_missing_libraries(root: Path) -> Iterator[None]:
    """In this block, the checkout at `root` can be imported even if its libraries are missing.

    After the block, its modules are taken out of `sys.modules` again, so that no other code tries to run them.
    """
    real_import = builtins.__import__

    # Python calls this for each `import` statement. The parameters are those of `__import__`.
    def import_or_make_placeholder(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        try:
            return real_import(name, globals, locals, fromlist or (), level)
        except Exception:  # An old library on a new NumPy raises other errors than ImportError.
            importer = str((globals or {}).get("__name__", ""))
            is_library = level == 0 and not _is_checkouts_module(name)
            if not (is_library and _is_checkouts_module(importer)):
                raise
            # `from a.b import c` needs the module `a.b`, but `import a.b` needs the package `a`.
            return _PlaceholderModule(name if fromlist else _package_of(name))

    real_modules = _take_out_checkouts_modules()
    sys.modules.update(_modules_by_checkout.get(root, {}))
    builtins.__import__ = import_or_make_placeholder  # type: ignore[assignment]
    try:
        yield
    finally:
        builtins.__import__ = real_import
        _modules_by_checkout[root] = _take_out_checkouts_modules()
        sys.modules.update(real_modules)


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _is_checkouts_module(module_name: str) -> bool:
    return _package_of(module_name) == "ppocr"


def _take_out_checkouts_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_checkouts_module(name)}
