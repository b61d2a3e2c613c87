"""Which samples of a dataset one pass over it uses."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.random import Generator

from ppdata.base.shuffle import permute


class Pool:
    """The samples that a plan can draw from one dataset. A pass uses a fraction of each source (`ratio_list`).

    An *index* counts all the samples of the sources. A *position* counts only those that one pass uses.

    For example, `Pool([4, 10], [1, 0.5])` has the indices 0 to 13, and a pass has 9 positions. Positions 0 to 3 are the
    whole first source. Positions 4 to 8 are five samples of the second source, and a random key selects which five.
    """

    description: Sequence[str] = ()  # what else the order depends on; a saved loader state holds a hash of it

    def __init__(self, sizes: Sequence[int], fractions: Sequence[float] | None = None) -> None:
        self.sizes = list(sizes)
        self._fractions = fractions or [1] * len(sizes)
        # How many samples a pass takes from each source.
        self.quotas = [round(size * fraction) for size, fraction in zip(sizes, self._fractions, strict=True)]
        self._first_positions = np.cumsum([0, *self.quotas], dtype=np.int64)
        self._first_indices = np.cumsum([0, *sizes], dtype=np.int64)
        self._length = sum(self.quotas)
        self.has_fraction = min(self._fractions) < 1
        self._uses_every_sample = self.quotas == self.sizes

    def __len__(self) -> int:
        """The number of samples in one pass."""
        return self._length

    def select(self, positions: np.ndarray, key: int, shuffle: bool = False) -> np.ndarray:
        """The indices at `positions`, in the pass that has this random key."""
        if shuffle:
            positions = permute(positions, self._length, key)
        if self._uses_every_sample:
            return positions
        source_numbers = np.searchsorted(self._first_positions, positions, "right") - 1
        offsets = positions - self._first_positions[source_numbers]
        for number in set(source_numbers.tolist()):
            if self.quotas[number] < self.sizes[number]:
                # The pass uses the beginning of a shuffle of this source.
                is_in_source = source_numbers == number
                offsets[is_in_source] = permute(offsets[is_in_source], self.sizes[number], key + 1 + number)
        return offsets + self._first_indices[source_numbers]

    def wrapped(self, positions: np.ndarray) -> np.ndarray:
        """Replace the positions after the end of the pass by those of the samples to repeat."""
        return positions % self._length

    def pick(self, rng: Random) -> int:
        """A random index. Each source is as likely as it is in a pass."""
        position = rng.randrange(self._length)
        if self._uses_every_sample:
            return position
        key = rng.getrandbits(62)
        return int(self.select(np.array([position]), key)[0])

    def pick_near(self, index: int, key: int, shuffle: bool, rng: Random) -> int:
        """A random index that is as cheap to read as `index` is, in the pass that has this random key."""
        return self.pick(rng)

    def pick_many_near(self, index: int, key: int, shuffle: bool, count: int, generator: Generator) -> np.ndarray:
        """As `count` calls of `pick_near`, but much quicker."""
        positions = generator.integers(self._length, size=count)
        if self._uses_every_sample:
            return positions
        return self.select(positions, int(generator.integers(1 << 62)))

    def by_fraction(self) -> dict[float, np.ndarray]:
        """The indices, grouped by the fraction of their source. Sources with the fraction 0 are left out."""
        fraction_of_sample = np.repeat(self._fractions, self.sizes)
        fractions = np.unique(fraction_of_sample).tolist()
        return {fraction: np.flatnonzero(fraction_of_sample == fraction) for fraction in fractions if fraction > 0}
