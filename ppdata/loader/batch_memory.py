"""The memory in which one worker's batches reach the loader.

It is one large unnamed file, mapped before the fork. Only the pages in use take memory, nothing counts against
/dev/shm, and it cannot outlive its processes.
"""

import io
import mmap
import os
import pickle
import resource
import weakref
from collections import defaultdict, deque
from math import prod
from typing import Any

import numpy as np

from ppdata.batching.current_sample import CurrentSample
from ppdata.loader.shared_memory import create_shared_memory, give_back

_ADDRESS_SPACE = 32 << 30
_SMALLEST_BLOCK = 1 << 15  # a smaller array is cheaper to pickle
_WARM_BLOCKS = 32  # of each size, kept for reuse; the memory of others goes back to the system
_HEADER = mmap.PAGESIZE
_RELEASES_PER_MESSAGE = 256  # keeps a message far below the pipe's capacity, so that sending never blocks

Block = tuple[int, int]  # offset, size


class BatchMemory:
    """The loader's side."""

    def __init__(self, worker_count: int) -> None:
        limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE))
        size = min([_ADDRESS_SPACE, *(limit // (8 * worker_count) for limit in limits if limit > 0)])
        self.memory = create_shared_memory(size)
        # The worker writes here what it is doing. That can be read even after it has crashed.
        self.progress = memoryview(self.memory)[:24].cast("q")
        self.current_sample = CurrentSample(self.progress[:2])
        self.current_sample.clear()
        self.set_current_batch(-1)
        self._owner = os.getpid()
        self._held: set[Block] = set()
        self._released: deque[Block] = deque()
        self._is_closed = False

    @property
    def current_batch(self) -> int:
        return self.progress[2]

    def set_current_batch(self, number: int) -> None:
        self.progress[2] = number

    def loads(self, message: bytes) -> Any:
        """Unpickle a worker's message. Each block is released when the last view of its array has gone."""
        unpickler = _Unpickler(io.BytesIO(message))
        unpickler.arena, unpickler.views = self, {}
        return unpickler.load()

    def view(self, block: Block, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        flat = np.frombuffer(self.memory, dtype, prod(shape), block[0])
        self._held.add(block)
        weakref.finalize(flat, self._release, block).atexit = False
        return flat.reshape(shape)

    def take_released(self) -> list[Block]:
        return [self._released.popleft() for _ in range(min(len(self._released), _RELEASES_PER_MESSAGE))]

    def close(self) -> None:
        """Free all but the blocks still held. Unmapping would not do: workers forked since have the mapping too."""
        self._is_closed = True
        start = 0
        for offset, size in [*sorted(self._held.copy()), (len(self.memory), 0)]:
            self._discard(start, offset - start)
            start = offset + size

    def _release(self, block: Block) -> None:
        self._held.discard(block)
        if self._is_closed:
            self._discard(*block)
        else:
            self._released.append(block)

    def _discard(self, offset: int, size: int) -> None:
        if size and os.getpid() == self._owner:
            give_back(self.memory, offset, size)


class _Unpickler(pickle.Unpickler):
    arena: BatchMemory
    views: dict[Block, np.ndarray]  # a batch may hold one array twice

    def persistent_load(self, reference: Any) -> np.ndarray:
        if reference[0] not in self.views:
            self.views[reference[0]] = self.arena.view(*reference)
        return self.views[reference[0]]


class Allocator:
    """The worker's side."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._memory = memory
        self._end = _HEADER
        self._free: defaultdict[int, deque[int]] = defaultdict(deque)
        self._unsent: dict[int, tuple[np.ndarray, Block]] = {}

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """Shared if that is worth it and there is room, and otherwise an ordinary array."""
        count = prod(shape)
        # Powers of two let batches of varying shape reuse blocks. The pages left untouched cost nothing.
        size = max(mmap.PAGESIZE, 1 << (count * dtype.itemsize - 1).bit_length())
        if count * dtype.itemsize < _SMALLEST_BLOCK or dtype.hasobject:
            return np.empty(shape, dtype)
        if self._free[size]:
            offset = self._free[size].pop()
        elif self._end + size <= len(self._memory):
            offset, self._end = self._end, self._end + size
        else:
            return np.empty(shape, dtype)
        array = np.frombuffer(self._memory, dtype, count, offset).reshape(shape)
        self._unsent[id(array)] = array, (offset, size)
        return array

    def release(self, blocks: list[Block]) -> None:
        for offset, size in blocks:
            if len(self._free[size]) < _WARM_BLOCKS:
                self._free[size].append(offset)
            else:
                give_back(self._memory, offset, size)
                self._free[size].appendleft(offset)

    def dumps(self, message: object) -> bytes:
        """Pickle `message`, with a reference in place of each large array."""
        stream = io.BytesIO()
        pickler = _Pickler(stream, pickle.HIGHEST_PROTOCOL)
        pickler.allocator, pickler.seen = self, {}
        pickler.dump(message)
        self.release([block for _, block in self._unsent.values()])  # of a batch that failed halfway
        self._unsent.clear()
        return stream.getvalue()

    def reference(self, array: np.ndarray) -> tuple[Block, tuple[int, ...], np.dtype] | None:
        if id(array) not in self._unsent:  # a user's collate_fn made it
            shared = self.allocate(array.shape, array.dtype)
            if id(shared) not in self._unsent:
                return None
            shared[...] = array
            array = shared
        return self._unsent.pop(id(array))[1], array.shape, array.dtype


class _Pickler(pickle.Pickler):
    allocator: Allocator
    seen: dict[int, tuple[np.ndarray, Any]]  # holding each array keeps its id its own

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not np.ndarray:
            return None
        if id(value) not in self.seen:
            self.seen[id(value)] = value, self.allocator.reference(value)
        return self.seen[id(value)][1]
