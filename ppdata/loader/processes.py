"""Starting and ending worker processes. They cannot outlive the process that started them."""

import os
import pickle
import select
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Literal

from ppdata.base.sending import sending_to_a_worker
from ppdata.loader.starting.child import Child
from ppdata.loader.starting.parcel import Parcel

if sys.platform == "win32":
    from ppdata.loader.starting.windows import SpawnedChild
else:
    from ppdata.loader.starting.posix import ForkedChild, SpawnedChild

StartMethod = Literal["fork", "spawn"]

CAN_FORK = sys.platform == "linux"  # macOS has the call, but its system libraries crash in a forked process
DEFAULT_START_METHOD: StartMethod = "fork" if CAN_FORK else "spawn"

_HAS_RELIABLE_POLL = sys.platform == "linux"

_live_groups: set["ProcessGroup"] = set()
# A forked process only keeps these. Python warns when it collects the object of a process that still runs.
_children_of_the_parent: list[Child] = []


class ProcessGroup:
    """Children that all run the same function.

    A spawned child that cannot load the function sends a `SentError` as its first message.
    """

    def __init__(self, main: Callable[..., None], start_method: StartMethod | None = None) -> None:
        self.is_stopped = False
        self._main = main
        is_spawning = (start_method or DEFAULT_START_METHOD) == "spawn"
        self._parcel = Parcel(main) if is_spawning else None
        self._running: set[Child] = set()
        self._connections: set[Connection] = set()
        _live_groups.add(self)

    def start(self, *arguments: object) -> Child:
        """Call `main(*arguments, connection)` in a new child. This does not wait until the child is ready."""
        if self._parcel is None:
            return self._add(ForkedChild(partial(self._main, *arguments)))
        with sending_to_a_worker() as descriptors:
            message = pickle.dumps((self._parcel, arguments))
        child = self._add(SpawnedChild([*descriptors, *self._parcel.descriptors]))
        with suppress(OSError):  # if the child has died, the first read finds that
            child.connection.send_bytes(message)
        return child

    def remove(self, child: Child) -> str:
        """End one child, and say how it ended."""
        how_it_ended = self._end(child)
        self._connections.discard(child.connection)
        child.connection.close()
        return how_it_ended

    def stop(self) -> None:
        """End all children. The connections stay open, so a signal handler may call this during a read."""
        self.is_stopped = True
        for child in list(self._running):
            self._end(child)

    def close(self) -> None:
        self.stop()
        for connection in self._connections:
            connection.close()
        _live_groups.discard(self)

    def _add(self, child: Child) -> Child:
        self._running.add(child)
        self._connections.add(child.connection)
        return child

    def _end(self, child: Child) -> str:
        try:
            # This comes first. After its end, the child's id may belong to another process.
            self._running.remove(child)
        except KeyError:
            return "was stopped"
        return child.end()


def wait_for_messages(connections: Sequence[Connection], seconds: float) -> Collection[object]:
    """The connections that have a message, or whose child has died."""
    if not _HAS_RELIABLE_POLL:
        return wait(connections, seconds)
    # This does the same in a fraction of the time.
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = dict(poll.poll(1000 * seconds))
    return [connection for connection in connections if connection.fileno() in ready]


def stop_all_groups() -> None:
    for group in list(_live_groups):
        group.stop()


def _forget_all_groups() -> None:
    """A forked process must not end the children of its parent."""
    for group in _live_groups:
        group.is_stopped = True
        _children_of_the_parent.extend(group._running)
        group._running.clear()
    _live_groups.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_all_groups)
