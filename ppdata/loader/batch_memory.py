"""The shared memory in which one worker's batches reach the loader.

It is large, but only the pages in use take memory. It cannot outlive its processes. The worker cuts a `Block` out of it
for each large array, and its message holds only that block's place. When the caller drops the array, the loader's next
request tells the worker that the block is free again.
"""

import io
import mmap
import os
import pickle
import sys
import weakref
from collections import defaultdict, deque
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.sharing import SharedBytes, create_shared_bytes
from ppdata.loader.messages import Answer, Block, SentError

# The room for one worker's batches. On Linux, unused room costs nothing. Windows keeps a table even of unused pages.
_MAX_BYTES = 32 << 30 if sys.platform == "linux" else 4 << 30
_MIN_SHARED_BYTES = 1 << 15  # a smaller array is quicker to pickle
_MAX_SPARE_BLOCKS = 32  # of each size, kept for reuse; the memory of more blocks goes back to the system
_MAX_RELEASES_IN_A_REQUEST = 256  # so that a request is far below the pipe's capacity, and sending never blocks


class _SharedArray(NamedTuple):
    """What a message holds in place of an array."""

    block: Block
    shape: tuple[int, ...]
    dtype: np.dtype


class BatchMemory:
    """The loader's side. It knows which blocks the caller still holds."""

    def __init__(self, worker_count: int) -> None:
        self.shared = create_shared_bytes(_size_within_limits(worker_count), "batches")
        self._loader_pid = os.getpid()
        self._held: set[Block] = set()
        self._released: deque[Block] = deque()
        self._is_closed = False

    def loads(self, message: bytes) -> Answer | SentError:
        return _Unpickler(message, self).load()

    def view(self, shared: _SharedArray) -> np.ndarray:
        """The array, with no copy. Its block is released when the last view of it has gone."""
        flat = _flat_array(self.shared, shared.block.offset, prod(shared.shape), shared.dtype)
        self._held.add(shared.block)
        weakref.finalize(flat, self._release, shared.block).atexit = False
        return flat.reshape(shared.shape)

    def take_released_blocks(self) -> list[Block]:
        count = min(len(self._released), _MAX_RELEASES_IN_A_REQUEST)
        return [self._released.popleft() for _ in range(count)]

    def close(self) -> None:
        """Free the gaps between the blocks that the caller still holds.

        Closing our mapping would free nothing, because workers that were forked later have inherited it.
        """
        self._is_closed = True
        start = 0
        for block in sorted(self._held.copy()):
            self._free(Block(start, block.offset - start))
            start = block.offset + block.size
        self._free(Block(start, len(self.shared.mapping) - start))

    def _release(self, block: Block) -> None:
        self._held.discard(block)
        if self._is_closed:
            self._free(block)
        else:
            self._released.append(block)

    def _free(self, block: Block) -> None:
        # A process that was forked from the loader has a copy of this object, and must not free the loader's pages.
        if block.size and os.getpid() == self._loader_pid:
            self.shared.give_back(block.offset, block.size)


def _flat_array(shared: SharedBytes, offset: int, count: int, dtype: np.dtype) -> np.ndarray:
    shared.commit(offset, count * dtype.itemsize)
    return np.frombuffer(shared.mapping, dtype, count, offset)


def _size_within_limits(worker_count: int) -> int:
    """Under `ulimit -v` or `ulimit -f`, all workers together take an eighth of the limit."""
    if sys.platform == "win32":
        return _MAX_BYTES
    import resource

    size = _MAX_BYTES
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE):
        limit, _ = resource.getrlimit(kind)
        if limit > 0:
            size = min(size, limit // (8 * worker_count))
    return size


class _Unpickler(pickle.Unpickler):
    def __init__(self, message: bytes, memory: BatchMemory) -> None:
        super().__init__(io.BytesIO(message))
        self._memory = memory
        self._arrays: dict[Block, np.ndarray] = {}  # a batch may hold one array twice

    def persistent_load(self, shared: _SharedArray) -> np.ndarray:
        if shared.block not in self._arrays:
            self._arrays[shared.block] = self._memory.view(shared)
        return self._arrays[shared.block]


class Allocator:
    """The worker's side. It knows which blocks are free."""

    def __init__(self, shared: SharedBytes) -> None:
        self._shared = shared
        self._first_unused = 0
        self._free_offsets: defaultdict[int, deque[int]] = defaultdict(deque)  # by the size of the block
        self._unsent: dict[int, tuple[np.ndarray, Block]] = {}  # by the array's id

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """A shared array if that is worth it and there is room. Otherwise an ordinary array."""
        count = prod(shape)
        byte_count = count * dtype.itemsize
        if byte_count < _MIN_SHARED_BYTES or dtype.hasobject:
            return np.empty(shape, dtype)
        # With powers of two, batches of different shapes can use the same blocks. Untouched pages cost nothing.
        size = max(mmap.PAGESIZE, 1 << (byte_count - 1).bit_length())
        if self._free_offsets[size]:
            offset = self._free_offsets[size].pop()
        elif self._first_unused + size <= len(self._shared.mapping):
            offset = self._first_unused
            self._first_unused += size
        else:
            return np.empty(shape, dtype)
        array = _flat_array(self._shared, offset, count, dtype).reshape(shape)
        self._unsent[id(array)] = array, Block(offset, size)
        return array

    def release(self, blocks: list[Block]) -> None:
        for offset, size in blocks:
            offsets = self._free_offsets[size]
            if len(offsets) < _MAX_SPARE_BLOCKS:
                offsets.append(offset)
            else:
                self._shared.give_back(offset, size)
                offsets.appendleft(offset)  # it is used last, since its pages must be made again

    def dumps(self, answer: Answer) -> bytes:
        stream = io.BytesIO()
        _Pickler(stream, self).dump(answer)
        # What is left belongs to a batch that failed halfway.
        self.release([block for _, block in self._unsent.values()])
        self._unsent.clear()
        return stream.getvalue()

    def share(self, array: np.ndarray) -> _SharedArray | None:
        """None for an array that is better sent inside the message."""
        if not self._is_shared(array):  # it is small, or a user's collate function made it
            copy = self.allocate(array.shape, array.dtype)
            if not self._is_shared(copy):
                return None
            copy[...] = array
            array = copy
        _, block = self._unsent.pop(id(array))
        return _SharedArray(block, array.shape, array.dtype)

    def _is_shared(self, array: np.ndarray) -> bool:
        return id(array) in self._unsent


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, allocator: Allocator) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._allocator = allocator
        # By the array's id. We hold each array too, so that no other array can get the same id.
        self._seen: dict[int, tuple[np.ndarray, _SharedArray | None]] = {}

    def persistent_id(self, value: Any) -> _SharedArray | None:
        if type(value) is not np.ndarray:
            return None
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._allocator.share(value)
        return self._seen[id(value)][1]
