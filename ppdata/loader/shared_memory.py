"""Linux's calls for memory that has no name in any folder, and that forked processes share."""

import ctypes
import mmap
import os
import platform
from contextlib import suppress

_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC
_MEMFD_CREATE_ON_X86, _MEMFD_CREATE_ELSEWHERE = 319, 279  # the second is that of ARM, RISC-V and LoongArch


def create_shared_memory(size: int) -> mmap.mmap:
    """Only the pages that are written take memory."""
    descriptor = _create_memory_file(b"ppdata-batches")
    try:
        os.ftruncate(descriptor, size)
        memory = mmap.mmap(descriptor, size)
    finally:
        os.close(descriptor)
    with suppress(OSError):  # some sandboxes do not know this advice
        memory.madvise(mmap.MADV_DONTDUMP)
    return memory


def give_back(memory: mmap.mmap, offset: int, size: int) -> None:
    """Return these pages to the system. gVisor cannot do that. There they stay until the memory is unmapped."""
    with suppress(OSError):
        memory.madvise(mmap.MADV_REMOVE, offset, size)


def _create_memory_file(name: bytes) -> int:
    # conda's Python has no `os.memfd_create`, so we ask the C library.
    c_library = ctypes.CDLL(None, use_errno=True)
    if hasattr(c_library, "memfd_create"):
        descriptor = c_library.memfd_create(name, _CLOSE_ON_EXEC)
    else:  # CentOS 7 has the call in its kernel, but not in its C library
        number = _MEMFD_CREATE_ON_X86 if platform.machine() == "x86_64" else _MEMFD_CREATE_ELSEWHERE
        descriptor = c_library.syscall(number, name, _CLOSE_ON_EXEC)
    if descriptor < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"Cannot create the workers' shared memory: {os.strerror(code)}")
    return descriptor
