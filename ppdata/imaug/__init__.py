"""Operators, by subject. Importing this package registers ours, and each can be imported from it by name."""

from importlib import import_module
from pkgutil import iter_modules

from ppdata.imaug.chain import create_operators, transform
from ppdata.registry import register_operator

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
globals().update(register_operator.builtin)

__all__ = ["create_operators", "transform"]
