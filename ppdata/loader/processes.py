"""Starting and ending worker processes. They cannot outlive the process that started them."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from ppdata.loader.open_files import positions_in_files_being_read, reopen_at

_live_groups: set["ProcessGroup"] = set()


def can_fork_workers() -> bool:
    return sys.platform == "linux" and hasattr(os, "fork")


class ProcessGroup:
    """Forked children in a process group of their own.

    So Ctrl+C does not reach them, and killing them cannot hit any other process. The *lifeline* is a pipe that
    carries no data. When its writing end closes, the kernel kills the group.
    """

    def __init__(self) -> None:
        self.is_stopped = False
        self._group_id = 0
        self._children: set[int] = set()
        self._connections: set[Connection] = set()
        self._lifeline_reader, self._lifeline_writer = Pipe(duplex=False)
        _live_groups.add(self)

    def fork(self, main: Callable[[Connection], None]) -> tuple[int, Connection]:
        """Run `main` in a child. Returns the child's id, and our end of the connection that `main` gets."""
        parent_end, child_end = Pipe()
        self._connections.add(parent_end)
        flush_streams()
        file_positions = positions_in_files_being_read()
        # Until the child has left our group and dropped our handlers, a signal would run them there.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            child = os.fork()
            if child == 0:
                _run_child(main, child_end, mask, file_positions)
            self._children.add(child)
            self._move_into_group(child)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            child_end.close()
        return child, parent_end

    def _move_into_group(self, child: int) -> None:
        import fcntl  # not on Windows, where this module must still import

        try:
            os.setpgid(child, self._group_id)
        except PermissionError:  # the group's last process has gone
            self._group_id = 0
            os.setpgid(child, 0)
        self._group_id = self._group_id or child
        # However this process ends, the lifeline closes. SIGKILL then ends even a child that is stuck in C code.
        reader = self._lifeline_reader.fileno()
        fcntl.fcntl(reader, fcntl.F_SETOWN, -self._group_id)
        fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)

    def remove(self, child: int, connection: Connection) -> str:
        """End one child, and say how it ended."""
        self._connections.discard(connection)
        connection.close()
        code = self._kill_and_wait(child)
        if code < 0:
            return f"was killed by {signal.strsignal(-code)!r} (signal {-code})"
        return f"exited with code {code}"

    def stop(self) -> None:
        """End all children. The connections stay open, so a signal handler may call this during a read."""
        self.is_stopped = True
        self._lifeline_writer.close()
        for child in list(self._children):
            self._kill_and_wait(child)

    def close(self) -> None:
        self.stop()
        self._forget()
        self._lifeline_reader.close()

    def _kill_and_wait(self, child: int) -> int:
        with suppress(KeyError, ProcessLookupError, ChildProcessError):
            # This comes first. After the wait, the id may belong to another process, and must never be used again.
            self._children.remove(child)
            os.kill(child, signal.SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return 0

    def _forget(self) -> None:
        """Close our ends. In a forked child, this keeps it from holding them open or ending other children."""
        self.is_stopped = True
        self._children.clear()
        for connection in [self._lifeline_writer, *self._connections]:
            connection.close()
        _live_groups.discard(self)


def _run_child(
    main: Callable[[Connection], None], connection: Connection, mask: set[int], file_positions: dict[int, int]
) -> None:
    code = 1
    try:
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        # Paddle's handlers print its C++ stack. The loader's own message says more.
        for number in (signal.SIGTERM, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        reopen_at(file_positions)
        main(connection)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)  # a child must never return into the caller's script, or run its exit handlers


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def stop_all_groups() -> None:
    for group in list(_live_groups):
        group.stop()


def _forget_all_groups() -> None:
    for group in list(_live_groups):
        _inherited_lifelines.append(group._lifeline_reader)
        group._forget()


# The kernel signals only while a reader is open, so a child keeps its copies.
_inherited_lifelines: list[Connection] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all_groups)
