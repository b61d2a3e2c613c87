"""PaddleOCR's label files."""

import codecs
import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.limits import MAX_LINE_BYTES
from ppdata.base.samples import Record
from ppdata.sources.image_list import ImageList
from ppdata.sources.label_delimiters import (
    IMAGE_SUFFIXES,
    advice_on_delimiter,
    doubt_about_spaces,
    most_end_with_a_name,
    most_have_a_space,
    split_after_the_name,
)
from ppdata.sources.label_quotes import (
    LIST_SEPARATORS,
    QUOTES_ARE_TEXT,
    LabelQuotes,
    is_quoted,
    may_be_from_a_spreadsheet,
    separators_always_quoted,
    without_quotes,
)
from ppdata.sources.storage.files import Location
from ppdata.sources.storage.images import ImageStore, is_list_of_names
from ppdata.sources.storage.text_store import TextInPlace

NAMES_AN_IMAGE = re.compile(rf"\.(?:{IMAGE_SUFFIXES})\b|^https?://", re.IGNORECASE)
_BREAKS_A_LINE = re.compile("[\t\r\n\0\ud800-\udfff]")  # UTF-8 cannot hold the last ones
_MISREAD_START_OF_A_PATH = re.compile(r'["\s\ufeff]|~/')
_MAX_BYTES_TO_COPY = 512 << 20  # a larger file is read in place
_LINES_TO_INSPECT = 100  # for the delimiter
_MIN_LINES_FOR_A_HABIT = 5  # fewer lines may all have quotes by chance
_MAX_LINES_OF_A_CELL = 10
_MAX_SPREADSHEET_ROWS = 1 << 20


def label_line(path: str, label: str) -> str:
    """The line of a label file, without its line break. Both ppdata and PaddleOCR read this very label from it.

    Raises `BadSample` if no line can hold the path or the label.
    """
    fix = "A label file cannot hold it. Use --to lmdb."
    if _BREAKS_A_LINE.search(label):
        raise BadSample("tab or line break in a label", f"{label!r:.200}", fix)
    if not path or path[-1].isspace() or _BREAKS_A_LINE.search(path):
        raise BadSample("a label file cannot hold the path", f"{path!r:.200}", "Rename the image, or use --to lmdb.")
    if _MISREAD_START_OF_A_PATH.match(path) or is_list_of_names(path):
        path = f"./{path}"
    line = f"{path}\t{label}"
    if may_be_from_a_spreadsheet(label):
        line += f"\t{QUOTES_ARE_TEXT}"
    if len(line.encode()) >= MAX_LINE_BYTES:
        raise BadSample("label too long for a line", f"it has {len(label):,} characters", fix)
    return line


