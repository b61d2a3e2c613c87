"""Decoded images in memory that forked workers share."""

import mmap
import os
import tempfile
import weakref
from math import prod

import numpy as np

_BYTES_PER_SLOT = 2048  # a word image is larger, so the table stays sparse
_FIELDS = 5  # key, offset, and a shape of up to three axes


class ImageCache:
    """It keeps what comes first, until it is full. Under shuffling, replacing entries would gain nothing."""

    def __init__(self, size: int) -> None:
        slots = max(1, size // _BYTES_PER_SLOT)
        self._memory = np.frombuffer(mmap.mmap(-1, size), np.uint8)
        table_size = 8 * (1 + slots * _FIELDS)
        numbers = self._memory[:table_size].view(np.int64)
        self._used, self._table = numbers[:1], numbers[1:].reshape(slots, _FIELDS)
        self._used[0] = table_size
        self._lock = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._lock.close)

    def get(self, key: int) -> np.ndarray | None:
        if (slot := self._slot_for(key)) is None:
            return None
        found, offset, *shape = self._table[slot].tolist()
        shape = [side for side in shape if side]
        return self._memory[offset : offset + prod(shape)].reshape(shape).copy() if found == key else None

    def put(self, key: int, image: np.ndarray) -> None:
        if self._used[0] + image.size > len(self._memory) or not hasattr(os, "lockf"):
            return
        os.lockf(self._lock.fileno(), os.F_LOCK, 0)  # unlike a semaphore, it is freed if its holder is killed
        try:
            offset, slot = int(self._used[0]), self._slot_for(key)
            if slot is not None and not self._table[slot, 0] and offset + image.size <= len(self._memory):
                self._used[0] += image.size
                self._memory[offset : offset + image.size] = image.reshape(-1)
                self._table[slot, 1:] = offset, *image.shape, *[0] * (3 - image.ndim)
                self._table[slot, 0] = key  # last, so that no reader sees half an entry
        finally:
            os.lockf(self._lock.fileno(), os.F_ULOCK, 0)

    def _slot_for(self, key: int) -> int | None:
        slots = ((key + step) % len(self._table) for step in range(16))
        return next((slot for slot in slots if self._table.item(slot, 0) in (0, key)), None)
