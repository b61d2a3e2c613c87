"""Whether a doubtful setting is an error, or only a warning.

ppdata refuses a setting that nothing reads, or that is almost surely a mistake. PaddleOCR accepts many such settings.
So where ppdata stands in for PaddleOCR's loader, a config that trained before must still train, with a warning.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ppdata.errors import ConfigError
from ppdata.log import current_logger

# The warnings that were already given. None means that doubtful settings are errors.
_warnings_given: ContextVar[set[str] | None] = ContextVar("warnings_given", default=None)


@contextmanager
def accepting_what_paddleocr_accepts() -> Iterator[None]:
    """In this block, `refuse_or_warn` gives warnings."""
    outer = _warnings_given.get()
    token = _warnings_given.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _warnings_given.reset(token)


def is_strict() -> bool:
    return _warnings_given.get() is None


def refuse_or_warn(error: ConfigError, outcome: str) -> None:
    """Raise `error`, or log it as a warning. `outcome` is a sentence that says what happens if the run goes on."""
    warnings_given = _warnings_given.get()
    if warnings_given is None:
        raise error
    message = f"ppdata: {error} {outcome}"
    if message not in warnings_given:
        warnings_given.add(message)
        current_logger().warning(message)
