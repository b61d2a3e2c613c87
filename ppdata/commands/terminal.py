"""Showing ppdata's log messages while a command runs."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ppdata.base.log import DEFAULT_LOGGER


@contextmanager
def logging_to_the_terminal(only_to_stderr: bool) -> Iterator[None]:
    """Print warnings to stderr, and other messages to stdout. Set `only_to_stderr` if stdout must hold only JSON."""
    is_first_rank = os.environ.get("PADDLE_TRAINER_ID", "0") == "0"
    handler = _TerminalHandler(only_to_stderr)
    level_before = DEFAULT_LOGGER.level
    propagate_before = DEFAULT_LOGGER.propagate
    DEFAULT_LOGGER.setLevel(logging.INFO if is_first_rank else logging.WARNING)
    # A library may have given the root logger a handler, which would print each message a second time.
    DEFAULT_LOGGER.propagate = False
    DEFAULT_LOGGER.addHandler(handler)
    try:
        yield
    finally:
        DEFAULT_LOGGER.removeHandler(handler)
        DEFAULT_LOGGER.setLevel(level_before)
        DEFAULT_LOGGER.propagate = propagate_before


class _TerminalHandler(logging.Handler):
    """Prints through tqdm, so that a message does not break a progress bar."""

    def __init__(self, only_to_stderr: bool) -> None:
        super().__init__()
        self._only_to_stderr = only_to_stderr

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        message = record.getMessage()
        if is_warning:
            message = f"warning: {message}"
        stream = sys.stderr if is_warning or self._only_to_stderr else sys.stdout
        tqdm.write(message, stream)
        stream.flush()
