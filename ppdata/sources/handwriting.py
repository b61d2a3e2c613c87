"""Handwritten words, listed in a CSV file or in the words.txt of the IAM database."""

import csv
import os
import re

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.sources.image_list import ImageList
from ppdata.sources.lines import MAX_HEADER_LINES
from ppdata.sources.storage.files import Location
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.tree import IMAGE_SUFFIXES

# IAM keeps the word a01-000u-00-01 in the file a01/a01-000u/a01-000u-00-01.png.
_IAM_NAME = re.compile(r"(?P<form>(?P<group>[a-z]\d\d)-\d{3}[a-z]?)-\d\d(?:-\d\d)?(?P<suffix>\.\w+)?")
# Between the name and the word are a status, a gray level, four numbers for a box, and a grammatical tag.
_IAM_LINE = re.compile(r"(?P<name>\S+) (?:ok|err|er) (?:-?\d+ ){5}\S+ (?P<word>.*)")
_MAX_COMMENT_LINES = 100
_USUAL_DELIMITERS = ",;\t|"
_DEFAULT_COLUMNS = ("path", "text")
_OTHER_NAMES_OF_THE_TEXT = ("text", "label", "transcription", "文本", "文字", "标签", "内容", "文本内容")


class HandwritingList(ImageList):
    """A CSV file with a header, or IAM's words.txt. The first line that is not a comment shows which it is.

    `columns` has the names of the CSV's path column and text column. If `delimiter` does not separate those in the
    header, then the usual delimiters are tried. A CSV with only two columns, the path and the text, needs neither
    these names nor a header.
    """

    copy_keeps_byte_order_mark = True  # without it, Excel does not read a CSV as UTF-8

    def __init__(
        self, path: Location, images: ImageStore, encoding: str, delimiter: str, columns: tuple[str, str]
    ) -> None:
        super().__init__(str(path), images.label_file_chunks(path, encoding), delimiter)
        self.encoding = encoding
        self._images = images
        self._delimiter = delimiter
        lines = self.first_lines(_MAX_COMMENT_LINES)
        comment_count = _count_leading_comments(lines)
        self._is_iam = bool(_IAM_LINE.fullmatch(lines[comment_count]))
        if self._is_iam:
            self.skip(comment_count)
            return
        columns = _columns_of_the_file(lines, columns)
        delimiter_without_header = _delimiter_without_header(lines) if columns == _DEFAULT_COLUMNS else None
        self._delimiter = delimiter_without_header or self._find_delimiter(lines, columns)
        if self._delimiter != delimiter:
            # The delimiter also decides which rows are empty.
            super().__init__(str(path), images.label_file_chunks(path, encoding), self._delimiter)
        self._path_column = 0
        self._text_column = 1
        self._column_count = 2
        self._has_spaces_after_delimiters = False
        if delimiter_without_header is None:
            self._read_header(columns)

    def read(self, index: int, context: Context) -> Record:
        name, label = self._name_and_label(index)
        path = self._path_of(name.strip())
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def listed_name(self, index: int) -> str:
        name, _ = self._name_and_label(index)
        return name.strip()

    def image_paths(self, index: int) -> list[str]:
        return [self._path_of(self.listed_name(index))]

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

    def _find_delimiter(self, lines: list[str], columns: tuple[str, str]) -> str:
        for delimiter in (self._delimiter, *_USUAL_DELIMITERS):
            filled_lines = [line for line in lines if line.replace(delimiter, "").strip()]
            if any(_is_header(line, delimiter, columns) for line in filled_lines[:MAX_HEADER_LINES]):
                return delimiter
        raise self._missing_header(columns)

    def _missing_header(self, columns: tuple[str, str]) -> DataError:
        return DataError(
            f"{self.locate(0)}: expected a header with the columns {' and '.join(columns)}, separated by "
            f"{self._delimiter!r}, but found {self.line(0)!r:.200}. Set path_column, text_column or `delimiter`. "
            "Without a config, these are --path-column, --text-column and --delimiter."
        )

    def _read_header(self, columns: tuple[str, str]) -> None:
        """Learn the columns from the header, and skip it. Lines before it are titles."""
        lines = self.first_lines(MAX_HEADER_LINES)
        header = next((line for line in lines if _is_header(line, self._delimiter, columns)), None)
        if header is None:
            raise self._missing_header(columns)
        names = _column_names(header, self._delimiter)
        self._path_column, self._text_column = (names.index(column.lower()) for column in columns)
        self._has_spaces_after_delimiters = f"{self._delimiter} " in header
        last_named_column = max(number for number, name in enumerate(names) if name)
        self._column_count = last_named_column + 1
        title_count = lines.index(header)
        for index in range(title_count):
            self.notices.append(f"{self.locate(index)}: skipped the title {lines[index]!r:.200}")
        self.skip(title_count + 1)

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


def _delimiter_without_header(lines: list[str]) -> str | None:
    """The delimiter, if the first line is already a sample, and most lines have only an image's path and a text."""
    for delimiter in _USUAL_DELIMITERS:
        are_samples = [_is_path_and_text(line, delimiter) for line in lines]
        if are_samples[0] and are_samples.count(True) > len(lines) / 2:
            return delimiter
    return None


def _is_path_and_text(line: str, delimiter: str) -> bool:
    try:
        cells = next(csv.reader([line], delimiter=delimiter))
    except csv.Error:
        return False
    if len(cells) != 2 or cells[1].startswith(" "):  # that space may belong to the delimiter or to the text
        return False
    return cells[0].lower().endswith(IMAGE_SUFFIXES)


def _columns_of_the_file(lines: list[str], columns: tuple[str, str]) -> tuple[str, str]:
    """If the user named no columns, a header of two columns may have its own names, such as `filename,label`."""
    delimiter = _delimiter_without_header(lines[1:]) if len(lines) > 1 else None
    if columns != _DEFAULT_COLUMNS or delimiter is None:
        return columns
    names = _column_names(lines[0], delimiter)
    is_header = len(names) == 2 and not names[0].endswith(IMAGE_SUFFIXES)
    if is_header and names[1] in _OTHER_NAMES_OF_THE_TEXT:
        return names[0], names[1]
    return columns


def _column_names(line: str, delimiter: str) -> list[str]:
    return [cell.strip(' "\xa0').lower() for cell in line.split(delimiter)]


def _is_header(line: str, delimiter: str, columns: tuple[str, str]) -> bool:
    names = _column_names(line, delimiter)
    return all(column.lower() in names for column in columns)


def _count_leading_comments(lines: list[str]) -> int:
    for index, line in enumerate(lines):
        if not line.startswith("#"):
            return index
    return 0  # if every line starts with #, they are not comments
