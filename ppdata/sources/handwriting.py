"""Handwritten words, listed in a CSV file or in the words.txt of the IAM database."""

import csv
import os
import re
from pathlib import Path

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.lines import MAX_HEADER_LINES, Lines
from ppdata.sources.storage.images import ImageStore

# IAM keeps the word a01-000u-00-01 in the file a01/a01-000u/a01-000u-00-01.png.
_IAM_NAME = re.compile(r"(?P<form>(?P<group>[a-z]\d\d)-\d{3}[a-z]?)-\d\d(?:-\d\d)?(?P<suffix>\.\w+)?")
# Between the name and the word are a status, a gray level, four numbers for a box, and a grammatical tag.
_IAM_LINE = re.compile(r"(?P<name>\S+) (?:ok|err|er) (?:-?\d+ ){5}\S+ (?P<word>.*)")
_MAX_COMMENT_LINES = 100


class HandwritingList(Lines):
    """A CSV file with a header, or IAM's words.txt. The first line that is not a comment shows which it is.

    `columns` has the names of the CSV's path column and text column.
    """

    is_label_file = True

    def __init__(self, path: Path, images: ImageStore, encoding: str, delimiter: str, columns: tuple[str, str]) -> None:
        super().__init__(str(path), utf8_chunks(path, encoding), delimiter)
        self._images = images
        self._delimiter = delimiter
        lines = self.first_lines(_MAX_COMMENT_LINES)
        comment_count = _count_leading_comments(lines)
        self._is_iam = bool(_IAM_LINE.fullmatch(lines[comment_count]))
        if self._is_iam:
            self.skip(comment_count)
        else:
            header_index = self._read_header(lines, columns)
            self.skip(header_index + 1)

    def read(self, index: int, context: Context) -> Record:
        name, label = self._name_and_label(index)
        path = self._path_of(name.strip())
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def listed_name(self, index: int) -> str:
        name, _ = self._name_and_label(index)
        return name.strip()

    def label(self, index: int) -> str:
        _, label = self._name_and_label(index)
        return label

    def _name_and_label(self, index: int) -> tuple[str, str]:
        line = self.line(index)
        if self._is_iam:
            match = _IAM_LINE.fullmatch(line)
            if not match:
                raise BadSample("malformed line", f"{line!r:.200}", "IAM has 8 fields, and then the word.")
            return match["name"], match["word"]
        cells = self._cells(line)
        surplus_cells = cells[self._column_count :]  # empty ones are fine, since spreadsheets add them
        if len(cells) < self._column_count or any(surplus_cells):
            fix = f"Give each row {self._column_count} cells, and put quotes around one that holds {self._delimiter!r}."
            raise BadSample("malformed line", f"{len(cells)} cells in {line!r:.200}", fix)
        return cells[self._path_column], cells[self._text_column]

    def _cells(self, line: str) -> list[str]:
        if '"' not in line and not self._has_spaces_after_delimiters:
            return line.split(self._delimiter)
        # Each line is parsed alone, so that a stray quote cannot swallow the samples after it.
        rows = csv.reader(
            [line], delimiter=self._delimiter, skipinitialspace=self._has_spaces_after_delimiters, strict=True
        )
        try:
            return next(rows)
        except csv.Error as error:
            fix = 'Write a quote inside a cell as "" and put quotes around the cell. A cell cannot span lines.'
            raise BadSample("malformed line", f"{error} in {line!r:.200}", fix) from None

    def _read_header(self, lines: list[str], columns: tuple[str, str]) -> int:
        """Learn the columns from the header, and return its index. Lines before it are titles."""
        path_name, text_name = (column.lower() for column in columns)
        for index, line in enumerate(lines[:MAX_HEADER_LINES]):
            names = [cell.strip(' "').lower() for cell in line.split(self._delimiter)]
            if path_name not in names or text_name not in names:
                continue
            self._path_column = names.index(path_name)
            self._text_column = names.index(text_name)
            self._has_spaces_after_delimiters = f"{self._delimiter} " in line
            last_named_column = max(number for number, name in enumerate(names) if name)
            self._column_count = last_named_column + 1
            for title_index in range(index):
                self.notices.append(f"{self.locate(title_index)}: skipped the title {lines[title_index]!r:.200}")
            return index
        raise DataError(
            f"{self.locate(0)}: expected a header with the columns {' and '.join(columns)}, separated by "
            f"{self._delimiter!r}, but found {lines[0]!r:.200}. Set path_column, text_column or `delimiter`."
        )

    def _path_of(self, name: str) -> str:
        match = _IAM_NAME.fullmatch(name)
        if not match:
            return self._images.path_of(name)
        if not match["suffix"]:
            name += ".png"
        nested_name = f"{match['group']}/{match['form']}/{name}"
        for candidate in (nested_name, name, f"words/{nested_name}"):
            path = self._images.path_of(candidate)
            if os.path.exists(path):
                return path
        return self._images.path_of(nested_name)  # reading it will report it as missing


def _count_leading_comments(lines: list[str]) -> int:
    for index, line in enumerate(lines):
        if not line.startswith("#"):
            return index
    return 0  # if every line starts with #, they are not comments
