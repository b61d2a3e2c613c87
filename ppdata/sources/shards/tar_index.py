"""The index that `convert` writes beside tar shards. docs/shards.md describes its two kinds of file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import deflate

from ppdata.base.errors import DataError
from ppdata.sources.shards.rows import ROW
from ppdata.sources.storage.files import Location, Storage

# The names do not end in .json, because Hugging Face's `datasets` would take such a file for data.
INDEX_NAME = "shards.ppindex"
INDEX_VERSION = 1
_FORMAT = "ppdata-tar-index"


class IndexEntry(NamedTuple):
    name: str  # of the shard's file
    size: int
    samples: int
    checksum: int  # of the shard's table

    @property
    def table_name(self) -> str:
        """With the checksum in its name, a table of an earlier or a later conversion cannot be taken for this one.

        The name must not have `.tar` in it, since `datasets` would then take the table for a shard.
        """
        return f"{self.name.removesuffix('.tar')}-{self.checksum:08x}.ppindex"


def entry_for(name: str, size: int, table: bytes) -> IndexEntry:
    return IndexEntry(name, size, len(table) // ROW.size, deflate.crc32(table))


def write_index(folder: Path, entries: Sequence[IndexEntry]) -> None:
    index = {"format": _FORMAT, "version": INDEX_VERSION, "shards": [entry._asdict() for entry in entries]}
    (folder / INDEX_NAME).write_text(json.dumps(index), "utf-8")


def read_index(folder: Location, storage: Storage) -> dict[str, IndexEntry]:
    """The entries by the names of their shards. Without an index, there are none."""
    location = folder / INDEX_NAME
    try:
        index = json.loads(storage.read(location))
        if index["version"] != INDEX_VERSION:
            raise DataError(f"{location} has format version {index['version']!r}. Upgrade ppdata to read it.")
        entries = [_checked(IndexEntry(**entry)) for entry in index["shards"]]
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise DataError(f"{location} is damaged. Copy it again, or delete it to have the shards scanned.") from None
    return {entry.name: entry for entry in entries}


def _checked(entry: IndexEntry) -> IndexEntry:
    has_numbers = all(type(number) is int and number >= 0 for number in (entry.size, entry.samples, entry.checksum))
    is_in_the_folder = isinstance(entry.name, str) and "/" not in entry.name and "\\" not in entry.name
    if not (has_numbers and is_in_the_folder and entry.samples <= entry.size):
        raise ValueError(entry)
    return entry
