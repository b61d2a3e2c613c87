"""Walking through folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ppdata.base.atomic_files import is_scratch_folder
from ppdata.base.errors import DataError
from ppdata.base.paths import identity_of

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_IGNORED_FOLDERS = ("__MACOSX", ".ipynb_checkpoints")  # macOS and Jupyter leave these among a user's files


def walk(root: Path, skips_unreadable: bool = False) -> Iterator[tuple[str, list[str], list[str]]]:
    """Give each folder with its subfolders and files, as `os.walk` does.

    The folders come in a fixed order. Links are followed, but no folder comes twice. A folder that cannot be listed
    is an error, unless `skips_unreadable` is set.
    """
    seen = set()
    on_error = None if skips_unreadable else _raise_listing_error
    for folder, subfolders, files in os.walk(root, onerror=on_error, followlinks=True):
        identity = identity_of(folder)
        if identity in seen:
            subfolders.clear()
            continue
        seen.add(identity)
        subfolders[:] = sorted(name for name in subfolders if not _is_ignored(name))
        yield folder, subfolders, files


def files_under(root: Path, suffixes: Sequence[str]) -> list[Path]:
    """The files with one of these suffixes, at any depth and in a fixed order. Hidden files are left out."""
    paths = []
    for folder, _, files in walk(root):
        for name in sorted(files):
            if name.lower().endswith(tuple(suffixes)) and not name.startswith("."):
                paths.append(Path(folder, name))
    return paths


def files_in_all(files_or_folders: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    """The given files, and those with one of these suffixes under the given folders. Each folder must have one."""
    found = []
    for path in files_or_folders:
        files = [path] if path.is_file() else files_under(path, suffixes)
        if not files:
            raise DataError(f"There is no {' or '.join(suffixes)} file under {path.absolute()}.")
        found += files
    return found


def _is_ignored(folder_name: str) -> bool:
    return folder_name in _IGNORED_FOLDERS or is_scratch_folder(folder_name)


def _raise_listing_error(error: OSError) -> None:
    raise DataError(f"Cannot list {Path(error.filename).absolute()}: {error.strerror}. Check data_dir.")
