"""Importing a checkout's data code, and finding the classes in it."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from ppdata.adapters.importing_paddle import import_paddle
from ppdata.adapters.paddleocr.missing_libraries import with_placeholders_for_missing_libraries
from ppdata.base.errors import ConfigError
from ppdata.base.registry import is_ppdata_code

# A class or a function of a checkout.
Definition: TypeAlias = Any

# Where PaddleOCR looks up each kind of name that a config has.
MODULE_BY_KIND = {
    "operator": "ppocr.data.imaug",
    "dataset": "ppocr.data",
    "sampler": "ppocr.data",
    "builder": "ppocr.data",
    "collator": "ppocr.data.collate_fn",
}


class CheckoutCode:
    """The package `ppocr.data` of one checkout. Use the other methods only inside `with code.imported():`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def imported(self) -> Iterator[None]:
        """In this block, the checkout's definitions can be read. They can run only if `import_error` is None."""
        if self.import_error is None:
            yield
            return
        with with_placeholders_for_missing_libraries(self.root):
            try:
                _import_data_modules()
            except Exception as error:
                raise ConfigError(
                    f"{self.root} is a PaddleOCR checkout, but its ppocr.data cannot be imported to see what it has "
                    f"changed: {self.import_error}. Fix that. Or, to run without its changes, set "
                    "Global.native_operators: all."
                ) from error
            yield

    @cached_property
    def import_error(self) -> Exception | None:
        """Why the checkout cannot be imported as it is, or None if it can. Usually a library is missing."""
        if "ppocr" not in sys.modules and str(self.root) not in sys.path:
            sys.path.append(str(self.root))
        try:
            # If Paddle is missing and the checkout needs it, the checkout's import raises that error.
            with suppress(ImportError):
                import_paddle()
            _import_data_modules()
        except Exception as error:
            return error
        return None

    def find(self, kind: str, name: str) -> Definition | None:
        """Return the checkout's class or function of this name, or None if it has none."""
        module = _import_if_present(MODULE_BY_KIND[kind])
        definition = getattr(module, name, None)
        # PaddleOCR's `import *` also brings in names that are no classes, such as `np`.
        if not callable(definition):
            return None
        # A checkout may have replaced its class with an import of ppdata's.
        if is_ppdata_code(definition):
            return None
        return definition

    def source_of_operator(self, name: str) -> str:
        """Return the source code of an operator's class and of its base classes. It is empty for an unknown name."""
        sources = []
        for cls in getattr(self.find("operator", name), "__mro__", ()):
            with suppress(OSError, TypeError):  # Some classes, such as `object`, have no source code.
                sources.append(inspect.getsource(cls))
        return "".join(sources)


def _import_data_modules() -> None:
    for name in MODULE_BY_KIND.values():
        _import_if_present(name)


def _import_if_present(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except ImportError as error:
        if error.name == name:
            return None
        raise  # The module exists, but something that it imports does not.
