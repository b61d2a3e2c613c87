"""Operators, with a folder for each task. Importing this package registers them, and each can be imported from it."""

from importlib import import_module
from pkgutil import walk_packages

from ppdata.base.registry import register_operator

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
globals().update(register_operator.built_in)
