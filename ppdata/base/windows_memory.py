"""How much memory Windows has. Import this module only on Windows."""

import ctypes
import sys
from ctypes import c_uint32, c_uint64

assert sys.platform == "win32"  # this also tells mypy to skip the rest on other systems


class MemoryStatus(ctypes.Structure):
    """Windows calls this MEMORYSTATUSEX. The sizes are in bytes."""

    _fields_ = (
        ("length", c_uint32),
        ("percent_in_use", c_uint32),
        ("total_physical", c_uint64),
        ("free_physical", c_uint64),
        ("total_page_file", c_uint64),
        ("free_page_file", c_uint64),
        ("total_virtual", c_uint64),
        ("free_virtual", c_uint64),
        ("reserved", c_uint64),
    )


def memory_status() -> MemoryStatus:
    status = MemoryStatus(length=ctypes.sizeof(MemoryStatus))
    if not ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status)):
        raise ctypes.WinError()
    return status
