"""Text files with a record on each line."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import deflate
import numpy as np

from ppdata.base.errors import DataError
from ppdata.base.limits import MAX_LINE_BYTES
from ppdata.sources.base import Source
from ppdata.sources.storage.text_store import TextCopy, TextInPlace

MAX_HEADER_LINES = 3
_NEWLINE, _SPACE = 10, 32


class Lines(Source):
    """The text, and each line's offset in it."""

    is_label_file = False  # whether its lines are those of a user's file, and each names an image

    def __init__(
        self, name: str, chunks: Iterable[bytes], delimiter: str = " ", store: TextInPlace | None = None
    ) -> None:
        self.name = name
        self.header: list[str] = []
        self.notices: list[str] = []
        self._store = store or TextCopy()
        self._checksum = size = count = 0
        starts, blanks = array("I"), array("q")  # they grow in place
        for block in self._whole_lines(chunks):
            own, is_blank = _find_lines(block, delimiter.encode())
            if size + len(block) >= 1 << 32 and starts.typecode == "I":
                starts = array("q", np.asarray(starts, np.int64).tobytes())
            # For each blank line, how many others precede it.
            blanks.frombytes(((places := np.flatnonzero(is_blank)) - np.arange(len(places)) + count).tobytes())
            starts.frombytes((own[~is_blank] + size).astype(starts.typecode).tobytes())
            size, count = size + len(block), len(starts)
            self._checksum = deflate.crc32(block, self._checksum)
            self._store.append(block)
        starts.append(size)
        self._starts, self._blanks = np.asarray(starts), np.asarray(blanks)
        if not count:
            raise DataError(f"{name}: this file is empty.")

    def __len__(self) -> int:
        return len(self._starts) - 1

    def line(self, index: int) -> str:
        text = self._store.read(self._starts.item(index), self._starts.item(index + 1))
        # Joining files with `cat` leaves a BOM at the start of a later line.
        return text.splitlines()[0].decode().removeprefix("\ufeff")

    def with_header(self, indices: Iterable[int]) -> Iterator[str]:
        yield from self.header
        yield from map(self.line, indices)

    def listed_name(self, index: int) -> str:
        """In a label file, the image as the line names it."""
        raise NotImplementedError

    def image_name(self, index: int, record: Any) -> str | None:
        return self.listed_name(index).replace("\\", "/") if self.is_label_file else None

    def first_lines(self, count: int) -> list[str]:
        return [self.line(index) for index in range(min(count, len(self)))]

    def locate(self, index: int) -> str:
        index += len(self.header)
        return f"{self.name}:{index + 1 + np.searchsorted(self._blanks, index, 'right')}"

    def fingerprint(self, state_version: int) -> int:
        return self._checksum

    def skip(self, count: int) -> None:
        if count == len(self):
            raise DataError(f"{self.name}: there is no sample after the header.")
        self.header += self.first_lines(count)
        self._starts = self._starts[count:]

    def skip_header(self, is_sample: Callable[[str], bool]) -> None:
        lines = self.first_lines(MAX_HEADER_LINES + 1)
        count = next((index for index, line in enumerate(lines) if is_sample(line)), 0)
        for index in range(count):
            self.notices.append(f"{self.locate(index)}: skipped the header {lines[index]!r:.200}")
        self.skip(count)

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        rest = b""
        for chunk in chunks:
            if len(rest) + (chunk.find(b"\n") + 1 or len(chunk)) > MAX_LINE_BYTES:
                raise DataError(
                    f"{self.name}: the line that starts {(rest + chunk)[:60]!r} is over {MAX_LINE_BYTES:,} bytes. "
                    "Put each sample on a line of its own."
                )
            if end := chunk.rfind(b"\n") + 1:
                yield rest + memoryview(chunk)[:end]
                rest = b""
            rest += chunk[end:]
        yield rest + b"\n"


def _find_lines(block: bytes, delimiter: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each line starts, and whether it is blank. A spreadsheet writes an empty row as delimiters."""
    text = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(text == _NEWLINE)
    starts = np.concatenate([[0], ends[:-1] + 1])
    is_blank = starts == ends
    for at in np.flatnonzero((((firsts := text[starts]) <= _SPACE) | (firsts == delimiter[0])) & ~is_blank).tolist():
        is_blank[at] = not block[starts[at] : ends[at]].replace(delimiter, b"").strip()
    return starts, is_blank
