"""Telling the files that `convert` wrote from a user's files, so that `--force` deletes only the former."""

import filecmp
import hashlib
import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ppdata.base.errors import ConfigError, DataError
from ppdata.base.json_files import read_json
from ppdata.commands.convert.writers.folder import LABEL_FILE
from ppdata.sources.lmdb import VERSION_KEY
from ppdata.sources.storage.lmdb_reader import DATA_FILE, open_lmdb

_FILE_LIST = ".ppdata-files.json"
_FILE_LIST_VERSION = 1
_LITTER = (".DS_Store", "Thumbs.db", "lock.mdb")  # programs leave these in a folder that they only read
_SUFFIXES_OF_LABELS = (".txt", ".jsonl")
_MAX_NAMES_SHOWN = 3
_CHUNK_BYTES = 1 << 20


def write_file_list(folder: Path) -> None:
    """Record in a new folder which files it has."""
    files = {name: _mark_of(folder / name) for name in _names_under(folder)}
    with (folder / _FILE_LIST).open("w", encoding="utf-8") as file:
        json.dump({"version": _FILE_LIST_VERSION, "files": files}, file)


def check_nothing_is_lost(target: Path, draft: Path | None = None) -> None:
    """Raise an error if the folder `target` has a file that `convert` did not write, or that was changed since.

    A file is no loss if the `draft` that replaces the folder has the same one. That is how a folder without our list
    of files can be written again. Without a draft, this refuses only what is sure to be refused later.
    """
    if not target.exists():
        return
    if not target.is_dir():
        raise ConfigError(f"{target} is a file, but this conversion writes a folder. Choose another place.")
    own_files = _read_file_list(target)
    if draft is None and not own_files and (target / LABEL_FILE).is_file():
        return
    lost_names = (name for name in _names_under(target) if not _is_replaceable(name, target, own_files, draft))
    if examples := list(islice(lost_names, _MAX_NAMES_SHOWN)):
        raise ConfigError(
            f"{target} has files that `convert` does not know as its own, or that were changed since, such as "
            f"{', '.join(examples)}. Even --force does not delete them. Move or delete them, or choose another place."
        )


def _is_replaceable(name: str, target: Path, own_files: dict[str, int | str], draft: Path | None) -> bool:
    path = target / name
    if path.is_symlink() or not path.is_file():
        return False
    if path.name in _LITTER or (name == _FILE_LIST and own_files):
        return True
    if name in own_files and own_files[name] == _mark_of(path):
        return True
    if name == DATA_FILE and not own_files:
        return _is_own_lmdb(target)
    return draft is not None and (draft / name).is_file() and filecmp.cmp(path, draft / name, shallow=False)


def _mark_of(path: Path) -> int | str:
    """What shows that a file was changed. A corrected label often keeps its length, so there the size is not enough."""
    if path.suffix not in _SUFFIXES_OF_LABELS:
        return path.stat().st_size
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum.update(chunk)
    return checksum.hexdigest()


def _read_file_list(folder: Path) -> dict[str, int | str]:
    """A list that is missing or that we cannot read vouches for no file."""
    try:
        content = read_json(folder / _FILE_LIST)
        return dict(content["files"]) if content["version"] == _FILE_LIST_VERSION else {}
    except (DataError, LookupError, TypeError, ValueError):
        return {}


def _is_own_lmdb(folder: Path) -> bool:
    try:
        (version,) = open_lmdb(folder, readahead=False).get([VERSION_KEY])
    except DataError:
        return False
    return version is not None


def _names_under(folder: Path) -> Iterator[str]:
    """Everything but real folders, also hidden files and links. A link is not followed."""
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if path.is_dir() and not path.is_symlink():
            yield from (f"{name}/{inner_name}" for inner_name in _names_under(path))
        else:
            yield name
