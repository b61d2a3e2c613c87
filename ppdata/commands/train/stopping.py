"""Ending a run on SIGINT or SIGTERM, at a moment when it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import paddle

_NO_SIGNAL = 0


class Stopped(BaseException):
    """A signal has stopped the training.

    This is not an `Exception`, because an `Exception` inside a user's operator only makes a bad sample.
    """

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


class StopRequest:
    """Receives the signals, and raises `Stopped` when it is safe to stop.

    A single process stops at once inside an `interruptible` block, and otherwise at the next `check`. So it never stops
    while it changes the weights. Several ranks stop only at a `check`, so that they all stop after the same step.
    """

    def __init__(self, world_size: int) -> None:
        self._signal_number = _NO_SIGNAL
        self._is_only_rank = world_size == 1
        self._may_interrupt = False

    @property
    def has_arrived(self) -> bool:
        """Whether this process has received a signal."""
        return self._signal_number != _NO_SIGNAL

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Handle the signals in this block, and put the earlier handlers back after it."""
        earlier_handlers = {}
        # Python lets only the main thread set a handler.
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                earlier_handlers[signal_number] = signal.signal(signal_number, self._handle)
        try:
            yield
        finally:
            for signal_number, handler in earlier_handlers.items():
                # None means that the handler was not set from Python. Python cannot put such a handler back.
                signal.signal(signal_number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        self._may_interrupt = self._is_only_rank
        try:
            yield
        finally:
            self._may_interrupt = False

    def check(self) -> None:
        """Raise `Stopped` if any rank has received a signal. All ranks must call this equally often."""
        signal_number = self._signal_number
        if not self._is_only_rank:
            highest = paddle.full([1], signal_number, "float32")
            paddle.distributed.all_reduce(highest, paddle.distributed.ReduceOp.MAX)
            signal_number = int(highest.item())
        if signal_number != _NO_SIGNAL:
            raise Stopped(signal_number)

    def _handle(self, signal_number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C ends the run without saving. A second SIGTERM does not, since Paddle's launcher repeats it.
        is_second_ctrl_c = signal_number == signal.SIGINT and self._signal_number == signal.SIGINT
        if is_second_ctrl_c:
            raise KeyboardInterrupt
        self._signal_number = signal_number
        if self._may_interrupt:
            self._may_interrupt = False
            raise Stopped(signal_number)
