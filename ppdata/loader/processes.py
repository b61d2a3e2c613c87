"""A process group that cannot outlive this process."""

import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from ppdata.base.errors import PpdataError, WorkerError
from ppdata.loader.open_files import positions_in_files_being_read, reopen_at

_live_groups: set["ProcessGroup"] = set()


def can_fork_workers() -> bool:
    return sys.platform == "linux" and hasattr(os, "fork")


class ProcessGroup:
    """Forked children in a group of their own, so that neither Ctrl-C nor our own kill reaches the wrong process."""

    def __init__(self) -> None:
        self.is_stopped = False
        self._id = 0
        self._children: set[int] = set()
        self._connections: set[Connection] = set()
        self._lifeline_reader, self._lifeline_writer = Pipe(duplex=False)
        _live_groups.add(self)

    def fork(self, main: Callable[[Connection], None]) -> tuple[int, Connection]:
        """Run `main` in a child. Returns the child's id, and our end of the connection that `main` gets."""
        ours, theirs = Pipe()
        self._connections.add(ours)
        flush_streams()
        file_positions = positions_in_files_being_read()
        # Until the child has left our group and dropped our handlers, a signal would run them there.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            child = os.fork()
            if child == 0:
                _run_child(main, theirs, mask, file_positions)
            self._children.add(child)
            self._adopt(child)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        return child, ours

    def _adopt(self, child: int) -> None:
        import fcntl  # not on Windows, where this module must still import

        try:
            os.setpgid(child, self._id)
        except PermissionError:  # the group's last member has gone
            self._id = 0
            os.setpgid(child, 0)
        self._id = self._id or child
        # However we end, the lifeline's writer closes, and the kernel then kills the group, even in a stuck C call.
        reader = self._lifeline_reader.fileno()
        fcntl.fcntl(reader, fcntl.F_SETOWN, -self._id)
        fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)

    def remove(self, child: int, connection: Connection) -> str:
        """End one child, and say how it ended."""
        self._connections.discard(connection)
        connection.close()
        code = self._reap(child)
        return f"was killed by {signal.strsignal(-code)!r} (signal {-code})" if code < 0 else f"exited with code {code}"

    def stop(self) -> None:
        """Kill and reap. It leaves the connections open, so a signal handler may call it in the midst of a read."""
        self.is_stopped = True
        self._lifeline_writer.close()
        for child in list(self._children):
            self._reap(child)

    def close(self) -> None:
        self.stop()
        self._forget()
        self._lifeline_reader.close()

    def _reap(self, child: int) -> int:
        with suppress(KeyError, ProcessLookupError, ChildProcessError):
            self._children.remove(child)  # first, so that no id is signalled once it may be another process's
            os.kill(child, signal.SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return 0

    def _forget(self) -> None:
        """Close our ends. In a forked child, this keeps it from holding them open or reaping its siblings."""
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
        os._exit(code)  # never into the caller's script or its exit handlers


def portable_error(error: Exception) -> tuple[Exception, str]:
    """The exception, which keeps its type where it can, and its traceback unless the message says it all."""
    trace = "" if isinstance(error, PpdataError) else "".join(traceback.format_exception(error))
    try:
        return pickle.loads(pickle.dumps(error)), trace
    except Exception:
        return WorkerError(f"{type(error).__name__}: {error}"), trace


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
