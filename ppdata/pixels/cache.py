"""Decoded images, kept in memory that all workers share."""

import mmap
import os
import tempfile
import weakref
from math import prod

import numpy as np

# The table has one slot for this many bytes of the cache. Even a word's image is larger, so most slots stay empty.
_BYTES_PER_SLOT = 2048
# A slot is five int64 numbers: the key, the offset of the pixels, and three sides. An HxW image has 0 as its third.
_NUMBERS_PER_SLOT = 5
_MAX_SIDES = 3
_EMPTY = 0  # The key in an empty slot.
_MAX_SLOTS_TO_TRY = 16


class ImageCache:
    """A hash table of uint8 images, in `size` bytes. Create it before the workers are forked.

    It keeps the first images that it gets, until it is full. Samples come in random order, so replacing old images
    with new ones would gain nothing. A key is any 64-bit number except 0.

    The memory holds the number of used bytes, then the table, and then the pixels.
    """

    def __init__(self, size: int) -> None:
        slot_count = max(1, size // _BYTES_PER_SLOT)
        self._memory = np.frombuffer(mmap.mmap(-1, size), np.uint8)
        header_bytes = 8 * (1 + slot_count * _NUMBERS_PER_SLOT)
        numbers = self._memory[:header_bytes].view(np.int64)
        self._used = numbers[:1]  # In bytes. It is a view, so that all workers see the same number.
        self._table = numbers[1:].reshape(slot_count, _NUMBERS_PER_SLOT)
        self._used[0] = header_bytes
        # Writers lock this file. Unlike a semaphore, a file lock is freed when its holder is killed.
        self._lock_file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._lock_file.close)

    def get(self, key: int) -> np.ndarray | None:
        """Give a copy of the image, or None if the cache lacks it. Reading needs no lock."""
        slot = self._find_slot(key)
        if slot is None:
            return None
        stored_key, offset, *sides = self._table[slot].tolist()
        if stored_key != key:
            return None
        shape = [side for side in sides if side > 0]
        return self._memory[offset : offset + prod(shape)].reshape(shape).copy()

    def put(self, key: int, image: np.ndarray) -> None:
        """Keep the image if there is room. On a system without file locks, nothing is kept."""
        if not self._has_room_for(image) or not hasattr(os, "lockf"):
            return
        os.lockf(self._lock_file.fileno(), os.F_LOCK, 0)
        try:
            # While we waited for the lock, another worker may have added this image, or used up the room.
            slot = self._find_slot(key)
            if slot is not None and self._table[slot, 0] == _EMPTY and self._has_room_for(image):
                self._write(slot, key, image)
        finally:
            os.lockf(self._lock_file.fileno(), os.F_ULOCK, 0)

    def _has_room_for(self, image: np.ndarray) -> bool:
        return self._used[0] + image.size <= len(self._memory)

    def _write(self, slot: int, key: int, image: np.ndarray) -> None:
        offset = int(self._used[0])
        self._used[0] += image.size
        self._memory[offset : offset + image.size] = image.reshape(-1)
        missing_sides = [0] * (_MAX_SIDES - image.ndim)
        self._table[slot, 1:] = [offset, *image.shape, *missing_sides]
        self._table[slot, 0] = key  # The key comes last, so that no reader sees half of an entry.

    def _find_slot(self, key: int) -> int | None:
        """The slot that has this key, or else an empty slot for it. None if other keys have all its slots."""
        for step in range(_MAX_SLOTS_TO_TRY):
            slot = (key + step) % len(self._table)
            if self._table.item(slot, 0) in (_EMPTY, key):
                return slot
        return None
