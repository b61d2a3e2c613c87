"""From a label file's path column to an image's bytes."""

import json
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.base.text_files import utf8_chunks
from ppdata.base.urls import Url, is_url, is_web_url
from ppdata.pixels.codecs.headers import may_end_with_orientation
from ppdata.sources.storage.downloads import Downloader, too_large
from ppdata.sources.storage.files import Location, Storage
from ppdata.sources.storage.retries import DEFAULT_RETRIES, DEFAULT_TIMEOUT, Patience

# Without O_NONBLOCK, opening a named pipe would wait forever.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_FIRST_READ_BYTES = 1 << 16
_PNG_END_BYTES = 1 << 16  # a camera's EXIF block is at most this large
_MISSING_FIX = "Check data_dir. If the paths are from another machine, set strip_prefix to the part to remove."


class ImageStore:
    """Finds images under `data_dir`, at absolute paths and at URLs."""

    def __init__(
        self,
        data_dir: Location,
        strip_prefix: str = "",
        url_timeout: float = DEFAULT_TIMEOUT,
        url_retries: int = DEFAULT_RETRIES,
    ) -> None:
        self._folder_url = data_dir if isinstance(data_dir, Url) else None
        self._folder = os.path.join(data_dir.absolute(), "") if isinstance(data_dir, Path) else ""  # with a separator
        self._prefix = strip_prefix.replace("\\", "/")
        self._downloader = Downloader(Patience(url_timeout, url_retries))
        self._storage = Storage(Patience(url_timeout, url_retries))

    def choose(self, column: str, context: Context) -> str:
        """The name in a path column. If the column is a JSON list of names, this is a random one of them."""
        if not is_list_of_names(column):
            return column
        try:
            names = json.loads(column)
        except (ValueError, RecursionError):
            names = None
        if not (names and all(isinstance(name, str) for name in names)):
            raise BadSample("malformed line", f"{column!r:.200} is no JSON list of paths", 'Write ["a.jpg", "b.jpg"].')
        return str(context.rng.choice(names))

    def path_of(self, name: str) -> str:
        """The absolute path or the URL for a name in a label file."""
        if "://" in name and is_url(name):
            return name
        name = name.replace("\\", "/")
        if self._prefix and name.startswith(self._prefix):
            rest = name[len(self._prefix) :]
            # The prefix "C:/data" is not a part of the path "C:/data2/x.jpg".
            if self._prefix.endswith("/") or rest.startswith("/"):
                name = rest.lstrip("/")
        is_absolute = name.startswith("/") or name[1:3] == ":/"  # the second is for Windows, as in C:/data
        if name.startswith("~/"):
            path = os.path.expanduser(name)
        elif is_absolute:
            path = name
        elif self._folder_url is not None:
            return _url_inside(self._folder_url, name)
        else:
            path = self._folder + name
        return path.replace("/", os.sep)

    def read(self, path: str, bytes_wanted: int | None = None) -> bytes:
        """The whole file. With `bytes_wanted`, it may be only that many bytes from the file's start."""
        try:
            if "://" in path and is_url(path):  # the first test alone is quicker for a local file
                return self._download(path, bytes_wanted)
            return read_file(path) if bytes_wanted is None else _read_start(path, bytes_wanted)
        except (FileNotFoundError, NotADirectoryError):
            raise BadSample("missing image", path, _MISSING_FIX) from None
        except OSError as error:
            raise BadSample(
                "unreadable image", f"{path}: {error.strerror}", "Check the path and permissions."
            ) from None

    def label_file_chunks(self, location: Location, encoding: str) -> Iterator[bytes]:
        """What `utf8_chunks` gives, also for a label file at a URL."""
        if isinstance(location, Path):
            return utf8_chunks(location, encoding)
        try:
            if is_web_url(location.address):
                content = self._downloader.download(location.address)
            else:
                content = self._storage.read(location)
        except FileNotFoundError:
            raise DataError(f"Cannot read {location}: there is no such file.") from None
        except BadSample as problem:
            raise DataError(f"Cannot read a label file: {problem}") from None
        return utf8_chunks(str(location), encoding, content=content)

    def _download(self, url: str, bytes_wanted: int | None) -> bytes:
        if is_web_url(url):
            return self._downloader.download(url, bytes_wanted)
        content = self._storage.read_start(Url(url), bytes_wanted or MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise too_large(url)
        if len(content) == bytes_wanted and may_end_with_orientation(content):
            return self._download(url, None)
        return content


def _url_inside(folder: Url, name: str) -> str:
    """Object storage would take `./` and `../` for parts of a name."""
    name = posixpath.normpath(name)
    while name.startswith("../"):
        folder = folder.parent
        name = name.removeprefix("../")
    return (folder / name).address


def is_list_of_names(column: str) -> bool:
    return column.startswith("[") and column.endswith("]")


def read_file(path: str) -> bytes:
    """The bytes of a file. A file over `MAX_FILE_BYTES` makes a bad sample.

    For small files, this makes fewer system calls than `Path.read_bytes`. A loader of words is 10 to 20% faster.
    """
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        start = os.read(descriptor, _FIRST_READ_BYTES)
        next_byte = os.read(descriptor, 1)
        if not next_byte:
            return start
        file_size = os.fstat(descriptor).st_size
        if file_size > MAX_FILE_BYTES:
            raise too_large(path)
        pieces = [start, next_byte]
        bytes_left = file_size - len(start) - len(next_byte)
        while bytes_left > 0:
            piece = os.read(descriptor, bytes_left)
            if not piece:  # the file has just become shorter
                break
            pieces.append(piece)
            bytes_left -= len(piece)
        return b"".join(pieces)
    finally:
        os.close(descriptor)


def ask_for_file(path: str) -> None:
    """Have the system start reading a file, and return at once. If it cannot, a later read reports why."""
    with suppress(OSError, ValueError):
        descriptor = os.open(path, _OPEN_FLAGS)
        try:
            os.posix_fadvise(descriptor, 0, MAX_FILE_BYTES, os.POSIX_FADV_WILLNEED)
        finally:
            os.close(descriptor)


def _read_start(path: str, size: int) -> bytes:
    """The first `size` bytes of an image, for measuring it.

    A PNG may have its EXIF orientation at its end, and that can swap its width and height. Such a file is read whole.
    """
    with open(path, "rb", opener=lambda name, flags: os.open(name, _OPEN_FLAGS)) as file:
        start = file.read(size) or b""  # an empty named pipe gives None
        if len(start) == size and may_end_with_orientation(start):
            file_size = file.seek(0, os.SEEK_END)
            file.seek(max(size, file_size - _PNG_END_BYTES))
            if b"eXIf" in file.read():
                return read_file(path)
    return start
