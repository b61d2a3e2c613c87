"""Requests to any storage that fsspec knows. fsspec's own settings give the endpoint and the credentials."""

import errno
import os
import sys
from collections.abc import Callable
from threading import Lock, get_ident
from typing import Any, TypeVar

from ppdata.base.errors import ConfigError, StorageError
from ppdata.base.urls import Url, is_web_url
from ppdata.sources.storage.retries import PassingFailure, Patience, denied, is_worth_retrying

T = TypeVar("T")
# Takes a file system of fsspec, a path in it, and the keywords to pass on to its method.
Request = Callable[[Any, str, dict[str, float]], T]

_SLOWEST_BYTES_PER_SECOND = 100_000  # a large request gets this much time on top of url_timeout
_NAMES_OF_MISSING_CREDENTIALS = ("NoCredentialsError", "PartialCredentialsError", "ProfileNotFound")
_S3_SCHEMES = ("s3", "s3a")

# By process, server and thread. A forked child never uses its parent's clients, but it must keep them. If Python
# collected one, that would close connections which the parent still uses.
_clients: dict[tuple[int, str, int | None], Any] = {}
_locks_by_process: dict[int, Lock] = {}


def ask(url: Url, request: Request[T], patience: Patience, expected_bytes: int = 0) -> T:
    """Make a request, again and again while it fails for a reason that may pass.

    It raises `FileNotFoundError` for a missing file, and `StorageError` for a denial or a lasting outage.
    """
    timeout = patience.timeout + expected_bytes / _SLOWEST_BYTES_PER_SECOND

    def ask_once() -> T:
        try:
            client = _client_for(url)
            keywords = {"timeout": timeout} if client.async_impl else {}
            return request(client, client._strip_protocol(url.address), keywords)
        except (PassingFailure, ConfigError, StorageError):
            raise
        except Exception as error:  # each kind of storage has exceptions of its own
            raise _translated(error, url) from None

    return patience.keep_trying(ask_once, str(url))


def _forget_parents_event_loop() -> None:
    """A fork does not copy the thread that runs fsspec's requests. Older releases of fsspec would wait for it."""
    if "fsspec.asyn" in sys.modules:
        sys.modules["fsspec.asyn"].reset_lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_event_loop)


def _client_for(url: Url) -> Any:
    process = os.getpid()
    scheme, _, rest = url.address.partition("://")
    server = f"{scheme}://{rest.partition('/')[0]}"
    with _locks_by_process.setdefault(process, Lock()):
        client = _clients.get((process, server, None)) or _clients.get((process, server, get_ident()))
        if client is None:
            client = _create_client(url, scheme)
            thread = None if client.async_impl else get_ident()  # only the asynchronous ones are safe to share
            _clients[process, server, thread] = client
    return client


def _create_client(url: Url, scheme: str) -> Any:
    if scheme in _S3_SCHEMES:
        _check_starts_with_a_bucket(url)
    # A signature is valid only for the URL exactly as it is written.
    settings = {"encoded": True} if is_web_url(url.address) else {}
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        extra = "s3" if scheme in _S3_SCHEMES else "remote"
        raise ConfigError(
            f"Reading {url} needs a package that is missing ({error}). Install ppdata with its [{extra}] extra, "
            f"and fsspec's package for {scheme}://."
        ) from None
    except ValueError:
        raise ConfigError(f"{url}: fsspec knows no storage called {scheme!r}. Check the URL.") from None
    client, _ = fsspec.core.url_to_fs(url.address, skip_instance_cache=True, use_listings_cache=False, **settings)
    return client


def _check_starts_with_a_bucket(url: Url) -> None:
    """The client would take the keys in `s3://KEY:SECRET@bucket` for the bucket's name, and show them in its error."""
    bucket = url.address.partition("://")[2].partition("/")[0]
    is_access_point = bucket.startswith("arn:")
    if "@" in bucket or (":" in bucket and not is_access_point):
        raise ConfigError(
            "An S3 URL has keys or a server in place of its bucket. Write it as s3://bucket/path. Put the keys into "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the server into AWS_ENDPOINT_URL."
        )


def _translated(error: Exception, url: Url) -> Exception:
    # fsspec reports any failure of an HTTP server as a missing file. The real failure is the cause.
    if isinstance(error, FileNotFoundError) and is_web_url(url.address) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    description = f"{type(error).__name__}: {error}".rstrip(": ")
    status = _status_of(error)
    if status is not None and is_worth_retrying(status):
        return PassingFailure(description)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, "there is no such file", str(url))
    lacks_credentials = type(error).__name__ in _NAMES_OF_MISSING_CREDENTIALS
    if isinstance(error, PermissionError) or status in (401, 403) or lacks_credentials:
        return denied(str(url), description)
    is_malformed = type(error).__name__ == "ParamValidationError"  # such as a bucket's name with a space
    if isinstance(error, TypeError | NotImplementedError) or is_malformed:
        return ConfigError(f"Cannot read {url} ({description}). Check the URL and fsspec's settings.")
    return PassingFailure(description)


def _status_of(error: Exception) -> int | None:
    """The HTTP status, under aiohttp's name for it or under that of gcsfs."""
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None
