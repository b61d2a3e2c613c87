"""Searching all that an object refers to, for example to say where a value is that cannot be pickled."""

import inspect
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType

# These refer to nothing, and a dataset may hold millions of them.
_PLAIN_TYPES = (str, bytes, int, float)


def describe_place(value: object, root: object) -> str:
    """For example: "The attribute `lock` of Noisy (of type lock)". The search starts from `root`."""
    for place, current in walk(root):
        if current is value:
            return f"{place} (of type {type(value).__name__})"
    return f"A value of type {type(value).__name__}"


def walk(root: object) -> Iterator[tuple[str, object]]:
    """Each value that can be reached from `root`, with words for its place. The nearest values come first."""
    waiting = deque([("A value", root)])
    seen = {}  # by id; it holds each value too, so that no other value can get the same id
    while waiting:
        place, current = waiting.popleft()
        if type(current) in _PLAIN_TYPES or id(current) in seen:
            continue
        seen[id(current)] = current
        yield place, current
        waiting.extend(_parts_of(current, place))


def _parts_of(value: object, place: str) -> Iterator[tuple[str, object]]:
    """Each part, with its place. An item of a container has the place of that container."""
    if isinstance(value, dict):
        yield from ((place, item) for item in value.values())
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from ((place, item) for item in value)
    elif isinstance(value, partial):
        yield place, (value.func, value.args, value.keywords)
    elif isinstance(value, MethodType):
        yield place, (value.__self__, value.__func__)
    elif isinstance(value, FunctionType):
        yield from _variables_of(value)
    elif not isinstance(value, ModuleType):
        owner = value if isinstance(value, type) else type(value)
        yield place, owner.__mro__
        for name, attribute in getattr(value, "__dict__", {}).items():
            yield f"The attribute `{name}` of {owner.__name__}", attribute


def _variables_of(function: FunctionType) -> Iterator[tuple[str, object]]:
    is_sent_by_value = function.__module__ == "__main__" or "<locals>" in function.__qualname__
    if is_sent_by_value:
        with suppress(ValueError):  # a variable has no value yet
            variables = inspect.getclosurevars(function)
            for name, variable in {**variables.globals, **variables.nonlocals}.items():
                yield f"The variable `{name}` that {function.__qualname__} uses", variable
