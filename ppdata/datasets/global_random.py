"""Finding out whether a user's code draws from the global generators of `random` and `numpy.random`.

Such code needs new seeds for each sample, and cannot run on threads. Seeding takes a third of the time that a word
needs in all, so we do it only where it is needed.
"""

import dis
import inspect
import random
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from ppdata.base.registry import is_ppdata_code


def state_of_global_generators() -> str:
    """A value that changes with every draw."""
    _, numbers, *rest = np.random.get_state()
    return repr((random.getstate(), np.asarray(numbers).tobytes(), rest))


def names_global_generator(cls: type) -> bool:
    """Whether a method of the class names a function such as `random.choice` or `np.random.rand`.

    This also finds a draw that only a few samples reach. It follows calls to plain functions of the same file.
    Constructors are left out, since they run before any sample is read.
    """
    # These functions are bound methods of the two global generators.
    generators = [random.random.__self__, np.random.rand.__self__]  # type: ignore[attr-defined]
    functions = list(_methods_of(cls))
    for function in functions:  # the list grows in this loop
        for value in _globals_named_in(function.__code__, function.__globals__):
            if inspect.isroutine(value) and any(getattr(value, "__self__", None) is known for known in generators):
                return True
            is_of_same_file = inspect.isfunction(value) and value.__globals__ is function.__globals__
            if is_of_same_file and value not in functions:
                functions.append(value)
    return False


def _methods_of(cls: type) -> Iterator[Any]:
    for base in cls.__mro__:
        if is_ppdata_code(base):
            continue
        for name, attribute in vars(base).items():
            if isinstance(attribute, staticmethod | classmethod):
                attribute = attribute.__func__
            if inspect.isfunction(attribute) and name not in ("__init__", "__post_init__"):
                yield attribute


def _globals_named_in(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """For `np.random.rand(3)`, these are `np`, `np.random` and `np.random.rand`."""
    value = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            value = namespace.get(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = vars(value).get(instruction.argval)
        else:
            value = None
        if value is not None:
            yield value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # an inner function or a comprehension
            yield from _globals_named_in(constant, namespace)
