"""What a command prints: its log messages, and users' text that must not act on the terminal."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from tqdm import tqdm

from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.printable import printable

# A progress bar draws itself between carriage returns. To reach another bar, it writes only moves of the cursor.
_WRITE_OF_A_PROGRESS_BAR = re.compile(r"\r(?P<text>.*?)\r?|(?:\x1b\[A)+", re.DOTALL)


@contextmanager
def printable_output() -> Iterator[None]:
    """Whatever is printed in this block stays text. So no command needs to clean a file's name or a label itself."""
    stdout = cast("TextIO", _PrintableStream(sys.stdout))
    stderr = cast("TextIO", _StreamWithProgressBars(sys.stderr))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield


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


class _PrintableStream:
    """Stands in for stdout or stderr."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(self._cleaned(text))
        return len(text)

    def writelines(self, lines: Iterator[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _cleaned(self, text: str) -> str:
        return printable(text)


class _StreamWithProgressBars(_PrintableStream):
    def _cleaned(self, text: str) -> str:
        bar = _WRITE_OF_A_PROGRESS_BAR.fullmatch(text)
        if bar is None:
            return printable(text)
        if bar["text"] is None:
            return text
        start, end = bar.span("text")
        return text[:start] + printable(bar["text"]) + text[end:]


class _TerminalHandler(logging.Handler):
    """Prints through tqdm, so that a message does not break a progress bar. Each warning is printed once."""

    def __init__(self, only_to_stderr: bool) -> None:
        super().__init__()
        self._only_to_stderr = only_to_stderr
        self._printed_warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        message = printable(record.getMessage())
        if is_warning:
            if message in self._printed_warnings:  # Train and Eval often have the same dictionary, for example
                return
            self._printed_warnings.add(message)
            message = f"warning: {message}"
        stream = sys.stderr if is_warning or self._only_to_stderr else sys.stdout
        tqdm.write(message, stream)
        stream.flush()
