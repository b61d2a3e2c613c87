"""Files by relative name, in a folder or in a zip that is read in place."""

import os
import struct
import threading
import weakref
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import deflate

from ppdata.base.errors import BadSample, DataError
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.base.zlib_repair import ZLIB_IS_BROKEN
from ppdata.pixels.codecs.headers import may_end_with_orientation
from ppdata.sources.storage.images import ImageStore, too_large
from ppdata.sources.storage.tree import walk

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED, _UTF8_NAME = 1, 1 << 11
_FIX = "Make or copy the zip again."


class Archive:
    names: Collection[str]  # with forward slashes

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str, bytes_wanted: int | None = None) -> bytes:
        """The whole file. With `bytes_wanted`, it may be only that many bytes from its start."""
        raise NotImplementedError


def open_archive(path: Path) -> Archive:
    return _Folder(path) if path.is_dir() else _Zip(path)


class _Folder(Archive):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = ImageStore(path)
        self.names = {
            Path(folder, file).relative_to(path).as_posix() for folder, _, files in walk(path) for file in files
        }

    def read(self, name: str, bytes_wanted: int | None = None) -> bytes:
        return self._files.read(self._files.path_of(name), bytes_wanted)


class _Zip(Archive):
    """`zipfile` reads the directory only: its reads share one file position among forked workers."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._file = path.open("rb")
            weakref.finalize(self, self._file.close)
            entries = zipfile.ZipFile(self._file).infolist()
        except OSError as error:
            raise DataError(f"Cannot read {path.absolute()}: {error.strerror or error}. Check data_dir.") from None
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise DataError(f"{path} is damaged, cut off or no zip: {error}. {_FIX}") from None
        if odd := next((e for e in entries if e.flag_bits & _ENCRYPTED or e.compress_type not in (0, 8)), None):
            kind = "encrypted" if odd.flag_bits & _ENCRYPTED else "compressed by a method other than deflate"
            raise DataError(f"{path}: {odd.filename} is {kind}. Unpack the zip, and set data_dir to the folder.")
        self.names = self._entries = {
            _name_of(e): (e.header_offset, e.compress_size, e.file_size, e.compress_type, e.CRC) for e in entries
        }
        self._lock = threading.Lock()

    def read(self, name: str, bytes_wanted: int | None = None) -> bytes:
        offset, stored_size, size, method, checksum = self._entries[name]
        if max(size, stored_size) > MAX_FILE_BYTES:
            raise too_large(f"{self.path}/{name}")
        try:
            _, name_size, extra_size = _LOCAL_HEADER.unpack(self._read_at(offset, _LOCAL_HEADER.size))
            offset += _LOCAL_HEADER.size + name_size + extra_size
            if bytes_wanted and stored_size > 2 * bytes_wanted and not ZLIB_IS_BROKEN:
                start = self._read_start(offset, bytes_wanted, is_compressed=bool(method))
                if not may_end_with_orientation(start):
                    return start
            content = self._read_at(offset, stored_size)
            content = bytes(deflate.deflate_decompress(content, size)) if method and size else content[:size]
        except (struct.error, deflate.DeflateError, zlib.error, OSError) as error:
            raise BadSample("damaged zip member", f"{self.path}/{name}: {error}", _FIX) from None
        if deflate.crc32(content) != checksum:
            raise BadSample("damaged zip member", f"{self.path}/{name}: its checksum is wrong", _FIX)
        return content

    def _read_start(self, offset: int, size: int, is_compressed: bool) -> bytes:
        if not is_compressed:
            return self._read_at(offset, size)
        # libdeflate cannot stop early. Twice the size is enough even for data that compression made larger.
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(self._read_at(offset, 2 * size), size)

    def _read_at(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:  # Windows, where nothing forks
            self._file.seek(offset)
            return self._file.read(size)


def _name_of(entry: zipfile.ZipInfo) -> str:
    name = entry.filename.replace("\\", "/").removeprefix("./")
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            return name.encode("cp437").decode()
    return name
