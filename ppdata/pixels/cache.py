"""Decoded images, kept in memory that all workers share."""

import threading
from math import prod
from typing import Any

import deflate
import numpy as np

from ppdata.base.sending import is_sending_to_a_worker
from ppdata.base.sharing import create_shared_bytes, create_shared_lock

# By default, the table has one slot for this many bytes. Even a word's image is larger, so most slots stay empty.
_BYTES_PER_SLOT = 2048
# A slot is five int64 numbers: the key, the offset of the pixels, and three sides. An HxW image has 0 as its third.
_NUMBERS_PER_SLOT = 5
_MAX_SIDES = 3
_EMPTY = 0  # The key in an empty slot.
_MAX_SLOTS_TO_TRY = 16


def key_of(content: bytes, variant: int) -> int:
    """The key of an image file's bytes. `variant` stands for the way in which they are decoded.

    A file that has changed gets another key. Python's `hash` of numbers is the same in every process, which is not
    true for its `hash` of bytes. Setting the lowest bit keeps the key from being 0.
    """
    return hash((deflate.crc32(content), deflate.adler32(content), len(content), variant)) | 1


class ImageCache:
    """A hash table of uint8 images, in `size` bytes. Create it before the workers start.

    It keeps the first images that it gets, until it is full. Samples come in random order, so replacing old images
    with new ones would gain nothing. A key is any 64-bit number except 0.

    The memory holds the number of used bytes, then the table, and then the pixels.
    """

    def __init__(self, size: int, slot_count: int | None = None) -> None:
        self._size = size
        self._slot_count = slot_count or max(1, size // _BYTES_PER_SLOT)
        self._header_bytes = 8 * (1 + self._slot_count * _NUMBERS_PER_SLOT)
        self._block = create_shared_bytes(size, "cache")
        self._process_lock = create_shared_lock()
        self._attach()
        self._used[0] = self._header_bytes

    def _attach(self) -> None:
        """Make what each process needs for itself."""
        self._block.commit(0, self._header_bytes)
        self._memory = np.frombuffer(self._block.mapping, np.uint8)
        numbers = self._memory[: self._header_bytes].view(np.int64)
        self._used = numbers[:1]  # In bytes. It is a view, so that all workers see the same number.
        self._table = numbers[1:].reshape(self._slot_count, _NUMBERS_PER_SLOT)
        self._thread_lock = threading.Lock()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker shares this cache. Any other copy starts empty."""
        if is_sending_to_a_worker():
            return super().__reduce_ex__(protocol)
        return ImageCache, (self._size, self._slot_count)

    def __getstate__(self) -> dict[str, object]:
        made_by_attach = ("_memory", "_used", "_table", "_thread_lock")
        return {name: value for name, value in vars(self).items() if name not in made_by_attach}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._attach()

    @property
    def is_on(self) -> bool:
        """If this is false, asking the cache is a waste of time."""
        return True

    def get(self, key: int) -> np.ndarray | None:
        """Give a copy of the image, or None if the cache lacks it. Reading needs no lock."""
        slot = self._find_slot(key)
        if slot is None:
            return None
        stored_key, offset, *sides = self._table[slot].tolist()
        if stored_key != key:
            return None
        shape = [side for side in sides if side > 0]
        size = prod(shape)
        self._block.commit(offset, size)
        return self._memory[offset : offset + size].reshape(shape).copy()

    def put(self, key: int, image: np.ndarray) -> None:
        """Keep the image if there is room."""
        if not self._has_room_for(image):
            return
        # We never wait for another thread. After a fork, the thread that held the lock may not exist.
        if not self._thread_lock.acquire(blocking=False):
            return
        try:
            with self._process_lock:
                self._add(key, image)
        finally:
            self._thread_lock.release()

    def _add(self, key: int, image: np.ndarray) -> None:
        # While we waited for the lock, another worker may have added this image, or used up the room.
        slot = self._find_slot(key)
        if slot is None or self._table.item(slot, 0) != _EMPTY or not self._has_room_for(image):
            return
        offset = self._used.item()
        try:
            self._block.commit(offset, image.size)
        except MemoryError:  # Windows' page file is full, and the run can go on without this image.
            return
        self._used[0] = offset + image.size
        self._memory[offset : offset + image.size] = image.reshape(-1)
        missing_sides = [0] * (_MAX_SIDES - image.ndim)
        self._table[slot, 1:] = [offset, *image.shape, *missing_sides]
        self._table[slot, 0] = key  # The key comes last, so that no reader sees half of an entry.

    def _has_room_for(self, image: np.ndarray) -> bool:
        return self._used.item() + image.size <= self._size

    def _find_slot(self, key: int) -> int | None:
        """The slot that has this key, or else an empty slot for it. None if other keys have all its slots."""
        first = key >> 1  # The lowest bit of our keys is always set.
        for step in range(_MAX_SLOTS_TO_TRY):
            slot = (first + step) % self._slot_count
            if self._table.item(slot, 0) in (_EMPTY, key):
                return slot
        return None
