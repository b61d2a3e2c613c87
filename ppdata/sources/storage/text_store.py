"""Where the text of a label file is kept while a loader reads it."""

import os
import pickle
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any, NamedTuple

from ppdata.base.errors import DataError
from ppdata.base.sending import is_sending_to_a_worker, send_descriptor

_MAX_BYTES_IN_MEMORY = 16 << 20


class TextCopy:
    """A private copy of the text, so that a later change to the label file cannot disturb the run.

    A small text stays in memory. A large one goes to a temporary file without a name, which all workers share.
    """

    def __init__(self) -> None:
        self._text = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, block: bytes) -> None:
        try:
            if self._file is None and len(self._text) > _MAX_BYTES_IN_MEMORY and hasattr(os, "pread"):
                self._move_to_file()
            if self._file is None:
                self._text += block
            else:
                self._file.write(block)
                self._file.flush()
        except OSError as error:
            folder = tempfile.gettempdir()
            raise DataError(
                f"Cannot copy a label file to {folder}: {error.strerror}. Set TMPDIR to a folder with room."
            ) from None

    def read(self, start: int, stop: int) -> bytes | bytearray:
        if self._file is None:
            return self._text[start:stop]
        return os.pread(self._file.fileno(), stop - start, start)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._file is not None:
            return _TextInFile, (send_descriptor(self._file.fileno()),)
        if is_sending_to_a_worker():  # the bytes of such a buffer go into memory that all workers share
            return _TextInMemory, (pickle.PickleBuffer(memoryview(self._text).toreadonly()),)
        return TextCopy, (), vars(self)

    def _move_to_file(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(self._text)
        self._text = bytearray()


class _TextInMemory(NamedTuple):
    """What a spawned worker has in place of a small `TextCopy`."""

    text: bytes | memoryview

    def read(self, start: int, stop: int) -> bytes:
        return bytes(self.text[start:stop])


class _TextInFile(NamedTuple):
    """What a spawned worker has in place of a large `TextCopy`."""

    descriptor: int

    def read(self, start: int, stop: int) -> bytes:
        return os.pread(self.descriptor, stop - start, start)


class _Stamp(NamedTuple):
    """This changes when a file is written to."""

    size: int
    modification_time: int


class TextInPlace:
    """Reads the label file itself, if it is too large for each rank to copy.

    Renaming another file to its name does no harm, since we keep it open. Writing to it stops the run with an error.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._current_stamp()
        self._bytes_appended = 0

    @property
    def offsets_fit_the_file(self) -> bool:
        """False if reading removed something from the text, such as a byte order mark or carriage returns."""
        return self._bytes_appended == self._stamp.size + 1  # reading always adds one newline at the end

    def append(self, block: bytes) -> None:
        self._bytes_appended += len(block)

    def read(self, start: int, stop: int) -> bytes:
        text = os.pread(self._descriptor, stop - start, start)
        if self._current_stamp() != self._stamp:
            raise DataError(f"{self._path} has been written to during the run. Write a new file and rename it instead.")
        return text

    def __getstate__(self) -> dict[str, Any]:
        send_descriptor(self._descriptor)
        return vars(self)

    def _current_stamp(self) -> _Stamp:
        status = os.fstat(self._descriptor)
        return _Stamp(status.st_size, status.st_mtime_ns)
