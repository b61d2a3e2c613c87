"""Giving a forked process its own position in each file that is open for reading.

After a fork, parent and child share the position in every open file. So if a user's dataset has a file open, the
`seek` of one worker moves the `read` of another, and good samples look damaged.
"""

import fcntl
import os
import stat
from contextlib import suppress

_DESCRIPTORS = "/proc/self/fd"


def positions_in_files_being_read() -> dict[int, int]:
    """By descriptor. Call this just before the fork, since the parent may move on right after it."""
    positions = {}
    with suppress(OSError):  # a sandbox may have no /proc
        for descriptor in map(int, os.listdir(_DESCRIPTORS)):
            with suppress(OSError):  # it was closed meanwhile
                is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
                if is_read_only and stat.S_ISREG(os.fstat(descriptor).st_mode):
                    positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return positions


def reopen_at(positions: dict[int, int]) -> None:
    """In the child: put a new opening of each file under its old descriptor."""
    for descriptor, position in positions.items():
        with suppress(OSError), open(f"{_DESCRIPTORS}/{descriptor}", "rb", buffering=0) as own_file:
            own_file.seek(position)
            os.dup2(own_file.fileno(), descriptor, os.get_inheritable(descriptor))
