"""The cache that a loader has by default. It keeps images only if the whole dataset fits in a small share of memory."""

import os
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from ppdata.base.resources import free_memory, usable_memory
from ppdata.base.sending import is_sending_to_a_worker
from ppdata.base.sharing import create_shared_bytes, create_shared_lock
from ppdata.pixels.cache import ImageCache

# All automatic caches of one run together take at most these shares of a machine's memory.
_SHARE_OF_USABLE_MEMORY = 1 / 8
_SHARE_OF_FREE_MEMORY = 1 / 2
_MAX_CACHES = 64  # in one process, at the same time
_IMAGES_TO_MEASURE = 32
_SLOTS_PER_IMAGE = 4
_LEAST_BYTES_PER_IMAGE = 1024  # A dataset that would not even fit with images of this size gets no cache.

# The states of a cache.
_MEASURING, _KEEPING, _OFF = range(3)
# One cache's entry in the budget. `claim` is the number of bytes that it may fill.
_ENTRY = np.dtype([("state", "i8"), ("claim", "i8"), ("measured_images", "i8"), ("measured_bytes", "i8")])


class _Budget:
    """The memory for all automatic caches of one rank. The workers of all its loaders share this record of it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.lock = create_shared_lock()
        self.unused_numbers = list(range(_MAX_CACHES))  # of entries; only the main process uses this list
        self._block = create_shared_bytes(_MAX_CACHES * _ENTRY.itemsize, "cache-budget")

    def entries(self) -> np.ndarray:
        self._block.commit(0, _MAX_CACHES * _ENTRY.itemsize)
        return np.frombuffer(self._block.mapping, _ENTRY)

    def release(self, number: int) -> None:
        self.entries()[number] = 0
        self.unused_numbers.append(number)


# This process's budget. The set has at most one, which lives for as long as some cache uses it.
_budgets: weakref.WeakSet[_Budget] = weakref.WeakSet()


class AutomaticCache(ImageCache):
    """A cache for `image_count` images that decides for itself whether to keep them.

    It only measures the first 32 images that the loader decodes. So deciding reads nothing, and does not delay the
    start. Their mean size tells how large the whole dataset is. If the budget still has that much room, the cache
    claims it and keeps the images that follow. Otherwise it turns itself off.
    """

    def __init__(self, image_count: int, budget: _Budget) -> None:
        self._image_count = image_count
        self._budget = budget
        self._number = budget.unused_numbers[-1]
        super().__init__(budget.size, image_count * _SLOTS_PER_IMAGE)
        self._process_lock = budget.lock
        budget.unused_numbers.pop()
        budget.entries()[self._number] = 0  # A worker of an earlier loader may have written to it while it ended.
        weakref.finalize(self, _release_in_owner, budget, self._number, os.getpid()).atexit = False

    def _attach(self) -> None:
        super()._attach()
        entries = self._budget.entries()
        self._entry = entries[self._number]
        self._states = entries["state"]
        self._claims = entries["claim"]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker shares this cache. Any other copy of a dataset has no loader, and so it gets None."""
        if is_sending_to_a_worker():
            return super().__reduce_ex__(protocol)
        return _no_cache, ()

    def __getstate__(self) -> dict[str, object]:
        made_by_attach = ("_entry", "_states", "_claims")
        return {name: value for name, value in super().__getstate__().items() if name not in made_by_attach}

    @property
    def is_on(self) -> bool:
        return self._states.item(self._number) != _OFF

    def room(self) -> int:
        """The bytes of the budget that no other cache has claimed."""
        other_claims = int(self._claims.sum()) - self._claims.item(self._number)
        return self._budget.size - other_claims

    def _add(self, key: int, image: np.ndarray) -> None:
        state = self._states.item(self._number)
        if state == _MEASURING:
            self._measure(image)
        elif state == _KEEPING and self._claim(self._used.item() + image.size):
            super()._add(key, image)

    def _has_room_for(self, image: np.ndarray) -> bool:
        return self._states.item(self._number) == _MEASURING or super()._has_room_for(image)

    def _measure(self, image: np.ndarray) -> None:
        entry = self._entry
        entry["measured_images"] += 1
        entry["measured_bytes"] += image.size
        if entry["measured_images"] < min(_IMAGES_TO_MEASURE, self._image_count):
            return
        mean_bytes = entry["measured_bytes"] / entry["measured_images"]
        fits = self._claim(self._header_bytes + round(mean_bytes * self._image_count))
        entry["state"] = _KEEPING if fits else _OFF

    def _claim(self, size: int) -> bool:
        """Make sure that this cache may fill `size` bytes. The result is False if the budget lacks the room."""
        if size <= self._claims.item(self._number):
            return True
        if size > self.room():
            return False
        self._claims[self._number] = size
        return True


def _no_cache() -> None:
    return None


def _release_in_owner(budget: _Budget, number: int, owner: int) -> None:
    """A forked worker may collect its copy of a cache that the main process still uses."""
    if os.getpid() == owner:
        budget.release(number)


def create_automatic_cache(image_count: int, local_ranks: int) -> AutomaticCache | None:
    """A cache for one loader, or None if its images cannot fit. `local_ranks` processes share this machine's memory."""
    # The system may refuse the memory, as under `ulimit -v`. Nobody has asked for this cache, so that is no error.
    with suppress(OSError, MemoryError):
        budget = next(iter(_budgets), None)
        size = _budget_size(local_ranks) if budget is None else budget.size
        if image_count * _LEAST_BYTES_PER_IMAGE > size:
            return None
        if budget is None:
            budget = _Budget(size)
            _budgets.add(budget)
        if budget.unused_numbers:
            return AutomaticCache(image_count, budget)
    return None


def _budget_size(local_ranks: int) -> int:
    machines_budget = min(usable_memory() * _SHARE_OF_USABLE_MEMORY, free_memory() * _SHARE_OF_FREE_MEMORY)
    return int(machines_budget / local_ranks)
