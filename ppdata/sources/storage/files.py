"""Listing and reading files in the same way, whether they are on a local disk or at a URL."""

import glob
import io
import os
import posixpath
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ppdata.base.errors import DataError, StorageError
from ppdata.base.urls import Url, is_web_url
from ppdata.sources.storage.remote import ask
from ppdata.sources.storage.retries import PassingFailure, Patience
from ppdata.sources.storage.tree import walk

Location = Path | Url

# Kinds of storage have different names for what changes when a file is replaced. The first one that is there counts.
_KEYS_OF_A_VERSION = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "Last-Modified")
_TIMEOUTS_FOR_A_LISTING = 30  # a listing takes one request for each 1,000 files


class StoredFile(NamedTuple):
    location: Location
    size: int
    version: str  # changes when the file does; it is empty if the storage does not tell


class Storage:
    """Each method raises `FileNotFoundError` for a missing file, and a `DataError` for any other failure."""

    def __init__(self, patience: Patience) -> None:
        self._patience = patience

    def describe(self, location: Location) -> StoredFile:
        if isinstance(location, Path):
            return _describe_local_file(location)
        details = ask(location, lambda client, path, keywords: client.info(path, **keywords), self._patience)
        if details["type"] == "directory":
            raise FileNotFoundError(str(location))
        return _stored_file(location, details)

    def files_under(self, folder: Location) -> list[StoredFile]:
        """The files at any depth."""
        if isinstance(folder, Path):
            paths = [Path(parent, name) for parent, _, names in walk(folder) for name in names]
            return [_describe_local_file(path) for path in paths if path.is_file()]
        return self._listing(folder, "find")

    def files_matching(self, pattern: Location) -> list[StoredFile]:
        if isinstance(pattern, Path):
            paths = map(Path, glob.glob(str(pattern), recursive=True))
            return [_describe_local_file(path) for path in paths if path.is_file()]
        return self._listing(pattern, "glob")

    def read(self, location: Location) -> bytes:
        if isinstance(location, Path):
            return read_local_range(location, 0, _describe_local_file(location).size)

        def request(client: Any, path: str, keywords: dict[str, float]) -> bytes:
            return client.cat_file(path, **keywords)

        return ask(location, request, self._patience, expected_bytes=self.describe(location).size)

    def read_start(self, url: Url, size: int) -> bytes:
        """At most `size` bytes, in a single request."""

        def request(client: Any, path: str, keywords: dict[str, float]) -> bytes:
            try:
                return client.cat_file(path, start=0, end=size, **keywords)
            except OSError as error:
                if _is_range_refused(error):  # so the file is empty
                    return b""
                raise

        return ask(url, request, self._patience, expected_bytes=min(size, 1 << 20))

    def read_range(self, file: StoredFile, start: int, stop: int) -> bytes:
        """Exactly these bytes. It is an error if the file is no longer there, or has become too short."""
        size = stop - start
        if size == 0:
            return b""

        def request(client: Any, path: str, keywords: dict[str, float]) -> bytes:
            try:
                content = client.cat_file(path, start=start, end=stop, **keywords)
            except OSError as error:
                if _is_range_refused(error):
                    raise changed(file.location) from None
                raise
            if len(content) > size:
                raise StorageError(f"The server of {file.location} cannot send a part of a file. Download the shards.")
            if len(content) < size and client.info(path, **keywords)["size"] >= stop:
                raise PassingFailure(f"the reply had only {len(content):,} of {size:,} bytes")
            return content

        try:
            if isinstance(file.location, Path):
                content = read_local_range(file.location, start, size)
            else:
                content = ask(file.location, request, self._patience, expected_bytes=size)
        except FileNotFoundError:
            raise changed(file.location) from None
        if len(content) != size:
            raise changed(file.location)
        return content

    def check_is_unchanged(self, file: StoredFile) -> None:
        try:
            now = self.describe(file.location)
        except FileNotFoundError:
            raise changed(file.location) from None
        has_other_version = bool(now.version and file.version) and now.version != file.version
        if now.size != file.size or has_other_version:
            raise changed(file.location)

    def _listing(self, url: Url, method: str) -> list[StoredFile]:
        def request(client: Any, path: str, keywords: dict[str, float]) -> list[StoredFile]:
            # Without this request, fsspec may take a folder that it cannot reach for an empty one.
            client.info(_folder_before_wildcards(path), **keywords)
            listing = getattr(client, method)(path, detail=True, **keywords)
            # A listing has paths without the scheme, and sometimes without the server.
            start = "" if is_web_url(url.address) else url.address.rstrip("/").removesuffix(path.rstrip("/"))
            files = [(name, details) for name, details in listing.items() if details["type"] == "file"]
            return [_stored_file(Url(start + name), details) for name, details in files]

        patience = self._patience._replace(timeout=self._patience.timeout * _TIMEOUTS_FOR_A_LISTING)
        return ask(url, request, patience)


class RangeReader(io.RawIOBase):
    """A stored file as a Python file, for libraries that want one. Each read is one request."""

    def __init__(self, storage: Storage, file: StoredFile) -> None:
        self._storage = storage
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        stop = max(self._position, min(self._position + len(buffer), self._file.size))
        content = self._storage.read_range(self._file, self._position, stop)
        buffer[: len(content)] = content
        self._position = stop
        return len(content)


def changed(location: Location) -> StorageError:
    return StorageError(
        f"{location} was changed or removed after the dataset was opened. Put the earlier file back, and resume the "
        "run. To train on the new file, start a new epoch."
    )


def read_local_range(path: Path | str, start: int, size: int) -> bytes:
    """Up to `size` bytes. No file stays open, so threads need no lock, and Windows can delete the file afterwards."""
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            os.lseek(descriptor, start, os.SEEK_SET)
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Check the disk and the permissions.") from None


def _describe_local_file(path: Path) -> StoredFile:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(str(path)) from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the disk and the permissions.") from None
    if not stat.S_ISREG(status.st_mode):
        raise FileNotFoundError(str(path))
    return StoredFile(path, status.st_size, str(status.st_mtime_ns))


def _stored_file(url: Url, details: Mapping[str, Any]) -> StoredFile:
    if details.get("size") is None:
        raise DataError(f"The server of {url} does not tell the file's size. Download the file.")
    versions = [str(details[key]).strip('"') for key in _KEYS_OF_A_VERSION if details.get(key)]
    return StoredFile(url, details["size"], versions[0] if versions else "")


def _folder_before_wildcards(path: str) -> str:
    while glob.has_magic(path):
        path = posixpath.dirname(path)
    return path


def _is_range_refused(error: OSError) -> bool:
    return "InvalidRange" in str(error.__cause__)
