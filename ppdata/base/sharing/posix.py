"""Shared memory and locks on Linux and macOS. Each is an open file that has no name."""

import _posixshmem
import ctypes
import mmap
import os
import platform
import secrets
import tempfile
import weakref
from contextlib import suppress

from ppdata.base.sending import send_descriptor
from ppdata.base.sharing.interface import SharedBytes, SharedLock

_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC
_MEMFD_CREATE_ON_X86, _MEMFD_CREATE_ELSEWHERE = 319, 279  # the second is that of ARM, RISC-V and LoongArch
_RANDOM_BYTES_IN_A_NAME = 10  # the name then has 28 characters, and macOS allows 31


class PosixBytes(SharedBytes):
    """Uses only calls that macOS documents."""

    def __init__(self, descriptor: int, size: int, copy_on_write: bool, is_in_worker: bool) -> None:
        self._descriptor = descriptor
        self._copy_on_write = copy_on_write
        weakref.finalize(self, os.close, descriptor).atexit = False
        access = mmap.ACCESS_COPY if copy_on_write and is_in_worker else mmap.ACCESS_WRITE
        self.mapping = mmap.mmap(descriptor, size, access=access)

    @classmethod
    def create(cls, size: int, purpose: str, copy_on_write: bool) -> SharedBytes:
        descriptor = cls._create_file(purpose, copy_on_write)
        try:
            os.ftruncate(descriptor, size)
        except OSError:
            os.close(descriptor)
            raise
        return cls(descriptor, size, copy_on_write, is_in_worker=False)

    def __reduce__(self) -> tuple[type, tuple[int, int, bool, bool]]:
        return type(self), (send_descriptor(self._descriptor), len(self.mapping), self._copy_on_write, True)

    @staticmethod
    def _create_file(purpose: str, copy_on_write: bool) -> int:
        if copy_on_write:  # macOS can map only a real file in this way
            return _create_temporary_file()
        # `multiprocessing.shared_memory` makes the same calls, but it also starts a process that tracks the name.
        name = f"/ppdata-{secrets.token_hex(_RANDOM_BYTES_IN_A_NAME)}"
        descriptor = _posixshmem.shm_open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
        _posixshmem.shm_unlink(name)
        return descriptor


class LinuxBytes(PosixBytes):
    """It does not count against /dev/shm, which is small in a container."""

    def __init__(self, descriptor: int, size: int, copy_on_write: bool, is_in_worker: bool) -> None:
        super().__init__(descriptor, size, copy_on_write, is_in_worker)
        with suppress(OSError):  # some sandboxes do not know this advice
            self.mapping.madvise(mmap.MADV_DONTDUMP)

    def give_back(self, offset: int, size: int) -> None:
        with suppress(OSError):  # gVisor cannot do this
            self.mapping.madvise(mmap.MADV_REMOVE, offset, size)

    @staticmethod
    def _create_file(purpose: str, copy_on_write: bool) -> int:
        name = f"ppdata-{purpose}".encode()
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


class PosixLock(SharedLock):
    """A lock on a file. Unlike a semaphore, it is freed when its holder is killed."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        weakref.finalize(self, os.close, descriptor).atexit = False

    @classmethod
    def create(cls) -> SharedLock:
        return cls(_create_temporary_file())

    def __enter__(self) -> None:
        os.lockf(self._descriptor, os.F_LOCK, 0)

    def __exit__(self, *exception: object) -> None:
        os.lockf(self._descriptor, os.F_ULOCK, 0)

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return PosixLock, (send_descriptor(self._descriptor),)


def _create_temporary_file() -> int:
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
