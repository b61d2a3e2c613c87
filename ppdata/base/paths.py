"""Comparing paths, with the same result on every system and every drive."""

import os
from collections.abc import Hashable, Iterable
from pathlib import Path


def sorted_paths(paths: Iterable[Path]) -> list[Path]:
    """`sorted` alone ignores the case of letters on Windows. Records would then have another order than on Linux."""
    return sorted(paths, key=lambda path: path.parts)


def identity_of(path: Path | str) -> Hashable:
    """Two paths have the same identity if they lead to the same file or folder."""
    status = os.stat(path)
    if status.st_ino == 0:  # On Windows, some network drives and cloud drives give every file the number 0.
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
