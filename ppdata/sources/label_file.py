"""PaddleOCR's label files."""

import codecs
import csv
import os
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.lines import Lines
from ppdata.sources.storage.images import ImageStore, is_list_of_names
from ppdata.sources.storage.text_store import TextInPlace

_NAMES_AN_IMAGE = re.compile(r"\.(?:jpe?g|jfif|png|bmp|gif|tiff?|webp|jp2|avif|p[bgnp]m)\b|^https?://", re.IGNORECASE)
# A spreadsheet saves the label 5" nail as "5"" nail".
_QUOTED_BY_A_SPREADSHEET = re.compile(r'"[^"]*(?:""[^"]*)+"')
_MAX_BYTES_TO_COPY = 512 << 20  # a larger file is read in place
_LINES_TO_INSPECT = 100  # for the delimiter


class LabelFile(Lines):
    """Each line has an image's path, the delimiter and a label. The image's width and height may follow.

    With `needs_sizes`, every line must have that width and height.
    """

    is_label_file = True

    def __init__(self, path: Path, images: ImageStore, delimiter: str, encoding: str, needs_sizes: bool) -> None:
        in_place = TextInPlace(path) if _should_be_read_in_place(path, encoding) else None
        super().__init__(str(path), utf8_chunks(path, encoding), delimiter, in_place)
        if in_place and not in_place.offsets_fit_the_file:
            super().__init__(str(path), utf8_chunks(path, encoding), delimiter)  # so we need a copy after all
        self._images = images
        self._delimiter = delimiter
        self._needs_sizes = needs_sizes
        self.skip_header(self._is_sample)
        self._check_delimiter()

    def read(self, index: int, context: Context) -> Record:
        columns = self._columns(index)
        name = self._images.choose(columns[0].strip(), context)
        path = self._images.path_of(name)
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": columns[1], "image": image}

    def listed_name(self, index: int) -> str:
        return self._columns(index)[0].strip()

    def has_alternatives(self, index: int) -> bool:
        """Whether the line lists several images, of which each read takes a random one."""
        return is_list_of_names(self.listed_name(index))

    def label(self, index: int) -> str:
        return self._columns(index)[1]

    def aspect_ratios(self) -> np.ndarray:
        ratios = np.ones(len(self))
        for index in range(len(self)):
            try:
                _, _, width, height = self._columns(index)
            except BadSample:
                continue  # it is reported when its batch reads it
            ratios[index] = float(width) / float(height)
        return ratios

    def _columns(self, index: int) -> list[str]:
        line = self.line(index)
        columns = line.split(self._delimiter)
        if line.startswith('"') and len(self._delimiter) == 1:  # if the path has CSV's quotes, so has the label
            with suppress(csv.Error):
                columns = next(csv.reader([line], delimiter=self._delimiter))
        elif line.endswith('"') and _QUOTED_BY_A_SPREADSHEET.fullmatch(columns[-1]):
            fix = "Save the file without that quoting; or read it as a CSV, with HandwritingDataSet and `delimiter`."
            raise BadSample("label quoted by a spreadsheet", f"{columns[-1]!r:.200}", fix)
        if len(columns) == 2 and not self._needs_sizes:
            return columns
        return self._checked_columns(columns, line)

    def _checked_columns(self, columns: list[str], line: str) -> list[str]:
        while len(columns) > 2 and not columns[-1]:  # spreadsheets add empty cells to a row
            columns.pop()
        has_sizes = len(columns) == 4 and _is_size(columns[2]) and _is_size(columns[3])
        if self._needs_sizes:
            if has_sizes:
                return columns
            raise BadSample("malformed line", f"{line!r:.200}", "With ds_width, a line is path, label, width, height.")
        # Sizes count only after tabs. After spaces or commas, two numbers could be the end of the label.
        if len(columns) == 2 or (has_sizes and self._delimiter == "\t"):
            return columns
        if len(columns) == 1:
            fix = f"Put {self._delimiter!r} between the path and the label, or set `delimiter`."
            raise BadSample("malformed line", f"no delimiter in {line!r:.200}", fix)
        fix = f"Take {self._delimiter!r} out of the label, or use a `delimiter` that no label holds."
        raise BadSample("extra column", f"{len(columns)} columns in {line!r:.200}", fix)

    def _is_sample(self, line: str) -> bool:
        name = line.split(self._delimiter)[0]
        return bool(_NAMES_AN_IMAGE.search(name)) or os.path.isfile(self._images.path_of(name))

    def _check_delimiter(self) -> None:
        if not any(self._delimiter in line for line in self.first_lines(_LINES_TO_INSPECT)):
            raise DataError(
                f"{self.locate(0)}: there is no {self._delimiter!r} in {self.line(0)!r:.200}, nor in the next lines. "
                "Set `delimiter` to what stands between the path and the label."
            )


def _should_be_read_in_place(path: Path, encoding: str) -> bool:
    is_huge = os.path.isfile(path) and path.stat().st_size > _MAX_BYTES_TO_COPY
    return is_huge and hasattr(os, "pread") and codecs.lookup(encoding).name.startswith("utf-8")


def _is_size(column: str) -> bool:
    try:
        return 0 < float(column) < float("inf")
    except ValueError:
        return False
