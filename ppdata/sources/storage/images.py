"""From a label file's path column to an image's bytes."""

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.pixels.codecs.headers import may_end_with_orientation

_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a FIFO must not block
_FIRST_READ = 1 << 16
_PNG_END_BYTES = 1 << 16  # as much as a camera's EXIF block can have
_URL_SCHEMES = ("http://", "https://")
_WORTH_RETRYING = frozenset({408, 429, *range(500, 600)})
_MISSING_FIX = "Check data_dir. If the paths are from another machine, set strip_prefix to the part to remove."


class ImageStore:
    """Finds images under `data_dir`, at absolute paths and at URLs."""

    def __init__(self, data_dir: Path, strip_prefix: str = "", url_timeout: float = 10, url_retries: int = 3) -> None:
        self._folder = os.path.join(data_dir.absolute(), "")
        self._prefix = strip_prefix.replace("\\", "/")
        self._timeout = url_timeout
        self._retries = url_retries
        self._sessions: dict[tuple[int, int], Any] = {}  # by process and thread, which cannot share connections

    def choose(self, column: str, context: Context) -> str:
        """The name in a path column, which may be a JSON list of alternatives."""
        if not is_list_of_names(column):
            return column
        try:
            names = json.loads(column)
        except ValueError:
            names = None
        if not (names and all(isinstance(name, str) for name in names)):
            raise BadSample("malformed line", f"{column!r:.200} is no JSON list of paths", 'Write ["a.jpg", "b.jpg"].')
        return str(context.rng.choice(names))

    def path_of(self, name: str) -> str:
        if name.startswith(_URL_SCHEMES):
            return name
        name = name.replace("\\", "/")
        if self._prefix and name.startswith(self._prefix):
            rest = name[len(self._prefix) :]
            # The prefix "C:/data" is not a part of the path "C:/data2/x.jpg".
            if self._prefix.endswith("/") or rest.startswith("/"):
                name = rest.lstrip("/")
        if name.startswith("~/"):
            return os.path.expanduser(name)
        return name if name.startswith("/") or name[1:3] == ":/" else self._folder + name

    def read(self, path: str, bytes_wanted: int | None = None) -> bytes:
        """The whole file, or with `bytes_wanted` only its start."""
        if path.startswith(_URL_SCHEMES):
            return self._download(path, bytes_wanted)
        try:
            return read_file(path) if bytes_wanted is None else _read_start(path, bytes_wanted)
        except (FileNotFoundError, NotADirectoryError):
            raise BadSample("missing image", path, _MISSING_FIX) from None
        except OSError as error:
            raise BadSample("unreadable image", f"{path}: {error.strerror}", "Check the path and its rights.") from None

    def _download(self, url: str, bytes_wanted: int | None) -> bytes:
        import requests  # a tenth of a second that few runs need

        if (owner := (os.getpid(), threading.get_ident())) not in self._sessions:
            self._sessions[owner] = requests.Session()
        for attempt in range(self._retries + 1):
            time.sleep(0.1 * (2**attempt - 1))
            try:
                with self._sessions[owner].get(url, timeout=self._timeout, stream=True) as response:
                    response.raise_for_status()
                    content = bytearray()
                    for piece in response.iter_content(_FIRST_READ):
                        content += piece
                        if bytes_wanted and len(content) >= bytes_wanted and not may_end_with_orientation(content):
                            return bytes(content[:bytes_wanted])
                        if len(content) > MAX_FILE_BYTES:
                            raise too_large(url)
                    return bytes(content)
            except requests.RequestException as error:
                problem = error
                if error.response is not None and error.response.status_code not in _WORTH_RETRYING:
                    break
        raise BadSample("download failed", f"{url}: {problem}", "Check the URL, or raise url_timeout or url_retries.")


def is_list_of_names(column: str) -> bool:
    return column.startswith("[") and column.endswith("]")


def read_file(path: str) -> bytes:
    """As `Path.read_bytes`, in half the time for a small file, and with a limit."""
    descriptor = os.open(path, _FLAGS)
    try:
        content = os.read(descriptor, _FIRST_READ)
        if not (more := os.read(descriptor, 1)):
            return content
        if (size := os.fstat(descriptor).st_size) > MAX_FILE_BYTES:
            raise too_large(path)
        pieces, count = [content, more], len(content) + len(more)
        while count < size and (more := os.read(descriptor, size - count)):
            pieces.append(more)
            count += len(more)
        return b"".join(pieces)
    finally:
        os.close(descriptor)


def _read_start(path: str, size: int) -> bytes:
    """The first bytes of an image. If its size may depend on later ones, the whole file."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, _FLAGS)) as file:
        start = file.read(size) or b""
        if len(start) == size and may_end_with_orientation(start):
            file_size = file.seek(0, os.SEEK_END)
            file.seek(max(size, file_size - _PNG_END_BYTES))
            if b"eXIf" in file.read():
                return read_file(path)
    return start


def too_large(path: str) -> BadSample:
    return BadSample("file too large", f"{path} is over {MAX_FILE_BYTES:,} bytes", "Remove it.")
