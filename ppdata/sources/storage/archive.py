"""Reading files by their relative names, from a folder or from a zip that is not unpacked."""

import os
import struct
import threading
import weakref
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import deflate

from ppdata.base.errors import BadSample, DataError
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.base.zlib_repair import ZLIB_IS_BROKEN
from ppdata.pixels.codecs.headers import may_end_with_orientation
from ppdata.sources.storage.downloads import too_large
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.tree import walk

# In a zip, each file starts with a header. Its last two numbers are the sizes of the name and of an extra field,
# which lie between the header and the file's content.
_LOCAL_HEADER = struct.Struct("<26xHH")
_ENCRYPTED_FLAG = 1
_UTF8_NAME_FLAG = 1 << 11
_FIX = "Make or copy the zip again."


class Archive:
    """A folder or a zip. Get one from `open_archive`."""

    names: Collection[str]  # of all its files, with forward slashes

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str, bytes_wanted: int | None = None) -> bytes:
        """The whole file. With `bytes_wanted`, it may be only that many bytes from the file's start."""
        raise NotImplementedError


def open_archive(path: Path) -> Archive:
    return _Folder(path) if path.is_dir() else _Zip(path)


class _Folder(Archive):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = ImageStore(path)
        names: set[str] = set()
        for folder, _, files in walk(path):
            names.update(Path(folder, file).relative_to(path).as_posix() for file in files)
        self.names = names

    def read(self, name: str, bytes_wanted: int | None = None) -> bytes:
        return self._files.read(self._files.path_of(name), bytes_wanted)


class _ZipEntry(NamedTuple):
    header_offset: int
    stored_size: int
    size: int  # after decompression
    is_compressed: bool
    checksum: int


class _Zip(Archive):
    """We use `zipfile` only to list the files, and read them ourselves.

    That makes a loader of CROHME's formulas about 40% faster. It also needs no position in the file, which forked
    workers and threads would share.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._absolute_path = path.absolute()  # a spawned worker may start in another folder
        try:
            self._open()
            infos = zipfile.ZipFile(self._file).infolist()
        except OSError as error:
            raise DataError(f"Cannot read {path.absolute()}: {error.strerror or error}. Check data_dir.") from None
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise DataError(f"{path} is damaged, cut off or no zip: {error}. {_FIX}") from None
        self._entries = {_name_of(info): self._entry_of(info) for info in infos}
        self.names = self._entries

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_file", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def read(self, name: str, bytes_wanted: int | None = None) -> bytes:
        header_offset, stored_size, size, is_compressed, checksum = self._entries[name]
        if max(size, stored_size) > MAX_FILE_BYTES:
            raise too_large(f"{self.path}/{name}")
        try:
            name_size, extra_size = _LOCAL_HEADER.unpack(self._read_at(header_offset, _LOCAL_HEADER.size))
            offset = header_offset + _LOCAL_HEADER.size + name_size + extra_size
            if bytes_wanted and stored_size > 2 * bytes_wanted and not ZLIB_IS_BROKEN:
                start = self._read_start(offset, bytes_wanted, is_compressed)
                if not may_end_with_orientation(start):
                    return start
            stored = self._read_at(offset, stored_size)
            needs_decompressing = is_compressed and size > 0
            content = bytes(deflate.deflate_decompress(stored, size)) if needs_decompressing else stored[:size]
        except (struct.error, deflate.DeflateError, zlib.error, OSError) as error:
            raise BadSample("damaged zip member", f"{self.path}/{name}: {error}", _FIX) from None
        if deflate.crc32(content) != checksum:
            raise BadSample("damaged zip member", f"{self.path}/{name}: its checksum is wrong", _FIX)
        return content

    def _open(self) -> None:
        self._file = self._absolute_path.open("rb")
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def _entry_of(self, info: zipfile.ZipInfo) -> _ZipEntry:
        fix = "Unpack the zip, and set data_dir to the folder."
        if info.flag_bits & _ENCRYPTED_FLAG:
            raise DataError(f"{self.path}: {info.filename} is encrypted. {fix}")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DataError(f"{self.path}: {info.filename} is compressed by a method other than deflate. {fix}")
        is_compressed = info.compress_type == zipfile.ZIP_DEFLATED
        return _ZipEntry(info.header_offset, info.compress_size, info.file_size, is_compressed, info.CRC)

    def _read_start(self, offset: int, size: int, is_compressed: bool) -> bytes:
        if not is_compressed:
            return self._read_at(offset, size)
        stored = self._read_at(offset, 2 * size)  # enough even for data that compression made larger
        # We use zlib here, since libdeflate cannot stop before the end of the data.
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(stored, size)

    def _read_at(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:  # Windows has no pread. It has no fork either, so a lock is enough.
            self._file.seek(offset)
            return self._file.read(size)


def _name_of(info: zipfile.ZipInfo) -> str:
    name = info.filename.replace("\\", "/").removeprefix("./")
    if not info.flag_bits & _UTF8_NAME_FLAG:
        with suppress(UnicodeError):  # macOS writes names in UTF-8, but does not set the flag
            return name.encode("cp437").decode()
    return name
