"""Shared memory and locks on Windows. A worker opens each by its random name. Each lives while a process uses it."""

import ctypes
import mmap
import secrets
import sys
import weakref

from ppdata.base.sending import is_sending_to_a_worker
from ppdata.base.sharing.interface import SharedBytes, SharedLock

assert sys.platform == "win32"  # this also tells mypy to skip the rest on other systems

from ppdata.base import windows_calls  # noqa: E402

_PAGE_FILE = -1  # given in place of a file's handle, it asks for memory that belongs to no file
_PAGE_READWRITE = 0x04
_SEC_RESERVE = 0x4000000
_MEM_COMMIT = 0x1000
_FILE_MAP_READ = 0x04
_INFINITE = 0xFFFFFFFF


class WindowsBytes(SharedBytes):
    """Only the bytes that `commit` was called for count against the page file."""

    def __init__(self, name: str, size: int, copy_on_write: bool, is_in_worker: bool) -> None:
        self._name = name
        self._copy_on_write = copy_on_write
        access = mmap.ACCESS_COPY if copy_on_write and is_in_worker else mmap.ACCESS_WRITE
        # If the memory had gone, `mmap` would silently make new memory. Opening it first gives an error instead.
        handle = windows_calls.OpenFileMapping(_FILE_MAP_READ, False, name)
        try:
            self.mapping = mmap.mmap(_PAGE_FILE, size, name, access)
        finally:
            windows_calls.CloseHandle(handle)
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self.mapping))

    @classmethod
    def create(cls, size: int, purpose: str, copy_on_write: bool) -> SharedBytes:
        name = _random_name(purpose)
        # A worker's private view needs pages that are committed from the start.
        flags = _PAGE_READWRITE if copy_on_write else _PAGE_READWRITE | _SEC_RESERVE
        size_high, size_low = divmod(size, 1 << 32)
        handle = windows_calls.CreateFileMapping(_PAGE_FILE, None, flags, size_high, size_low, name)
        try:
            return cls(name, size, copy_on_write, is_in_worker=False)
        finally:
            windows_calls.CloseHandle(handle)

    def commit(self, offset: int, size: int) -> None:
        if size == 0 or self._copy_on_write:
            return
        try:
            windows_calls.VirtualAlloc(self._address + offset, size, _MEM_COMMIT, _PAGE_READWRITE)
        except OSError as error:
            raise MemoryError(
                f"Cannot get {size:,} more bytes of shared memory: {error.strerror} "
                "Lower num_workers or the batch size, or enlarge Windows' page file."
            ) from None

    def __reduce__(self) -> tuple[type, tuple[str, int, bool, bool]]:
        return WindowsBytes, (_send_name(self._name), len(self.mapping), self._copy_on_write, True)


class WindowsLock(SharedLock):
    def __init__(self, name: str) -> None:
        self._name = name
        self._handle = windows_calls.CreateMutex(None, False, name)  # this opens the mutex if it exists
        weakref.finalize(self, windows_calls.CloseHandle, self._handle).atexit = False

    @classmethod
    def create(cls) -> SharedLock:
        return cls(_random_name("lock"))

    def __enter__(self) -> None:
        windows_calls.WaitForSingleObject(self._handle, _INFINITE)

    def __exit__(self, *exception: object) -> None:
        windows_calls.ReleaseMutex(self._handle)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return WindowsLock, (_send_name(self._name),)


def _random_name(purpose: str) -> str:
    return f"ppdata-{purpose}-{secrets.token_hex(16)}"


def _send_name(name: str) -> str:
    if not is_sending_to_a_worker():
        raise TypeError("Shared memory can be sent only to ppdata's own workers.")
    return name
