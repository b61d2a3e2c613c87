"""Handwritten words: a CSV with a header, or IAM's own words.txt."""

import csv
import os
import re
from pathlib import Path

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Sample
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.lines import MAX_HEADER_LINES, Lines
from ppdata.sources.storage.images import ImageStore

_IAM_NAME = re.compile(r"(([a-z]\d\d)-\d{3}[a-z]?)-\d\d(?:-\d\d)?(\.\w+)?")
_IAM_LINE = re.compile(r"(\S+) (?:ok|err|er) (?:-?\d+ ){5}\S+ (.*)")
_MAX_COMMENT_LINES = 100


class HandwritingList(Lines):
    is_label_file = True

    def __init__(self, path: Path, images: ImageStore, encoding: str, delimiter: str, columns: tuple[str, str]) -> None:
        super().__init__(str(path), utf8_chunks(path, encoding), delimiter)
        self._images = images
        self._delimiter = delimiter
        lines = self.first_lines(_MAX_COMMENT_LINES)
        first = next((index for index, line in enumerate(lines) if not line.startswith("#")), 0)
        self._is_iam = bool(_IAM_LINE.fullmatch(lines[first]))
        self.skip(first if self._is_iam else self._read_header(lines, columns) + 1)

    def read(self, index: int, context: Context) -> Sample:
        name, label = self._record(index)
        path = self._path_of(name.strip())
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def listed_name(self, index: int) -> str:
        return self._record(index)[0].strip()

    def label(self, index: int) -> str:
        return self._record(index)[1]

    def _record(self, index: int) -> tuple[str, str]:
        line = self.line(index)
        if self._is_iam:
            if not (match := _IAM_LINE.fullmatch(line)):
                raise BadSample("malformed line", f"{line!r:.200}", "IAM has 8 fields, and then the word.")
            return match[1], match[2]
        cells = self._cells(line)
        if len(cells) < self._width or any(cells[self._width :]):
            fix = f"Give each row {self._width} cells, and put quotes around one that holds {self._delimiter!r}."
            raise BadSample("malformed line", f"{len(cells)} cells in {line!r:.200}", fix)
        return cells[self._path_at], cells[self._text_at]

    def _cells(self, line: str) -> list[str]:
        if '"' not in line and not self._has_spaces:
            return line.split(self._delimiter)
        try:
            # Line by line, so that a stray quote cannot swallow the samples after it.
            return next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=self._has_spaces, strict=True))
        except csv.Error as error:
            fix = 'Write a quote inside a cell as "" and put quotes around the cell. A cell cannot span lines.'
            raise BadSample("malformed line", f"{error} in {line!r:.200}", fix) from None

    def _read_header(self, lines: list[str], columns: tuple[str, str]) -> int:
        wanted = [column.lower() for column in columns]
        for index, line in enumerate(lines[:MAX_HEADER_LINES]):
            names = [cell.strip(' "').lower() for cell in line.split(self._delimiter)]
            if set(wanted) <= set(names):
                self._path_at, self._text_at = map(names.index, wanted)
                self._has_spaces = f"{self._delimiter} " in line
                self._width = max(at for at, name in enumerate(names) if name) + 1
                for title in range(index):
                    self.notices.append(f"{self.locate(title)}: skipped the title {lines[title]!r:.200}")
                return index
        raise DataError(
            f"{self.locate(0)}: expected a header with the columns {' and '.join(columns)}, separated by "
            f"{self._delimiter!r}, but found {lines[0]!r:.200}. Set path_column, text_column or `delimiter`."
        )

    def _path_of(self, name: str) -> str:
        if not (match := _IAM_NAME.fullmatch(name)):
            return self._images.path_of(name)
        name += "" if match[3] else ".png"
        nested = f"{match[2]}/{match[1]}/{name}"
        paths = [self._images.path_of(candidate) for candidate in (nested, name, f"words/{nested}")]
        return next(filter(os.path.exists, paths), paths[0])
