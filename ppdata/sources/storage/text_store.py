"""Where the text of a label file is kept while a loader reads it."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import IO

from ppdata.base.errors import DataError

_MAX_BYTES_IN_MEMORY = 16 << 20


class TextCopy:
    """Private, so no later change to the file can disturb it. A large one is an unnamed file, which workers share."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, block: bytes) -> None:
        try:
            if self._file is None and len(self._text) > _MAX_BYTES_IN_MEMORY and hasattr(os, "pread"):
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                block, self._text = bytes(self._text) + block, bytearray()
            if self._file is None:
                self._text += block
            else:
                self._file.write(block)
                self._file.flush()
        except OSError as error:
            place = tempfile.gettempdir()
            raise DataError(
                f"Cannot copy a label file to {place}: {error.strerror}. Set TMPDIR to a folder with room."
            ) from None

    def read(self, start: int, stop: int) -> bytes | bytearray:
        return os.pread(self._file.fileno(), stop - start, start) if self._file else self._text[start:stop]


class TextInPlace:
    """For a file too large for each rank to copy. Renaming another over it does no harm, and writing to it is seen."""

    def __init__(self, path: Path) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._current_stamp()
        self._appended = 0

    @property
    def is_as_read(self) -> bool:
        """Whether reading it took out nothing, such as a BOM or CRs, and added only the last newline."""
        return self._appended == self._stamp[0] + 1

    def append(self, block: bytes) -> None:
        self._appended += len(block)

    def read(self, start: int, stop: int) -> bytes:
        text = os.pread(self._descriptor, stop - start, start)
        if self._current_stamp() != self._stamp:
            raise DataError(f"{self._path} has been written to during the run. Write a new file and rename it instead.")
        return text

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
