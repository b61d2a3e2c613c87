"""What a worker is doing, in a form that its parent can read even if the worker hangs or has crashed."""

from ppdata.base.sharing import SharedBytes, create_shared_bytes

_BYTES_IN_A_NUMBER = 8
_NOT_STARTED = -1
# A spawned worker first imports its libraries. On a slow disk, that can take much longer than any sample.
_MIN_SECONDS_TO_START = 600


class Progress:
    """The worker writes `numbers`. The first is the task that it is on, and the others may give details."""

    def __init__(self, count: int) -> None:
        self.__setstate__(create_shared_bytes(count * _BYTES_IN_A_NUMBER, "progress"))
        self.numbers[0] = _NOT_STARTED

    def __getstate__(self) -> SharedBytes:
        return self._block

    def __setstate__(self, block: SharedBytes) -> None:
        self._block = block
        block.commit(0, len(block.mapping))
        self.numbers = memoryview(block.mapping).cast("q")
        self._last_seen: list[int] | None = None
        self._seconds_without_change = 0.0

    @property
    def has_started(self) -> bool:
        return self.numbers[0] != _NOT_STARTED

    def restart_clock(self) -> None:
        self._last_seen = None

    def is_stuck(self, seconds_waited: float, timeout: float) -> bool:
        """Add the seconds that the parent has just waited. Returns whether it has waited too long for one change."""
        numbers = self.numbers.tolist()
        if numbers == self._last_seen:
            self._seconds_without_change += seconds_waited
        else:
            self._seconds_without_change = 0
        self._last_seen = numbers
        limit = timeout if self.has_started else max(timeout, _MIN_SECONDS_TO_START)
        return self._seconds_without_change > limit
