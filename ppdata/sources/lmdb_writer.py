"""Writing LMDBs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import lmdb

from ppdata.base.errors import DataError
from ppdata.sources.lmdb import LMDB_VERSION, VERSION_KEY

_BYTES_PER_TRANSACTION = 16 << 20
_FIRST_MAP_BYTES = 1 << 20
# From version 3, lmdb writes a new format by default. PaddleOCR needs an earlier version, which cannot open that.
_LMDB_MAJOR_VERSION = int(lmdb.__version__.split(".")[0])
_OLD_FORMAT = {"lib_version": 0} if _LMDB_MAJOR_VERSION >= 3 else {}

Entry = tuple[bytes, bytes]  # a key and its value


def write_lmdb(path: Path, entries: Iterable[Entry]) -> None:
    """Create an LMDB, which grows as far as its entries need."""
    # On Windows, lmdb would create the folder under a garbled name if the path is not ASCII. So we create it.
    path.mkdir(exist_ok=True)
    settings = {"map_size": _FIRST_MAP_BYTES, "create": False, "lock": False, "sync": False, **_OLD_FORMAT}
    try:
        with lmdb.open(str(path), **settings) as environment:
            for group in _in_groups(entries):
                _write_group(environment, group)
            environment.sync(True)
    except lmdb.Error as error:
        raise DataError(f"Cannot write the LMDB {path.name}: {error}. Check that the disk is not full.") from None


def recognition_entries(samples: Iterable[tuple[bytes, str] | tuple[bytes, str, str]]) -> Iterator[Entry]:
    """The entries of PaddleOCR's LMDB. A sample is an image file's bytes, a label, and optionally the file's name.

    The names get keys of our own, which PaddleOCR ignores.
    """
    count = 0
    for image, label, *optional_name in samples:
        count += 1
        yield b"image-%09d" % count, image
        yield b"label-%09d" % count, label.encode()
        if optional_name:
            yield b"name-%09d" % count, str(optional_name[0]).encode()
    yield b"num-samples", b"%d" % count
    yield VERSION_KEY, b"%d" % LMDB_VERSION


def _write_group(environment: lmdb.Environment, group: list[Entry]) -> None:
    while True:
        try:
            with environment.begin(write=True) as transaction:
                transaction.cursor().putmulti(group)
            return
        except lmdb.MapFullError:
            environment.set_mapsize(2 * environment.info()["map_size"])


def _in_groups(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Each group is one transaction. A transaction is held in memory, so it must not be too large."""
    group = []
    size = 0
    for key, value in entries:
        group.append((key, value))
        size += len(key) + len(value)
        if size > _BYTES_PER_TRANSACTION:
            yield group
            group = []
            size = 0
    yield group
