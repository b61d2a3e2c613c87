"""An image folder of Hugging Face's `datasets`. Its metadata.jsonl or metadata.csv has the column `file_name`."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from io import StringIO
from pathlib import Path

from ppdata.base.errors import BadSample, DataError
from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry

_PATH_COLUMN = re.compile(r"(?:\w+_)?file_name")
# Others, such as `label` and `caption`, often hold a class or a description. The user must name those.
_TEXT_COLUMNS = ("text", "transcription")
_DELIMITERS = ",;\t"


def _is_jsonl(start: str) -> bool:
    first = lists.first_json_object(start)
    is_mmocr = "annotations" in first
    return not is_mmocr and any(map(_PATH_COLUMN.fullmatch, first))


def _is_header(line: str) -> bool:
    return any(_PATH_COLUMN.fullmatch(_column_name(cell)) for cell in re.split(f"[{_DELIMITERS}]", line))


def _column_name(cell: str) -> str:
    return cell.strip(' "').lower()


def _is_csv(start: str) -> bool:
    return lists.header_index(lists.lines_in(start), _is_header) is not None


def _files(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".jsonl"], _is_jsonl) + lists.files_that_fit(given, [".csv"], _is_csv)


def _recognizes(given: Input) -> bool:
    return bool(_files(given))


def _entries(given: Input) -> Iterable[Entry]:
    file = lists.the_only_file(given, _files(given), "a metadata.jsonl or metadata.csv with the column file_name")
    if file.suffix.lower() == ".parquet":
        raise DataError(f"ppdata does not read Parquet. Save {file} as metadata.jsonl.")
    start = lists.start_of(given, file)
    first = lists.first_json_object(start)
    if not first:
        return _entries_of_csv(given, file, lists.lines_in(start))
    parse = partial(_parse_json, *_choose_columns(file, first, given.text_column), (file.parent,))
    return lists.line_entries(lists.located_lines(given, file), parse)


def _choose_columns(file: Path, names: Collection[str], named_text_column: str | None) -> tuple[str, str]:
    """Return the column of the image's path, and the column of its text."""
    listed = ", ".join(map(repr, names))
    path_columns = [name for name in names if _PATH_COLUMN.fullmatch(name)]
    if len(path_columns) != 1:
        raise DataError(f"{file} must have exactly one column like `file_name`, but its columns are {listed}.")
    wanted = _TEXT_COLUMNS if named_text_column is None else (named_text_column,)
    text_columns = [name for name in names if name in wanted]
    if len(text_columns) != 1:
        raise DataError(f"{file} has the columns {listed}. Name the one that has the text with --text-column.")
    return path_columns[0], text_columns[0]


def _parse_json(path_column: str, text_column: str, folders: tuple[Path, ...], line: str) -> Annotation:
    row = json.loads(line)
    return lists.word_annotation(row[path_column], row[text_column], folders)


def _entries_of_csv(given: Input, file: Path, first_lines: list[str]) -> Iterator[Entry]:
    header_index = lists.header_index(first_lines, _is_header)
    if header_index is None:
        raise ValueError("it has no column `file_name`")
    rows = _csv_rows(given, file, first_lines[header_index])
    header = next(cells for _, cells in rows if any(map(_is_header, cells)))
    names = [_column_name(cell) for cell in header]
    named_text_column = None if given.text_column is None else _column_name(given.text_column)
    path_column, text_column = _choose_columns(file, names, named_text_column)
    while not names[-1]:  # spreadsheets add empty columns
        names.pop()
    parse = partial(_parse_cells, len(names), names.index(path_column), names.index(text_column), (file.parent,))
    for location, cells in rows:
        yield Entry(location, partial(parse, cells))


def _csv_rows(given: Input, file: Path, header: str) -> Iterator[tuple[str, list[str]]]:
    """A cell may have several lines, so this cannot go line by line."""
    delimiter = max(_DELIMITERS, key=header.count)
    has_spaces = f"{delimiter} " in header
    reader = csv.reader(StringIO(given.text(file)), delimiter=delimiter, skipinitialspace=has_spaces, strict=True)
    line_number = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield f"{file}:{line_number}", cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        fix = 'Write a quote inside a cell as "" and put quotes around the cell.'
        raise DataError(f"{file}:{line_number}: {error}. {fix}") from None


def _parse_cells(
    count: int, path_index: int, text_index: int, folders: tuple[Path, ...], cells: list[str]
) -> Annotation:
    if len(cells) < count or any(cells[count:]):
        fix = f"Give each row {count} cells, and put quotes around a cell that holds the delimiter."
        raise BadSample("malformed line", f"it has the cells {cells!r:.200}", fix)
    return lists.word_annotation(cells[path_index].strip(), cells[text_index], folders)


FORMAT = Format("huggingface", "Hugging Face", _recognizes, _entries)
