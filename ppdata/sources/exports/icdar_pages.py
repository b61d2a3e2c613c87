"""ICDAR's labels for detection. The image NAME has the file gt_NAME.txt or NAME.txt, with a line for each text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ppdata.base.errors import BadSample, DataError
from ppdata.base.paths import sorted_paths
from ppdata.sources.exports import lists, quoting
from ppdata.sources.exports.icdar_outlines import (
    QUADRILATERAL,
    QUOTED_BOX,
    Outlines,
    find_outlines,
    starts_with_outline,
)
from ppdata.sources.exports.icdar_texts import TextColumns, find_text_columns
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import IGNORED_TEXT, Annotation, Entry, Region, corners_of_box
from ppdata.sources.storage.tree import IMAGE_SUFFIXES

_PREFIX = "gt_"
_SUFFIXES = (".txt", ".csv")
_LINES_TO_JUDGE_BY = 10
# Total-Text has ignored polygons of only one or two points. They cover nothing, and their pages are good.
_IGNORED_DOT = re.compile(rf"(?:\d+,\d+,){{1,2}}{IGNORED_TEXT}\s*")


def files_with_prefix(given: Input) -> list[Path]:
    return [file for file in given.files_ending_in(".txt") if file.name.startswith(_PREFIX)]


def find_files(given: Input) -> list[Path]:
    """The files of all pages. Empty and damaged ones are among them, so that none is lost without a message."""
    files = [file for file in given.files_ending_in(*_SUFFIXES) if not file.name.endswith(".gt.txt")]
    starts = {file: lists.lines_in(lists.start_of(given, file))[:_LINES_TO_JUDGE_BY] for file in files}
    fitting = {file for file in files if _is_page(file, starts[file])}
    if not fitting:
        return []
    image_stems = {image.stem for image in given.files_ending_in(*IMAGE_SUFFIXES)}
    prefixed = set(files_with_prefix(given))
    has_prefixed_pages = bool(prefixed & fitting)
    if has_prefixed_pages:  # then a file like res_img_1.txt has a model's results
        return [file for file in files if file in prefixed or (file in fitting and file.stem in image_stems)]
    places = {(file.parent, file.suffix) for file in fitting}
    neighbors = {file for file in files if (file.parent, file.suffix) in places}
    empty = {file for file in neighbors if not starts[file]}
    damaged = {file for file in neighbors if file.stem in image_stems or any(map(starts_with_outline, starts[file]))}
    return sorted_paths(fitting | empty | damaged)


def entries(given: Input, files: list[Path]) -> Iterator[Entry]:
    lines = []
    for file in files:
        with suppress(DataError):  # it is reported when its page is read
            lines += [line for _, line in _numbered_lines(given, file) if not QUOTED_BOX.fullmatch(line)]
    outlines = find_outlines(given, lines)
    rests = []
    for line in lines:
        with suppress(BadSample):
            rests.append(outlines.split(line)[1])
    columns = find_text_columns(given, rests, outlines.coordinate_count or QUADRILATERAL)
    for file in files:
        yield Entry(str(file), partial(_parse, given, file, outlines, columns), given.subset_of(file))


def _is_page(file: Path, lines: list[str]) -> bool:
    has_header = bool(lines) and not starts_with_outline(lines[0])
    if has_header and file.suffix.lower() == ".csv":
        return False  # it is some other table of numbers
    fitting = [line for line in lines if starts_with_outline(line)]
    return bool(fitting) and len(fitting) >= len(lines) / 2


def _numbered_lines(given: Input, file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(given.text(file).split("\n"), start=1):
        # Joining files leaves a byte order mark at the start of a later line.
        line = line.removeprefix("\ufeff")
        if line.replace(",", "").strip():
            yield number, line


def _parse(given: Input, file: Path, outlines: Outlines, columns: TextColumns) -> Annotation:
    regions = []
    for number, line in _numbered_lines(given, file):
        if _IGNORED_DOT.fullmatch(line) and outlines.coordinate_count is None:
            continue
        try:
            regions.append(_region(line, outlines, columns))
        except BadSample as error:
            raise BadSample(error.reason, f"line {number}: {error.detail}", error.fix) from None
    # Some sets have the prefix in the name of the image too.
    name = file.stem.removeprefix(_PREFIX)
    other_names = () if name == file.stem else (file.stem,)
    return Annotation(name, regions, (file.parent,), other_names=other_names)


def _region(line: str, outlines: Outlines, columns: TextColumns) -> Region:
    if match := QUOTED_BOX.fullmatch(line):
        *sides, quoted_text = match.groups()
        points = corners_of_box(*map(float, sides))
        text, is_difficult = quoting.without_icdar_quotes(quoted_text), False
    else:
        points, rest = outlines.split(line)
        text, is_difficult = columns.read(rest)
    return Region(points, text or None, is_difficult or text == IGNORED_TEXT)
