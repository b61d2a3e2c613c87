"""Trying a request again after a failure that may pass."""

import random
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ppdata.base.errors import AccessDenied, StorageError

T = TypeVar("T")

DEFAULT_TIMEOUT = 10  # seconds
DEFAULT_RETRIES = 8  # their pauses add up to about 50 seconds, which is enough for a server to restart
_FIRST_PAUSE_SECONDS = 0.25
_MAX_PAUSE_SECONDS = 16
# Many ranks fail at the same moment. Random pauses keep them from all coming back at the same moment too.
_pause_generator = random.SystemRandom()


class PassingFailure(Exception):
    """A request failed, but the same request may work later."""


class Patience(NamedTuple):
    """The settings `url_timeout` and `url_retries`."""

    timeout: float = DEFAULT_TIMEOUT
    retries: int = DEFAULT_RETRIES

    def keep_trying(self, request: Callable[[], T], url: str) -> T:
        """Call `request` until it raises no `PassingFailure`."""
        for attempt in range(self.retries + 1):
            if attempt > 0:
                pause = min(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1), _MAX_PAUSE_SECONDS)
                time.sleep(pause * _pause_generator.uniform(0.75, 1.25))
            try:
                return request()
            except PassingFailure as failure:
                last_failure = str(failure)
        raise StorageError(
            f"Cannot read {url} after {self.retries + 1} tries ({last_failure}). Check the server and the network, "
            "and then resume the run. To wait longer, raise the dataset's url_retries or url_timeout."
        )


def is_worth_retrying(status: int) -> bool:
    """Whether an HTTP status means a timeout, too many requests, or a fault of the server."""
    return status in (408, 429) or status >= 500


def denied(url: str, cause: str) -> AccessDenied:
    return AccessDenied(
        f"Access to {url} was denied ({cause}). Check the credentials and their permissions, or renew a signed URL. "
        "Then resume the run."
    )
