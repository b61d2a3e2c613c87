"""What an object needs to know while it is pickled for a spawned worker.

A spawned worker inherits only the open files that it is given. So an object that owns one calls `send_descriptor`
in its `__reduce__` or `__getstate__`. The worker then finds that file open under the same number.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_descriptors: ContextVar[list[int] | None] = ContextVar("descriptors", default=None)


@contextmanager
def sending_to_a_worker() -> Iterator[list[int]]:
    """Pickle inside this block. The list then has the descriptors that the worker must inherit."""
    descriptors: list[int] = []
    token = _descriptors.set(descriptors)
    try:
        yield descriptors
    finally:
        _descriptors.reset(token)


def is_sending_to_a_worker() -> bool:
    """False in any other pickling, and in `copy.deepcopy`."""
    return _descriptors.get() is not None


def send_descriptor(descriptor: int) -> int:
    descriptors = _descriptors.get()
    if descriptors is None:
        raise TypeError("An open file or shared memory can be sent only to ppdata's own workers.")
    descriptors.append(descriptor)
    return descriptor
