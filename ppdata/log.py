"""Where messages go: to the logger that the builder was given, or else to `logging.getLogger("ppdata")`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DEFAULT = logging.getLogger("ppdata")
_current = ContextVar("logger", default=_DEFAULT)
_said: set[tuple[str, str]] = set()


def current_logger() -> logging.Logger:
    return _current.get()


@contextmanager
def logging_to(logger: logging.Logger | None) -> Iterator[None]:
    token = _current.set(logger or current_logger())
    try:
        yield
    finally:
        _current.reset(token)


def warn_once(message: str) -> None:
    """For what each mode and member would find again."""
    if (said := (current_logger().name, message)) not in _said:
        _said.add(said)
        current_logger().warning(message)
