"""What every way to start a process gives, and what every new process does."""

import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

# Windows can wait for only 63 things at once.
MAX_CHILDREN = 60 if sys.platform == "win32" else sys.maxsize
# If a connection were full in both directions, parent and child would wait for each other forever. So it must have
# room for all open requests. By default, Windows and macOS give it only 8 KiB.
CONNECTION_BUFFER_BYTES = 256 << 10


class Child:
    """A process that Ctrl+C does not reach, and that cannot outlive its parent.

    When it dies, reading from its `connection` raises `EOFError` or `OSError`.
    """

    pid: int
    connection: Connection

    def end(self) -> str:
        """Kill it and all processes that it started, and say how it ended. Call this only once.

        The connection stays open.
        """
        raise NotImplementedError


def run_and_exit(main: Callable[[], None]) -> NoReturn:
    code = 1
    try:
        main()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        flush_streams()
        os._exit(code)  # a forked child must never return into the caller's script, or run its exit handlers


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
