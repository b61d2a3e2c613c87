"""Text files with a record on each line."""

from collections.abc import Callable
from zlib import crc32

import numpy as np

from ppdata.errors import BadSample, DataError
from ppdata.kernels.lines import index_lines
from ppdata.limits import MAX_LINE_BYTES
from ppdata.log import warn_once
from ppdata.sources.base import Source

MAX_HEADER_LINES = 3


class Lines(Source):
    """Held as one buffer and its line offsets, which workers share and a later change to the file cannot disturb."""

    def __init__(self, name: str, text: bytearray) -> None:
        self.name = name
        self._text = text
        self._text += b"\n"
        self._starts, self._blanks = index_lines(np.frombuffer(self._text, np.uint8), self._text.count(b"\n"))
        self._skipped = 0
        if not len(self):
            raise DataError(f"{name}: this file is empty.")

    def __len__(self) -> int:
        return len(self._starts)

    def line(self, index: int) -> str:
        start = self._starts.item(index)
        end = self._text.find(b"\n", start, start + MAX_LINE_BYTES)
        if end < 0:
            raise BadSample("line too long", f"over {MAX_LINE_BYTES:,} bytes", "Put each sample on a line of its own.")
        # Joining files with `cat` leaves a BOM at the start of a later line.
        return self._text[start:end].decode().removeprefix("\ufeff")

    def first_lines(self, count: int) -> list[str]:
        try:
            return [self.line(index) for index in range(min(count, len(self)))]
        except BadSample as problem:
            raise DataError(f"{self.name}: {problem}") from None

    def locate(self, index: int) -> str:
        index += self._skipped
        return f"{self.name}:{index + 1 + np.searchsorted(self._blanks, index, 'right')}"

    def fingerprint(self) -> int:
        return crc32(memoryview(self._text)[self._starts[0] :])

    def skip(self, count: int) -> None:
        if count == len(self):
            raise DataError(f"{self.name}: there is no sample after the header.")
        self._starts, self._skipped = self._starts[count:], self._skipped + count

    def skip_header(self, is_sample: Callable[[str], bool]) -> None:
        lines = self.first_lines(MAX_HEADER_LINES + 1)
        count = next((index for index, line in enumerate(lines) if is_sample(line)), 0)
        for index in range(count):
            warn_once(f"{self.locate(index)}: skipped the header {lines[index]!r:.200}")
        self.skip(count)
