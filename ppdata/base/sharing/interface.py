"""What shared memory and a shared lock offer on every system."""

import mmap


class SharedBytes:
    """A block of bytes. A worker that inherits it, or that gets it in a pickle, sees the same memory.

        block = create_shared_bytes(1 << 30)
        block.commit(0, 5)
        block.mapping[:5] = b"hello"

    An array on `mapping` would be pickled as a copy. So an object keeps the block, and makes its arrays again in
    `__setstate__`.
    """

    mapping: mmap.mmap

    def commit(self, offset: int, size: int) -> None:
        """Each process must call this before it first reads or writes these bytes. Calling it again does no harm.

        Windows counts the bytes against its page file from then on. If that is full, this raises `MemoryError`.
        """

    def give_back(self, offset: int, size: int) -> None:
        """These bytes are no longer needed. Only Linux frees them now. Elsewhere they go with the whole block."""


class SharedLock:
    """Use it in a `with` statement. It is freed if its holder is killed.

    It keeps out other processes. To keep out other threads of the same process, use a `threading.Lock` too.
    """

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *exception: object) -> None:
        raise NotImplementedError
