"""The labels.csv of EasyOCR's trainer. Its header is `filename,words`.

The trainer splits a line only at its first comma, so a text needs no quotes. But many such files were saved by a
spreadsheet, which adds quotes that the images do not show.
"""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ppdata.sources.exports import lists, quoting
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry

_HEADER = re.compile(r'\s*"?filename"? *(?P<delimiter>[,;\t]) *"?words"? *(?P<line_end>[,;\t]*)\s*', re.IGNORECASE)


class _Layout(NamedTuple):
    delimiter: str
    line_end: str  # the delimiters of empty columns after the text
    is_from_spreadsheet: bool = False

    def cells(self, line: str) -> tuple[str, str | None]:
        name, delimiter, text = line.strip(" ").removesuffix(self.line_end).partition(self.delimiter)
        return name.strip(), text.strip() if delimiter else None


def _is_list(start: str) -> bool:
    lines = lists.lines_in(start)
    index = lists.header_index(lines, _HEADER.fullmatch)
    return index is not None and "\t" not in lines[index]  # with tabs, it is a plain label file that has a header


def _files(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".csv"], _is_list)


def _recognizes(given: Input) -> bool:
    return bool(_files(given))


def _entries(given: Input) -> Iterable[Entry]:
    file = lists.the_only_file(given, _files(given), "EasyOCR's labels.csv")
    lines = [(location, line) for location, line in lists.located_lines(given, file) if line.strip(",; \t")]
    index = lists.header_index([line for _, line in lines], _HEADER.fullmatch)
    header = None if index is None else _HEADER.fullmatch(lines[index][1])
    if index is None or header is None:
        raise ValueError("its header is not `filename,words`. For other columns, use --from csv")
    rows = lines[index + 1 :]
    layout = _Layout(header["delimiter"], header["line_end"])
    texts = (layout.cells(line)[1] or "" for _, line in rows)
    layout = layout._replace(is_from_spreadsheet=quoting.are_spreadsheet_cells(texts, layout.delimiter))
    return lists.line_entries(rows, partial(_parse, layout, (file.parent,)))


def _parse(layout: _Layout, folders: tuple[Path, ...], line: str) -> Annotation:
    name, text = layout.cells(line)
    if text is None:
        raise lists.malformed_line(line, f"1.jpg{layout.delimiter}Marlow")
    if layout.is_from_spreadsheet:
        text = quoting.without_spreadsheet_quotes(text)
    return lists.word_annotation(quoting.without_spreadsheet_quotes(name), text, folders)


FORMAT = Format("easyocr", "EasyOCR", _recognizes, _entries)
