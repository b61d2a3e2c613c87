"""Writing LMDBs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import lmdb

from ppdata.sources.lmdb import LMDB_VERSION, VERSION_KEY

_BYTES_PER_TRANSACTION = 64 << 20
# From version 3, lmdb writes by default a format that its earlier versions, and so PaddleOCR's users, cannot open.
_OLD_FORMAT = {"lib_version": 0} if int(lmdb.__version__.split(".")[0]) >= 3 else {}

Entry = tuple[bytes, bytes]


def write_lmdb(path: Path, entries: Iterable[Entry]) -> None:
    """Create an LMDB, which grows as far as its entries need."""
    with lmdb.open(str(path), map_size=1 << 20, lock=False, sync=False, **_OLD_FORMAT) as environment:
        for group in _grouped(entries):
            while True:
                try:
                    with environment.begin(write=True) as transaction:
                        transaction.cursor().putmulti(group)
                    break
                except lmdb.MapFullError:
                    environment.set_mapsize(2 * environment.info()["map_size"])
        environment.sync(True)


def recognition_entries(samples: Iterable[tuple[bytes, str] | tuple[bytes, str, str]]) -> Iterator[Entry]:
    """PaddleOCR's keys for each image file and label; and ours, which it ignores, for the file's name."""
    count = 0
    for count, (image, label, *names) in enumerate(samples, 1):
        yield b"image-%09d" % count, image
        yield b"label-%09d" % count, label.encode()
        yield from ((b"name-%09d" % count, str(name).encode()) for name in names)
    yield b"num-samples", b"%d" % count
    yield VERSION_KEY, b"%d" % LMDB_VERSION


def _grouped(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    group, size = [], 0
    for entry in entries:
        group.append(entry)
        size += len(entry[0]) + len(entry[1])
        if size > _BYTES_PER_TRANSACTION:
            yield group
            group, size = [], 0
    yield group
