"""What a worker is doing, in a form that its parent can read even if the worker hangs or has crashed."""

from ppdata.base.sharing import SharedBytes, create_shared_bytes

_BYTES_IN_A_NUMBER = 8
_NOT_STARTED = -1
# A spawned worker first imports its libraries. On a slow disk, that can take much longer than any sample.
_MIN_SECONDS_TO_START = 600


class Progress:
    """A few shared numbers. The worker writes `task` and `details`, and the parent reads them."""

    def __init__(self, detail_count: int = 0) -> None:
        self.__setstate__(create_shared_bytes((1 + detail_count) * _BYTES_IN_A_NUMBER, "progress"))
        self.task = _NOT_STARTED

    def __getstate__(self) -> SharedBytes:
        return self._block

    def __setstate__(self, block: SharedBytes) -> None:
        self._block = block
        block.commit(0, len(block.mapping))
        self._numbers = memoryview(block.mapping).cast("q")
        self.details = self._numbers[1:]
        self._last_seen: list[int] | None = None
        self._seconds_without_change = 0.0

    @property
    def task(self) -> int:
        """The number of the batch or the item that the worker is on."""
        return self._numbers[0]

    @task.setter
    def task(self, number: int) -> None:
        self._numbers[0] = number

    @property
    def has_started(self) -> bool:
        return self.task != _NOT_STARTED

    def restart_clock(self) -> None:
        self._last_seen = None

    def is_stuck(self, seconds_waited: float, timeout: float) -> bool:
        """Add the seconds that the parent has just waited. Returns whether it has waited too long for one change."""
        numbers = self._numbers.tolist()
        if numbers == self._last_seen:
            self._seconds_without_change += seconds_waited
        else:
            self._seconds_without_change = 0
        self._last_seen = numbers
        limit = timeout if self.has_started else max(timeout, _MIN_SECONDS_TO_START)
        return self._seconds_without_change > limit
