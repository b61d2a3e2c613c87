"""Text files with a record on each line."""

from array import array
from collections.abc import Callable, Iterable, Iterator

import deflate
import numpy as np

from ppdata.base.errors import DataError
from ppdata.base.limits import MAX_LINE_BYTES
from ppdata.base.samples import Record
from ppdata.sources.base import Source
from ppdata.sources.storage.text_store import TextCopy, TextInPlace

MAX_HEADER_LINES = 3
_NEWLINE = ord("\n")
_SPACE = ord(" ")
_MAX_UINT32 = (1 << 32) - 1


class Lines(Source):
    """The base class of formats with a record on each line. Blank lines and the header have no index.

    It keeps only the text and the offset of each line. A line is parsed when it is read.
    `chunks` are the pieces of the text, in UTF-8. They need not end where a line ends.
    """

    is_label_file = False  # whether the lines are those of a user's file, and each of them names an image

    def __init__(
        self, name: str, chunks: Iterable[bytes], delimiter: str = " ", store: TextInPlace | None = None
    ) -> None:
        self.name = name
        self.header: list[str] = []
        self.notices: list[str] = []
        self._store = store or TextCopy()
        self._checksum = 0
        # Unlike NumPy's arrays, these grow in place.
        starts = array("I")  # the offset of each line that is not blank; 32 bits are enough below 4 GiB
        blanks = array("q")  # for each blank line, how many lines that are not blank come before it
        text_size = 0
        for block in self._blocks_of_whole_lines(chunks):
            starts_in_block, is_blank = _find_lines(block, delimiter.encode())
            if text_size + len(block) > _MAX_UINT32 and starts.typecode == "I":
                starts = array("q", np.asarray(starts, np.int64).tobytes())
            blank_rows = np.flatnonzero(is_blank)
            earlier_lines_in_block = blank_rows - np.arange(len(blank_rows))
            blanks.frombytes((len(starts) + earlier_lines_in_block).tobytes())
            starts.frombytes((text_size + starts_in_block[~is_blank]).astype(starts.typecode).tobytes())
            text_size += len(block)
            self._checksum = deflate.crc32(block, self._checksum)
            self._store.append(block)
        if not starts:
            raise DataError(f"{name}: this file is empty.")
        starts.append(text_size)  # where the last line ends
        self._starts = np.asarray(starts)
        self._starts.flags.writeable = False  # so spawned workers can share it at no cost
        self._blanks = np.asarray(blanks)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def line(self, index: int) -> str:
        text = self._store.read(self._starts.item(index), self._starts.item(index + 1))
        line = text.splitlines()[0]  # blank lines may follow it
        # Joining files with `cat` leaves a byte order mark at the start of a later line.
        return line.decode().removeprefix("\ufeff")

    def with_header(self, indices: Iterable[int]) -> Iterator[str]:
        """The lines of a new file that has only these records."""
        yield from self.header
        yield from map(self.line, indices)

    def listed_name(self, index: int) -> str:
        """The image's path exactly as the line has it. Only a label file has this method."""
        raise NotImplementedError

    def image_name(self, index: int, record: Record) -> str | None:
        if not self.is_label_file:
            return None
        return self.listed_name(index).replace("\\", "/")

    def first_lines(self, count: int) -> list[str]:
        return [self.line(index) for index in range(min(count, len(self)))]

    def locate(self, index: int) -> str:
        lines_before = len(self.header) + index
        blank_lines_before = np.searchsorted(self._blanks, lines_before, "right")
        return f"{self.name}:{lines_before + blank_lines_before + 1}"

    def fingerprint(self, state_version: int) -> int:
        return self._checksum

    def skip(self, count: int) -> None:
        """Move the first `count` lines to the header."""
        if count == len(self):
            raise DataError(f"{self.name}: there is no sample after the header.")
        self.header += self.first_lines(count)
        self._starts = self._starts[count:]

    def skip_header(self, is_sample: Callable[[str], bool]) -> None:
        """Skip the lines before the first sample, with a notice. If none of the first lines is a sample, skip none."""
        lines = self.first_lines(MAX_HEADER_LINES + 1)
        header_length = 0
        for index, line in enumerate(lines):
            if is_sample(line):
                header_length = index
                break
        for index in range(header_length):
            self.notices.append(f"{self.locate(index)}: skipped the header {lines[index]!r:.200}")
        self.skip(header_length)

    def _blocks_of_whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        unfinished_line = b""
        for chunk in chunks:
            first_newline = chunk.find(b"\n")
            rest_of_line_size = len(chunk) if first_newline < 0 else first_newline + 1
            if len(unfinished_line) + rest_of_line_size > MAX_LINE_BYTES:
                start = (unfinished_line + chunk)[:60]
                raise DataError(
                    f"{self.name}: the line that starts {start!r} is over {MAX_LINE_BYTES:,} bytes. "
                    "Put each sample on a line of its own."
                )
            if first_newline < 0:
                unfinished_line += chunk
                continue
            end = chunk.rfind(b"\n") + 1
            yield unfinished_line + memoryview(chunk)[:end]
            unfinished_line = chunk[end:]
        yield unfinished_line + b"\n"


def _find_lines(block: bytes, delimiter: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each line starts, and whether it is blank.

    A line of only delimiters is blank too, since that is how a spreadsheet writes an empty row.
    """
    text = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(text == _NEWLINE)
    starts = np.concatenate([[0], ends[:-1] + 1])
    is_blank = starts == ends
    # A loop over all lines would be slow, so the first byte picks those that need a closer look.
    first_bytes = text[starts]
    may_be_blank = (first_bytes <= _SPACE) | (first_bytes == delimiter[0])
    for row in np.flatnonzero(may_be_blank & ~is_blank).tolist():
        line = block[starts[row] : ends[row]]
        is_blank[row] = not line.replace(delimiter, b"").strip()
    return starts, is_blank
