"""Records to a label file, a folder with one, or an LMDB."""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.commands.convert.records import Record
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

LABEL_FILE = "labels.txt"


def check_fits_a_line(record: Record, needs_file: bool) -> None:
    if any(mark in record.label + record.name + record.file for mark in "\t\r\n\0"):
        raise BadSample(
            "tab or line break in a label", f"{record.label!r:.200}", "A label file cannot hold it. An LMDB can."
        )
    if needs_file and not record.file:
        raise BadSample("the image is no file", fix="Give a folder as the target, so that its image can be written.")


def write_label_file(draft: Path, target: Path, records: Iterable[Record]) -> None:
    """The images stay where they are."""
    with draft.open("w", encoding="utf-8", newline="\n") as file:
        for record in records:
            file.write(f"{Path(os.path.relpath(record.file, target.resolve().parent)).as_posix()}\t{record.label}\n")


def write_folder(draft: Path, target: Path, records: Iterable[Record]) -> None:
    draft.mkdir()
    with (draft / LABEL_FILE).open("w", encoding="utf-8", newline="\n") as file:
        for record in records:
            path = next(path for path in _names_like(draft / record.name) if _is_free_for(path, record.image))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(record.image)
            file.write(f"{path.relative_to(draft).as_posix()}\t{record.label}\n")


def write_database(draft: Path, target: Path, records: Iterable[Record]) -> None:
    write_lmdb(draft, recognition_entries((record.image, record.label, record.name) for record in records))


def _names_like(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}~{number}") for number in count(2))


def _is_free_for(path: Path, content: bytes) -> bool:
    return not path.exists() or (path.is_file() and path.read_bytes() == content)
