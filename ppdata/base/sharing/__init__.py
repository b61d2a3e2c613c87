"""Memory and locks that a process shares with its workers, whether those are forked or spawned.

The system frees them when the last process that uses them has ended, even if that process was killed.
"""

import sys

from ppdata.base.sharing.interface import SharedBytes, SharedLock

__all__ = ["SharedBytes", "SharedLock", "create_shared_bytes", "create_shared_lock"]

if sys.platform == "win32":
    from ppdata.base.sharing.windows import WindowsBytes as _Bytes
    from ppdata.base.sharing.windows import WindowsLock as _Lock
else:
    from ppdata.base.sharing.posix import LinuxBytes, PosixBytes
    from ppdata.base.sharing.posix import PosixLock as _Lock

    _Bytes = LinuxBytes if sys.platform == "linux" else PosixBytes


def create_shared_bytes(size: int, purpose: str = "shared", *, copy_on_write: bool = False) -> SharedBytes:
    """`size` zero bytes, which take no memory yet. Linux shows the `purpose` in its list of a process's memory.

    With `copy_on_write`, what a spawned worker writes is seen only by that worker.
    """
    return _Bytes.create(size, purpose, copy_on_write)


def create_shared_lock() -> SharedLock:
    return _Lock.create()
