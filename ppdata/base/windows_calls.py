"""The functions of Windows that Python's own library lacks. Import this module only on Windows."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import c_size_t
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LPCWSTR, LPVOID

assert sys.platform == "win32"  # this also tells mypy to skip the rest on other systems

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)


def _declare(name: str, result_type: type, *argument_types: type, zero_is_failure: bool = True) -> Callable[..., int]:
    function = getattr(_kernel32, name)
    function.restype = result_type
    function.argtypes = argument_types

    def call(*arguments: object) -> int:
        result = function(*arguments)
        if zero_is_failure and not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    return call


AssignProcessToJobObject = _declare("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
CloseHandle = _declare("CloseHandle", BOOL, HANDLE)
CreateFileMapping = _declare("CreateFileMappingW", HANDLE, HANDLE, LPVOID, DWORD, DWORD, DWORD, LPCWSTR)
CreateJobObject = _declare("CreateJobObjectW", HANDLE, LPVOID, LPCWSTR)
CreateMutex = _declare("CreateMutexW", HANDLE, LPVOID, BOOL, LPCWSTR)
OpenFileMapping = _declare("OpenFileMappingW", HANDLE, DWORD, BOOL, LPCWSTR)
OpenProcess = _declare("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
ReleaseMutex = _declare("ReleaseMutex", BOOL, HANDLE)
SetInformationJobObject = _declare("SetInformationJobObject", BOOL, HANDLE, INT, LPVOID, DWORD)
VirtualAlloc = _declare("VirtualAlloc", LPVOID, LPVOID, c_size_t, DWORD, DWORD)
WaitForSingleObject = _declare("WaitForSingleObject", DWORD, HANDLE, DWORD, zero_is_failure=False)
