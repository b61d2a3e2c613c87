"""Downloading images over HTTP."""

import time
from typing import TYPE_CHECKING

from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.pixels.codecs.headers import may_end_with_orientation
from ppdata.sources.storage.per_thread import PerThread

if TYPE_CHECKING:
    from requests import Response, Session

_PIECE_BYTES = 1 << 16
_FIRST_PAUSE_SECONDS = 0.1
# A timeout, too many requests, and all faults of the server.
_STATUSES_WORTH_RETRYING = frozenset({408, 429, *range(500, 600)})


class Downloader:
    """Downloads files, and tries again after a failure that may pass. Any process and thread may use it."""

    def __init__(self, timeout: float, retries: int) -> None:
        self._timeout = timeout
        self._retries = retries
        self._sessions: PerThread[Session] = PerThread()

    def download(self, url: str, bytes_wanted: int | None) -> bytes:
        """The whole file. With `bytes_wanted`, it may be only that many bytes from the file's start."""
        import requests  # importing it takes a tenth of a second, and few runs need it

        session = self._sessions.get(requests.Session)
        for attempt in range(self._retries + 1):
            time.sleep(_FIRST_PAUSE_SECONDS * (2**attempt - 1))  # 0, 0.1, 0.3, 0.7 seconds and so on
            try:
                with session.get(url, timeout=self._timeout, stream=True) as response:
                    response.raise_for_status()
                    return _read_body(response, url, bytes_wanted)
            except requests.RequestException as error:
                last_error = error
                if error.response is not None and error.response.status_code not in _STATUSES_WORTH_RETRYING:
                    break
        fix = "Check the URL, or raise url_timeout or url_retries."
        raise BadSample("download failed", f"{url}: {last_error}", fix)


def _read_body(response: "Response", url: str, bytes_wanted: int | None) -> bytes:
    content = bytearray()
    for piece in response.iter_content(_PIECE_BYTES):
        content += piece
        if bytes_wanted and len(content) >= bytes_wanted and not may_end_with_orientation(content):
            return bytes(content[:bytes_wanted])
        if len(content) > MAX_FILE_BYTES:
            raise too_large(url)
    return bytes(content)


def too_large(path: str) -> BadSample:
    return BadSample("file too large", f"{path} is over {MAX_FILE_BYTES:,} bytes", "Remove it.")
