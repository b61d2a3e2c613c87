"""Starting a child on Linux and macOS.

Each child leads a process group of its own. So Ctrl+C does not reach it, and killing the group cannot hit any other
process. Its *lifeline* is a pipe that carries no data. However the parent ends, that pipe closes, and the group is
killed. SIGKILL ends even a child that is stuck in C code.
"""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe

from ppdata.loader.starting.child import CONNECTION_BUFFER_BYTES, Child, flush_streams, run_and_exit
from ppdata.loader.starting.open_files import positions_in_files_being_read, reopen_at
from ppdata.loader.starting.spawning import environment_for_a_worker, python_command

# Only Linux's kernel can kill a group when a pipe closes. Elsewhere, a shell in the group waits for that.
KERNEL_WATCHES_LIFELINE = sys.platform == "linux"
_WATCHING_SHELL = ["/bin/sh", "-c", "read line; kill -s KILL 0"]  # 0 means the shell's own group
_watching_shells: list[subprocess.Popen] = []  # only kept, since Python warns when it collects one that still runs

# A forked process closes these. Otherwise a child would not notice the end of its parent.
_ends_of_the_parent: "weakref.WeakSet[Connection]" = weakref.WeakSet()


class _PosixChild(Child):
    def __init__(self) -> None:
        self.connection, self._its_connection = _connected_pair()
        self._its_lifeline, self._lifeline = Pipe(duplex=False)
        _ends_of_the_parent.update([self.connection, self._lifeline])

    def end(self) -> str:
        code = 0
        self._lifeline.close()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.pid, signal.SIGKILL)
            code = self._wait()
        if code < 0:
            return f"was killed by {signal.strsignal(-code)!r} (signal {-code})"
        return f"exited with code {code}"

    def _wait(self) -> int:
        raise NotImplementedError

    def _arm_lifeline(self) -> None:
        """Ask Linux to send SIGKILL to the child's group at the pipe's first event. That can only be its closing."""
        reader = self._its_lifeline.fileno()
        fcntl.fcntl(reader, fcntl.F_SETOWN, -self.pid)  # a negative id means a group
        fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)

    def _close_its_ends(self) -> None:
        self._its_connection.close()
        self._its_lifeline.close()


class ForkedChild(_PosixChild):
    """Runs `main` in a copy of this process. Only Linux may use this class."""

    def __init__(self, main: Callable[[Connection], None]) -> None:
        super().__init__()
        flush_streams()
        file_positions = positions_in_files_being_read()
        # Until the child has left our group and dropped our handlers, a signal would run them there.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            self.pid = os.fork()
            if self.pid == 0:
                run_and_exit(partial(self._run_in_child, main, mask, file_positions))
            os.setpgid(self.pid, 0)
            self._arm_lifeline()
        finally:
            self._close_its_ends()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _wait(self) -> int:
        _, status = os.waitpid(self.pid, 0)
        return os.waitstatus_to_exitcode(status)

    def _run_in_child(self, main: Callable[[Connection], None], mask: set[int], file_positions: dict[int, int]) -> None:
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        drop_paddles_signal_handlers()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        reopen_at(file_positions)
        main(self._its_connection)


class SpawnedChild(_PosixChild):
    """A new Python that inherits these `descriptors`, and then waits for its parcel."""

    def __init__(self, descriptors: list[int]) -> None:
        super().__init__()
        connection, lifeline = self._its_connection.fileno(), self._its_lifeline.fileno()
        words = [str(connection)] if KERNEL_WATCHES_LIFELINE else [str(connection), str(lifeline)]
        try:
            self._process = subprocess.Popen(
                python_command(sys.executable, words),
                env=environment_for_a_worker(),
                stdin=subprocess.DEVNULL,
                pass_fds=[connection, lifeline, *descriptors],
                start_new_session=True,
            )
            self.pid = self._process.pid
            if KERNEL_WATCHES_LIFELINE:
                self._arm_lifeline()
        finally:
            self._close_its_ends()

    def _wait(self) -> int:
        return self._process.wait()


def connect_to_parent(connection: int, lifeline: int | None = None) -> Connection:
    """The first step of a spawned child. It gets the numbers that `SpawnedChild` put on its command line."""
    os.set_inheritable(connection, False)  # a program that the child starts must not hide the child's death
    if lifeline is not None:
        _watching_shells.append(subprocess.Popen(_WATCHING_SHELL, stdin=lifeline))
    return Connection(connection)


def drop_paddles_signal_handlers() -> None:
    """Paddle's handlers would print its C++ stack when a worker dies. The loader's own message says more."""
    for number in (signal.SIGTERM, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT):
        signal.signal(number, signal.SIG_DFL)


def _connected_pair() -> tuple[Connection, Connection]:
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setblocking(True)  # the program may have set a default timeout for sockets
        for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            end.setsockopt(socket.SOL_SOCKET, buffer, CONNECTION_BUFFER_BYTES)
    return Connection(ours.detach()), Connection(theirs.detach())


def _close_ends_of_the_parent() -> None:
    for connection in list(_ends_of_the_parent):
        connection.close()


os.register_at_fork(after_in_child=_close_ends_of_the_parent)
