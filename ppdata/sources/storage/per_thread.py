"""Files and connections that processes and threads must not share."""

import os
import weakref
from collections.abc import Callable
from threading import get_ident
from typing import Generic, TypeVar

T = TypeVar("T")

_instances: "weakref.WeakSet[PerThread]" = weakref.WeakSet()
# In a forked child, this keeps the parent's values alive. If Python collected one, it would close the connection,
# which the parent still uses.
_values_of_parents: list[object] = []


class PerThread(Generic[T]):
    """Holds one value for each thread of each process.

    `threading.local` would not do. After a fork, it gives the child the value of the thread that forked, and it
    finalizes the values of all other threads.
    """

    def __init__(self) -> None:
        self._values: dict[int, T] = {}  # by thread
        _instances.add(self)

    def get(self, create: Callable[[], T]) -> T:
        """This thread's value. If there is none yet, `create` makes it."""
        thread = get_ident()
        if thread not in self._values:
            self._values[thread] = create()
        return self._values[thread]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy starts without values."""
        return PerThread, ()


def _after_fork() -> None:
    for instance in _instances:
        _values_of_parents.append(instance._values)
        instance._values = {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
