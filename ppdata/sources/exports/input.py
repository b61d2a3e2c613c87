"""The file or folder that a user named, and the interface of a format that may read it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ppdata.base.json_files import check_file_size, read_json
from ppdata.base.limits import MAX_JSON_BYTES
from ppdata.base.paths import sorted_paths
from ppdata.base.text_files import DEFAULT_ENCODING, read_text, utf8_chunks
from ppdata.sources.exports.records import Entry
from ppdata.sources.storage.path_repair import part_named_in
from ppdata.sources.storage.tree import files_under


@dataclass
class Input:
    """Every format looks at the same input, so this reads each thing only once."""

    path: Path
    encoding: str = DEFAULT_ENCODING
    text_column: str | None = None  # the column or attribute that has the text, if the user named it
    _last_json: tuple[Path, Any] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def files(self) -> list[Path]:
        """The input itself if it is a file. Otherwise all files under it, without hidden ones, in sorted order."""
        if not self.path.is_dir():
            return [self.path]
        return sorted_paths(files_under(self.path, [""]))

    def files_ending_in(self, *endings: str) -> list[Path]:
        """Give the endings in lower case, such as `.gt.txt`."""
        return [file for file in self.files if file.name.lower().endswith(endings)]

    def subset_of(self, file: Path) -> str:
        """This is `train`, `val` or `test` if a folder between the input and the file has such a name."""
        folders = file.parts[len(self.folder.parts) : -1]
        return part_named_in("/".join(folders))

    def text(self, file: Path) -> str:
        check_file_size(file, MAX_JSON_BYTES, "Divide it into several files.")
        return read_text(file, self.encoding)

    def first_lines(self, file: Path) -> list[str]:
        """The lines at the start of a file that are not blank. This is cheap also for a huge file."""
        start = next(utf8_chunks(file, self.encoding), b"").decode()
        return [line for line in start.split("\n")[:100] if line.strip()]

    def json(self, file: Path) -> Any:
        """The result is shared with other callers, so do not change it."""
        last = self._last_json
        if last is None or last[0] != file:
            last = (file, read_json(file, self.encoding))
            self._last_json = last
        return last[1]


class Format(NamedTuple):
    """Each module of a format has one of these, with the name `FORMAT`."""

    name: str  # for --from, such as `label-studio`
    title: str  # for messages, such as `Label Studio`
    recognizes: Callable[[Input], bool]  # it judges by the content, and says no to the files of every other format
    entries: Callable[[Input], Iterable[Entry]]  # this raises `DataError` if the export as a whole cannot be read
