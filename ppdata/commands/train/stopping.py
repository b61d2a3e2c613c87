"""Ending a run on SIGINT or SIGTERM at a point where it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import paddle


class Stopped(BaseException):
    """Not an `Exception`, which a user's operator would turn into a bad sample."""

    def __init__(self, number: int) -> None:
        self.number = number


class StopRequest:
    """A lone process stops at once, unless it is changing the weights. Ranks stop together, after a step."""

    def __init__(self, world_size: int) -> None:
        self.number = 0
        self._is_alone = world_size == 1
        self._may_interrupt = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        self._may_interrupt = self._is_alone
        try:
            yield
        finally:
            self._may_interrupt = False

    def check(self) -> None:
        """Raise `Stopped` if any rank has had a signal. All ranks must call this equally often."""
        number = self.number
        if not self._is_alone:
            agreed = paddle.full([1], number, "float32")
            paddle.distributed.all_reduce(agreed, paddle.distributed.ReduceOp.MAX)
            number = int(agreed.item())
        if number:
            raise Stopped(number)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if number == self.number == signal.SIGINT:  # a second Ctrl-C; the launcher repeats only SIGTERM
            raise KeyboardInterrupt
        self.number = number
        if self._may_interrupt:
            self._may_interrupt = False
            raise Stopped(number)
