"""Which sample is being made at this moment."""

from collections.abc import MutableSequence

_NO_DATASET = -1


class CurrentSample:
    """In a worker, the two numbers are in shared memory. So the loader can name a sample that kills or stalls it."""

    def __init__(self, numbers: MutableSequence[int] | memoryview | None = None) -> None:
        self._numbers = [_NO_DATASET, 0] if numbers is None else numbers

    def move_to(self, other: "CurrentSample") -> None:
        """From now on, keep the numbers in the memory of `other`."""
        self._numbers = other._numbers

    def set(self, dataset_number: int, index: int) -> None:
        self._numbers[0] = dataset_number
        self._numbers[1] = index

    def clear(self) -> None:
        self._numbers[0] = _NO_DATASET

    def get(self) -> tuple[int, int] | None:
        """The number of the dataset and the sample's index in it. None between samples."""
        dataset_number, index = self._numbers
        return None if dataset_number == _NO_DATASET else (dataset_number, index)