class LabelFile(ImageList):
    """Each line has an image's path, the delimiter and a label. The image's width and height may follow.

    With `needs_sizes`, every line must have that width and height. A space may take the place of a tab.
    """

    def __init__(
        self,
        path: Location,
        images: ImageStore,
        delimiter: str,
        encoding: str,
        needs_sizes: bool,
        quotes: LabelQuotes = "auto",
    ) -> None:
        in_place = TextInPlace(path) if isinstance(path, Path) and _should_be_read_in_place(path, encoding) else None
        super().__init__(str(path), images.label_file_chunks(path, encoding), delimiter, in_place)
        if in_place and not in_place.offsets_fit_the_file:
            super().__init__(
                str(path), images.label_file_chunks(path, encoding), delimiter
            )  # so we need a copy after all
        self.encoding = encoding
        self._images = images
        self._delimiter = delimiter
        self._needs_sizes = needs_sizes
        self._quotes = quotes
        self._quoted_separators: set[str] | None = None  # found when the first label needs them
        self.skip_header(self._is_sample)
        self._has_spaces_as_delimiter = delimiter == " "
        self._check_delimiter()
        self._notice_quotes_around_every_label()

    def read(self, index: int, context: Context) -> Record:
        columns = self._columns(index)
        name = self._images.choose(columns[0].strip(), context)
        path = self._images.path_of(name)
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": columns[1], "image": image}

    def listed_name(self, index: int) -> str:
        line = self.line(index)
        columns = self._unchecked_columns(line)
        if len(columns) == 1:
            raise self._missing_delimiter(line)
        return columns[0].strip()

    def image_paths(self, index: int) -> list[str]:
        name = self.listed_name(index)
        names = [name]
        if is_list_of_names(name):
            with suppress(ValueError, RecursionError):  # reading the line reports it
                names = json.loads(name)
        return [self._images.path_of(str(name)) for name in names]

    def has_alternatives(self, index: int) -> bool:
        """Whether the line lists several images, of which each read takes a random one."""
        return is_list_of_names(self.listed_name(index))

    def label(self, index: int) -> str:
        return self._columns(index)[1]

    def aspect_ratios(self) -> np.ndarray:
        ratios = np.ones(len(self))
        for index in range(len(self)):
            try:
                _, _, width, height = self._split(self.line(index))
            except BadSample:
                continue  # it is reported when its batch reads it
            ratios[index] = float(width) / float(height)
        return ratios

    def with_header(self, indices: Iterable[int]) -> Iterator[str]:
        """The new file may lack the lines which show that some quotes are text. Then it gets a column that says so."""
        indices = list(indices)
        separators = self._separators_always_quoted(indices)
        yield from self.header
        for index in indices:
            line = self.line(index)
            if line.endswith('"') and self._needs_mark(line, separators):
                line = "\t".join([*self._split(line), QUOTES_ARE_TEXT])
            yield line

    def _needs_mark(self, line: str, separators_of_new_file: set[str]) -> bool:
        label = self._label_as_written(line)
        if label is None or self._delimiter != "\t" or self._quotes != "auto":
            return False
        return may_be_from_a_spreadsheet(label, separators_of_new_file) and not self._is_from_a_spreadsheet(label)

    def _columns(self, index: int) -> list[str]:
        line = self.line(index)
        columns = self._split(line)
        label = columns[1]
        if not label.startswith('"') or self._quotes == "text" or self._label_as_written(line) is None:
            return columns
        if self._goes_on_in_next_lines(index):
            fix = "Take the line break out of that cell of the spreadsheet."
            raise BadSample("label quoted by a spreadsheet", f"{label!r:.200} goes on in the next line", fix)
        if self._quotes == "spreadsheet":
            columns[1] = without_quotes(label) if is_quoted(label) else label
        elif self._is_from_a_spreadsheet(label):
            fix = (
                "If a spreadsheet added the quotes, set the dataset's `label_quotes: spreadsheet` to remove them. "
                "If they are a part of the text, set `label_quotes: text`. Without a config, use --label-quotes."
            )
            raise BadSample("label quoted by a spreadsheet", f"{label!r:.200}", fix)
        return columns

    def _split(self, line: str) -> list[str]:
        """The path and the label, and perhaps more columns. Quotes that may be text are still there."""
        columns = self._unchecked_columns(line)
        if len(columns) == 2 and not self._needs_sizes:
            return columns
        return self._checked_columns(columns, line)

    def _unchecked_columns(self, line: str) -> list[str]:
        columns = line.split(self._delimiter)
        if self._is_csv(line):
            with suppress(csv.Error):
                columns = next(csv.reader([line], delimiter=self._delimiter))
        elif self._delimiter == " " or (len(columns) == 1 and self._delimiter == "\t"):
            columns = self._split_at_spaces(line)
        return columns

    def _is_csv(self, line: str) -> bool:
        """If the path has CSV's quotes, so has the label. Quotes around a delimiter cannot be text either."""
        if line.startswith('"'):
            return len(self._delimiter) == 1
        if self._delimiter not in (",", ";"):
            return False
        _, _, label = line.partition(self._delimiter)
        return self._delimiter in label and is_quoted(label)

    def _split_at_spaces(self, line: str) -> list[str]:
        if path_and_rest := split_after_the_name(line):
            path, rest = path_and_rest
        elif self._delimiter == " " and " " in line:
            path, _, rest = line.partition(" ")
        else:
            return [line]
        rest = rest.strip(" ")
        if self._needs_sizes:
            return [path, *rest.rsplit(" ", 2)]
        return [path, rest]

    def _checked_columns(self, columns: list[str], line: str) -> list[str]:
        while len(columns) > 2 and not columns[-1].strip():  # spreadsheets add empty cells to a row
            columns.pop()
        has_sizes = len(columns) == 4 and _is_size(columns[2]) and _is_size(columns[3])
        if self._needs_sizes:
            if has_sizes:
                return columns
            raise BadSample("malformed line", f"{line!r:.200}", "With ds_width, a line is path, label, width, height.")
        # Sizes count only after tabs. After spaces or commas, two numbers could be the end of the label.
        if len(columns) == 2 or (has_sizes and self._delimiter == "\t") or columns[2:] == [QUOTES_ARE_TEXT]:
            return columns
        if len(columns) == 1:
            raise self._missing_delimiter(line)
        fix = f"Take {self._delimiter!r} out of the label, or use a `delimiter` that no label holds."
        raise BadSample("extra column", f"{len(columns)} columns in {line!r:.200}", fix)

    def _missing_delimiter(self, line: str) -> BadSample:
        fix = f"Put {self._delimiter!r} between the path and the label, or set `delimiter`."
        return BadSample("malformed line", f"no delimiter in {line!r:.200}", fix)

    def _label_as_written(self, line: str) -> str | None:
        """None if the line is malformed, or if the line itself shows what its quotes mean."""
        try:
            columns = self._split(line)
        except BadSample:
            return None
        if self._is_csv(line) or columns[2:] == [QUOTES_ARE_TEXT]:
            return None
        return columns[1]

    def _goes_on_in_next_lines(self, index: int) -> bool:
        """A spreadsheet saves a cell with a line break on several lines, and closes its quote on the last of them."""
        if self.line(index).count('"') % 2 == 0:
            return False
        next_lines = map(self.line, range(index + 1, min(index + _MAX_LINES_OF_A_CELL, len(self))))
        rest_of_cell = takewhile(lambda line: not self._is_sample(line), next_lines)
        return any(line.rstrip().endswith('"') for line in rest_of_cell)

    def _is_from_a_spreadsheet(self, label: str) -> bool:
        if not may_be_from_a_spreadsheet(label, self._separators()):
            return False
        if self._quoted_separators is None:
            self._quoted_separators = self._separators_always_quoted(range(len(self)))
        return may_be_from_a_spreadsheet(label, self._quoted_separators)

    def _separators(self) -> str:
        return LIST_SEPARATORS + " " if self._has_spaces_as_delimiter else LIST_SEPARATORS

    def _separators_always_quoted(self, indices: list[int] | range) -> set[str]:
        if len(indices) > _MAX_SPREADSHEET_ROWS:
            return set()
        labels = (
            self._label_as_written(self.line(index)) for index in indices if not self._goes_on_in_next_lines(index)
        )
        return separators_always_quoted(filter(None, labels), self._separators())

    def _is_sample(self, line: str) -> bool:
        name = line.split(self._delimiter)[0]
        return bool(NAMES_AN_IMAGE.search(name)) or os.path.isfile(self._images.path_of(name))

    def _check_delimiter(self) -> None:
        lines = self.first_lines(_LINES_TO_INSPECT)
        if any(self._delimiter in line for line in lines):
            if most_end_with_a_name(lines) and not any(map(self._is_sample, lines)):
                raise DataError(f"{self.locate(0)}: the images' names are in the last column. Put the path first.")
            return
        problem = f"{self.locate(0)}: there is no {self._delimiter!r} in {lines[0]!r:.200}, nor in the next lines."
        if self._delimiter != "\t" or not most_have_a_space(lines):
            raise DataError(f"{problem} {advice_on_delimiter(lines[0])}")
        if not self._needs_sizes and (doubt := doubt_about_spaces(lines)):
            fix = 'If all that follows the space is the label, set `delimiter` to " ".'
            raise DataError(f"{problem} A space follows the image's name, but {doubt}. {fix}")
        self._has_spaces_as_delimiter = True
        self.notices.append(f"{self.name}: the labels follow a space. PaddleOCR's own loader needs a tab there.")

    def _notice_quotes_around_every_label(self) -> None:
        if self._quotes != "auto" or len(self) < _MIN_LINES_FOR_A_HABIT:
            return
        labels = map(self._label_as_written, self.first_lines(_LINES_TO_INSPECT))
        if all(label and is_quoted(label) for label in labels):
            self.notices.append(
                f"{self.name}: all of the first labels have quotes around them. If the images do not show these, "
                "set the dataset's `label_quotes: spreadsheet`. If they do, set `label_quotes: text`."
            )


def _should_be_read_in_place(path: Path, encoding: str) -> bool:
    is_huge = os.path.isfile(path) and path.stat().st_size > _MAX_BYTES_TO_COPY
    return is_huge and hasattr(os, "pread") and codecs.lookup(encoding).name.startswith("utf-8")


def _is_size(column: str) -> bool:
    try:
        return 0 < float(column) < float("inf")
    except ValueError:
        return False
