"""What the readers of public datasets share: finding the file of labels, and going through its lines."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ppdata.base.errors import BadSample, DataError
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Points
from ppdata.sources.lines import MAX_HEADER_LINES, Lines
from ppdata.sources.storage.tree import IMAGE_SUFFIXES

JsonObject = dict[str, Any]
_Item = TypeVar("_Item")
# A part of a regular expression.
IMAGE_SUFFIX = r"\.(?i:" + "|".join(suffix.removeprefix(".") for suffix in IMAGE_SUFFIXES) + ")"
_LINES_TO_JUDGE_BY = 100
_MAX_FILES_IN_MESSAGE = 6


def start_of(given: Input, file: Path) -> str:
    """The first part of a file, to tell its format by. Characters of another encoding do not hide the format.

    They are reported later, when the file is read.
    """
    for encoding in (given.encoding, "latin-1", "utf-16"):
        try:
            return next(utf8_chunks(file, encoding), b"").decode()
        except DataError:
            continue
    return ""


def lines_in(start: str) -> list[str]:
    """The first lines that are not blank."""
    lines = (line.strip() for line in start.split("\n"))
    return list(islice(filter(None, lines), _LINES_TO_JUDGE_BY))


def are_most(items: Sequence[Any], test: Callable[[Any], object]) -> bool:
    """A few malformed lines must not change what a file is taken for."""
    passing = [item for item in items if test(item)]
    return len(passing) > len(items) / 2


def files_that_fit(given: Input, endings: Sequence[str], fits: Callable[[str], bool]) -> list[Path]:
    """The files with one of these endings. `fits` gets the start of each."""
    return [file for file in given.files_ending_in(*endings) if fits(start_of(given, file))]


def the_only_file(given: Input, files: Sequence[Path], expected: str) -> Path:
    """The file that the user named, or the only one of `files` in the folder that the user named.

    Several lists in a folder are usually its training set and its test set, and those must not be joined.
    """
    if not given.path.is_dir():
        return given.path
    if not files:
        raise DataError(f"{given.path} does not hold {expected}. Give the file of labels itself.")
    if len(files) > 1:
        names = ", ".join(map(str, files[:_MAX_FILES_IN_MESSAGE]))
        raise DataError(f"{given.path} holds {len(files)} files of labels, such as {names}. Give one of them.")
    return files[0]


@dataclass
class _LazyList(Sequence[_Item]):
    """Makes an item only when it is asked for, since a list may have millions of lines. It takes no slices."""

    length: int
    make_item: Callable[[int], _Item]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        return self.make_item(range(self.length)[index])


def located_lines(given: Input, file: Path, delimiter: str = " ") -> Sequence[tuple[str, str]]:
    """Each line's location and text. Lines that are blank, or have only delimiters, are left out."""
    lines = Lines(str(file), utf8_chunks(file, given.encoding), delimiter)
    return _LazyList(len(lines), lambda index: (lines.locate(index), lines.line(index)))


def line_entries(lines: Sequence[tuple[str, str]], parse: Callable[[str], Annotation]) -> Sequence[Entry]:
    def make_entry(index: int) -> Entry:
        location, line = lines[index]
        return Entry(location, partial(parse, line))

    return _LazyList(len(lines), make_entry)


def header_index(lines: Sequence[str], is_header: Callable[[str], object]) -> int | None:
    """Where a table's header is. A title may come before it."""
    for index, line in enumerate(lines[:MAX_HEADER_LINES]):
        if is_header(line):
            return index
    return None


def first_json_object(start: str) -> JsonObject:
    """The object on the first line of a JSONL file. It is empty if that line has none."""
    try:
        first = json.loads(start.lstrip().partition("\n")[0])
    except (ValueError, RecursionError):
        return {}
    return first if isinstance(first, dict) else {}


def word_annotation(
    name: str, text: object, folders: tuple[Path, ...], other_names: tuple[str, ...] = ()
) -> Annotation:
    """The annotation of a word or a line. JSON may have a whole number in place of a text."""
    if type(text) is int:
        text = str(text)
    if text is not None and not isinstance(text, str):
        raise BadSample("malformed annotation", f"the text is {text!r:.100}", "Write it as a string, in quotes.")
    if text is None or not text.strip():
        raise LeftOut("no text")
    return Annotation(name, text, folders, other_names=other_names)


def malformed_line(line: str, example: str) -> BadSample:
    return BadSample("malformed line", f"{line!r:.200}", f"A line must look like this: {example}")


def points_of(coordinates: Sequence[Any]) -> Points:
    """The coordinates are either x1, y1, x2, y2 and so on, or pairs of x and y."""
    if coordinates and isinstance(coordinates[0], list):
        return [[float(x), float(y)] for x, y in coordinates]
    if len(coordinates) % 2:
        raise ValueError(f"an outline has an odd number of coordinates: {coordinates!r:.200}")
    return [[float(x), float(y)] for x, y in zip(coordinates[::2], coordinates[1::2], strict=True)]
