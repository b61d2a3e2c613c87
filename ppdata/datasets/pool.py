"""Which samples of a dataset one pass uses."""

from collections.abc import Sequence
from random import Random

import numpy as np

from ppdata.base.shuffle import permute


class Pool:
    """Sources laid end to end. A pass uses a fraction of each, and `key` selects which.

    A position counts the samples of a pass. An index counts those of the sources.
    """

    def __init__(self, sizes: Sequence[int], fractions: Sequence[float] | None = None) -> None:
        self.sizes = list(sizes)
        self._fractions = fractions or [1] * len(sizes)
        self.quotas = [round(size * part) for size, part in zip(sizes, self._fractions, strict=True)]
        self._first_positions = np.cumsum([0, *self.quotas])
        self._first_indices = np.cumsum([0, *sizes])
        self._length = sum(self.quotas)
        self.has_fraction = min(self._fractions) < 1
        self._is_whole = self.quotas == self.sizes

    def __len__(self) -> int:
        return self._length

    def select(self, positions: np.ndarray, key: int, shuffle: bool = False) -> np.ndarray:
        """The indices at `positions`."""
        if shuffle:
            positions = permute(positions, self._length, key)
        if self._is_whole:
            return positions
        sources = np.searchsorted(self._first_positions, positions, "right") - 1
        offsets = positions - self._first_positions[sources]
        for source in set(sources.tolist()):
            if self.quotas[source] < self.sizes[source]:
                offsets[sources == source] = permute(offsets[sources == source], self.sizes[source], key + 1 + source)
        return offsets + self._first_indices[sources]

    def pick(self, rng: Random) -> int:
        """Any index, with each source as likely as it is in a pass."""
        position = rng.randrange(self._length)
        return position if self._is_whole else int(self.select(np.array([position]), rng.getrandbits(62))[0])

    def by_fraction(self) -> dict[float, np.ndarray]:
        """All indices, by the fraction of their source that a pass uses."""
        fractions = np.repeat(self._fractions, self.sizes)
        return {part: np.flatnonzero(fractions == part) for part in np.unique(fractions).tolist() if part}
