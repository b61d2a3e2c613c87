"""The order of one pass over shards. It needs only the number of samples in each piece."""

from random import Random

import numpy as np
from numpy.random import Generator

from ppdata.base.shuffle import permute
from ppdata.datasets.pool import Pool

_ORDERS_TO_KEEP = 3  # a worker looks at the next pass while it is still in this one


class ShardOrder:
    """One order of all samples, which does not depend on the number of ranks.

    The pieces are shuffled and laid end to end. That line is cut into *windows* of equal length, and the samples
    of each window are shuffled. With the pieces A, B, C and D of two samples each, and two windows:

        line:   C1 C2 A1 A2 | D1 D2 B1 B2
        order:  A2 C1 C2 A1 | B1 D2 D1 B2

    A *place* is a number from 0 in this order. Any stretch of places needs only the pieces of its windows. The number
    of windows is a power of two, so that 2, 4 or 8 machines get whole windows.
    """

    def __init__(self, sample_counts: np.ndarray, length: int, window_count: int, key: int, shuffle: bool) -> None:
        """With a `length` below the number of samples, the order has only the start of the line."""
        self._length = length
        self._window_count = window_count
        self._key = key
        self._shuffle = shuffle
        self._first_indices = np.cumsum(sample_counts) - sample_counts  # by piece
        self._pieces_in_line = np.arange(len(sample_counts), dtype=np.int64)
        if shuffle:
            self._pieces_in_line = permute(self._pieces_in_line, len(sample_counts), key)
        counts_in_line = sample_counts[self._pieces_in_line]
        self._starts_in_line = np.cumsum(counts_in_line) - counts_in_line  # in the order of the line
        self._start_by_piece = np.empty_like(self._starts_in_line)
        self._start_by_piece[self._pieces_in_line] = self._starts_in_line

    def indices_at(self, places: np.ndarray) -> np.ndarray:
        offsets = places.astype(np.int64)  # in the line
        if self._shuffle:
            windows = self._window_at(offsets)
            for window in set(windows.tolist()):
                start, stop = self._bounds_of(window)
                is_inside = windows == window
                offsets[is_inside] = start + permute(places[is_inside] - start, stop - start, self._key + 1 + window)
        numbers_in_line = np.searchsorted(self._starts_in_line, offsets, "right") - 1
        pieces = self._pieces_in_line[numbers_in_line]
        return self._first_indices[pieces] + offsets - self._starts_in_line[numbers_in_line]

    def window_of(self, index: int) -> int:
        piece = np.searchsorted(self._first_indices, index, "right") - 1
        offset = self._start_by_piece[piece] + index - self._first_indices[piece]
        return int(self._window_at(np.minimum(offset, self._length - 1)))

    def pieces_of(self, window: int) -> list[int]:
        start, stop = self._bounds_of(window)
        first, last = np.searchsorted(self._starts_in_line, [start, stop - 1], "right") - 1
        return self._pieces_in_line[first : last + 1].tolist()

    def pick_in(self, window: int, rng: Random) -> int:
        place = rng.randrange(*self._bounds_of(window))
        return int(self.indices_at(np.array([place], np.int64))[0])

    def pick_many_in(self, window: int, count: int, generator: Generator) -> np.ndarray:
        start, stop = self._bounds_of(window)
        return self.indices_at(generator.integers(start, stop, count))

    def _window_at(self, offsets: np.ndarray) -> np.ndarray:
        return ((offsets + 1) * self._window_count - 1) // self._length

    def _bounds_of(self, window: int) -> tuple[int, int]:
        return window * self._length // self._window_count, (window + 1) * self._length // self._window_count


class ShardPool(Pool):
    """Gives each rank one stretch of a `ShardOrder`. So neighboring ranks, which share a machine, share windows.

    Plans deal the positions of a pass to the ranks in turn. With 7 samples and 2 ranks:

        rank 0:  positions 0, 2, 4, 6  are the places 0, 1, 2, 3
        rank 1:  positions 1, 3, 5     are the places 4, 5, 6

    After any step, each rank has seen the start of its stretch. The rest of the pass is the ends of the stretches.
    """

    def __init__(self, sample_counts: np.ndarray, fraction: float, max_pieces_in_window: int, world_size: int) -> None:
        super().__init__([int(sample_counts.sum())], [fraction])
        self._sample_counts = sample_counts
        self._world_size = world_size
        self._orders: dict[tuple[int, bool], ShardOrder] = {}
        self.window_count = 1
        while self.window_count * max_pieces_in_window < len(sample_counts) * fraction:
            self.window_count *= 2
        self.window_count = min(self.window_count, len(self))
        self.description = [f"{len(sample_counts)} pieces in {self.window_count} windows"]

    def order(self, key: int, shuffle: bool) -> ShardOrder:
        """The order of the pass that has this random key."""
        order = self._orders.get((key, shuffle))
        if order is None:
            order = ShardOrder(self._sample_counts, len(self), self.window_count, key, shuffle)
            latest_orders = [*self._orders.items(), ((key, shuffle), order)]
            self._orders = dict(latest_orders[-_ORDERS_TO_KEEP:])
        return order

    def places_at(self, positions: np.ndarray) -> np.ndarray:
        places_in_stretch, stretches = np.divmod(positions.astype(np.int64), self._world_size)
        shorter_length, longer_stretch_count = divmod(len(self), self._world_size)
        stretch_starts = stretches * shorter_length + np.minimum(stretches, longer_stretch_count)
        return stretch_starts + places_in_stretch

    def select(self, positions: np.ndarray, key: int, shuffle: bool = False) -> np.ndarray:
        return self.order(key, shuffle).indices_at(self.places_at(positions))

    def wrapped(self, positions: np.ndarray) -> np.ndarray:
        """A rank repeats the start of its own stretch. Another rank's samples would need other pieces."""
        if len(self) < self._world_size:  # some stretches are empty
            return super().wrapped(positions)
        places_in_stretch, stretches = np.divmod(positions, self._world_size)
        stretch_lengths = (len(self) - stretches + self._world_size - 1) // self._world_size
        return places_in_stretch % stretch_lengths * self._world_size + stretches

    def pick_near(self, index: int, key: int, shuffle: bool, rng: Random) -> int:
        """A sample of the same window. Any other would need a piece that the machine does not have."""
        order = self.order(key, shuffle)
        return order.pick_in(order.window_of(index), rng)

    def pick_many_near(self, index: int, key: int, shuffle: bool, count: int, generator: Generator) -> np.ndarray:
        order = self.order(key, shuffle)
        return order.pick_many_in(order.window_of(index), count, generator)
