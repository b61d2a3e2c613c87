"""Where messages go: to the logger that the builder was given, or else to `logging.getLogger("ppdata")`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DEFAULT = logging.getLogger("ppdata")
_current = ContextVar("logger", default=_DEFAULT)


def current_logger() -> logging.Logger:
    return _current.get()


@contextmanager
def logging_to(logger: logging.Logger | None) -> Iterator[None]:
    token = _current.set(logger or current_logger())
    try:
        yield
    finally:
        _current.reset(token)
