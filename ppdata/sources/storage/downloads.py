"""Downloading whole files over HTTP. This needs no extra, unlike the storage that fsspec reads."""

from functools import partial
from typing import TYPE_CHECKING

from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.pixels.codecs.headers import may_end_with_orientation
from ppdata.sources.storage.per_thread import PerThread
from ppdata.sources.storage.retries import PassingFailure, Patience, denied, is_worth_retrying

if TYPE_CHECKING:
    from requests import Response, Session

_PIECE_BYTES = 1 << 16
_STATUSES_OF_A_DENIAL = (401, 403, 407)


class Downloader:
    """Downloads files, and tries again after a failure that may pass. Any process and thread may use it."""

    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self._sessions: PerThread[Session] = PerThread()

    def download(self, url: str, bytes_wanted: int | None = None) -> bytes:
        """The whole file. With `bytes_wanted`, it may be only that many bytes from the file's start.

        A wrong URL raises `BadSample`. An outage or a denial raises `StorageError`, since no sample is at fault.
        """
        return self._patience.keep_trying(partial(self._download_once, url, bytes_wanted), url)

    def _download_once(self, url: str, bytes_wanted: int | None) -> bytes:
        import requests  # importing it takes a tenth of a second, and few runs need it

        session = self._sessions.get(requests.Session)
        try:
            with session.get(url, timeout=self._patience.timeout, stream=True) as response:
                response.raw.enforce_content_length = True  # urllib3 1 would take a cut-off reply for a whole one
                _check_status(response.status_code, url)
                return _read_body(response, url, bytes_wanted)
        except (ValueError, requests.TooManyRedirects) as error:
            raise _wrong_url(url, type(error).__name__) from None
        except requests.RequestException as error:
            raise PassingFailure(f"{type(error).__name__}: {error}") from None


def _check_status(status: int, url: str) -> None:
    if is_worth_retrying(status):
        raise PassingFailure(f"status {status}")
    if status in _STATUSES_OF_A_DENIAL:
        raise denied(url, f"status {status}")
    if status >= 400:
        raise _wrong_url(url, f"status {status}")


def _wrong_url(url: str, cause: str) -> BadSample:
    return BadSample("download failed", f"{url} ({cause})", "Check the URL.")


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
