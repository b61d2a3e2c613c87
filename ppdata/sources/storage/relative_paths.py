"""The paths by which a new label file can point to images that stay where they are."""

import os
from contextlib import suppress
from pathlib import Path


class RelativePaths:
    """Gives the paths of files as seen from the folder `start`."""

    def __init__(self, start: Path) -> None:
        self._start = start.resolve()
        self._way_by_folder: dict[str, Path] = {}

    def path_to(self, file: str) -> str:
        folder, name = os.path.split(file)
        if folder not in self._way_by_folder:
            self._way_by_folder[folder] = _way_to(folder, self._start)
        return (self._way_by_folder[folder] / name).as_posix()


def _way_to(folder: str, start: Path) -> Path:
    """The path of `folder` from `start`. It keeps the user's links if that leads to the same place.

    It does not always, because `link/..` is the parent of the link's target, and not the folder that holds the link.
    """
    real_folder = Path(folder).resolve()
    for spelling in (folder, real_folder):
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            way = Path(os.path.relpath(spelling, start))
            if (start / way).resolve() == real_folder:
                return way
    return real_folder
