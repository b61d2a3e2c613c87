"""Stopping workers on SIGINT and SIGTERM."""

import signal
import threading
from types import FrameType
from typing import Any

from ppdata.loader.processes import stop_all_groups


class _StopWorkers:
    """A signal handler that stops all workers, and then does what the previous handler would have done."""

    def __init__(self, previous: Any) -> None:
        self.previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        stop_all_groups()
        if callable(self.previous):
            self.previous(number, frame)
        else:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


def set_signal_handlers() -> None:
    """Make SIGINT and SIGTERM stop every loader's workers, and then act as they would have.

    If the program goes on, so do its loaders. Python allows handlers only on the main thread: elsewhere this does
    nothing, and workers still end with the process.
    """
    if threading.current_thread() is not threading.main_thread():
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        previous = signal.getsignal(number)
        if previous is not signal.SIG_IGN and not isinstance(previous, _StopWorkers):
            signal.signal(number, _StopWorkers(previous))
