"""Starting a child on Windows.

Each child is in a *job* of its own. However the parent ends, Windows closes the parent's handle of that job, and then
kills every process in it.
"""

import ctypes
import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from ctypes import c_int64, c_size_t, c_uint32, c_uint64
from multiprocessing.connection import Connection

from ppdata.loader.starting.child import CONNECTION_BUFFER_BYTES, Child
from ppdata.loader.starting.spawning import environment_for_a_worker, python_command

assert sys.platform == "win32"  # this also tells mypy to skip the rest on other systems

import _winapi  # noqa: E402
from multiprocessing.connection import PipeConnection  # noqa: E402

from ppdata.base import windows_calls  # noqa: E402

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_DIE_ON_UNHANDLED_EXCEPTION = 0x400  # without it, a crashed worker may wait for someone to close a dialog
_PROCESS_SET_QUOTA_AND_TERMINATE = 0x101
_PIPE_REJECT_REMOTE_CLIENTS = 0x8
_FIRST_CODE_OF_A_CRASH = 0xC0000000


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION. We set only its flags."""

    _fields_ = (
        ("time_limits", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set_limits", c_size_t * 2),
        ("process_limit", c_uint32),
        ("affinity", c_size_t),
        ("scheduling", c_uint32 * 2),
        ("io_counters", c_uint64 * 6),
        ("memory_limits", c_size_t * 4),
    )


class SpawnedChild(Child):
    """A new Python that waits for its parcel. It needs no `descriptors`, since it opens shared memory by name."""

    def __init__(self, descriptors: list[int]) -> None:
        self.connection, its_connection = _connected_pair()
        with its_connection:
            self._process = _start_python(its_connection.fileno())
        self.pid = self._process.pid
        # If we die before this, the child finds its connection closed, and ends by itself.
        self._job = _put_into_a_job(self.pid)

    def end(self) -> str:
        with suppress(PermissionError):  # it is ending already
            self._process.kill()
        code = self._process.wait()
        windows_calls.CloseHandle(self._job)
        if code >= _FIRST_CODE_OF_A_CRASH:
            return f"crashed with code 0x{code:X}"
        return f"exited with code {code}"


def connect_to_parent(handle: int) -> Connection:
    """The first step of a spawned child. It gets the number that `SpawnedChild` put on its command line."""
    os.set_handle_inheritable(handle, False)  # a program that the child starts must not hide the child's death
    return PipeConnection(handle)


def run_in_our_place(command: list[str]) -> int:
    """Windows cannot replace a process. So this waits for the command, which ends if this process is killed."""
    # Ctrl+C reaches the command too. It decides when to stop, and may save a checkpoint first.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    with subprocess.Popen(command) as process:
        _put_into_a_job(process.pid)
        return process.wait()


def _start_python(handle: int) -> subprocess.Popen:
    executable = sys.executable
    environment = environment_for_a_worker()
    if sys.prefix != sys.base_prefix:
        # A venv's python.exe only starts the real one, which would escape the job. So we start the real one, and
        # tell it about the venv, as `multiprocessing` does.
        executable = sys._base_executable
        environment["__PYVENV_LAUNCHER__"] = sys.executable
    os.set_handle_inheritable(handle, True)
    return subprocess.Popen(
        python_command(executable, [str(handle)]),
        env=environment,
        stdin=subprocess.DEVNULL,
        startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}),
        creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # such a process ignores Ctrl+C
    )


def _put_into_a_job(pid: int) -> int:
    job = windows_calls.CreateJobObject(None, None)
    limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
    windows_calls.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
    process = windows_calls.OpenProcess(_PROCESS_SET_QUOTA_AND_TERMINATE, False, pid)
    try:
        windows_calls.AssignProcessToJobObject(job, process)
    finally:
        windows_calls.CloseHandle(process)
    return job


def _connected_pair() -> tuple[Connection, Connection]:
    """`multiprocessing.Pipe` gives the same kind of pipe, but its buffers are too small."""
    name = rf"\\.\pipe\ppdata-{secrets.token_hex(16)}"
    open_mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
    pipe_mode = _winapi.PIPE_TYPE_MESSAGE | _winapi.PIPE_READMODE_MESSAGE | _PIPE_REJECT_REMOTE_CLIENTS
    size = CONNECTION_BUFFER_BYTES
    ours = _winapi.CreateNamedPipe(name, open_mode, pipe_mode, 1, size, size, 0, _winapi.NULL)
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    theirs = _winapi.CreateFile(
        name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, _winapi.FILE_FLAG_OVERLAPPED, _winapi.NULL
    )
    _winapi.SetNamedPipeHandleState(theirs, _winapi.PIPE_READMODE_MESSAGE, None, None)
    return PipeConnection(ours), PipeConnection(theirs)
