"""The errors that ppdata raises. Each message gives the offending value and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class PpdataError(Exception):
    """Base of every error that users can mend."""


class ConfigError(PpdataError, ValueError):
    """A setting is missing, unknown or at odds with another."""


class UnknownKey(ConfigError):
    """A section has a key that nothing reads."""


class DataError(PpdataError, RuntimeError):
    """A dataset cannot be read, or too much of it is bad."""


class WorkerError(PpdataError, RuntimeError):
    """A worker process failed in a way that a new one does not mend."""


class BadSample(PpdataError):
    """One sample is unusable. Samples are counted by `reason`, so what varies belongs in `detail`."""

    def __init__(self, reason: str, detail: str = "", fix: str = "") -> None:
        super().__init__(reason, detail, fix)
        self.reason = reason
        self.detail = detail
        self.fix = fix

    def __str__(self) -> str:
        return self.reason + (f": {self.detail}" if self.detail else "") + (f". {self.fix}" if self.fix else "")


class Rejected(BadSample):
    """A user's or a checkout's operator refused a sample. With other random draws, it may take the same sample."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence with the nearest valid spelling of `name`, or with all of them if none is near."""
    spellings = {spelling.lower(): spelling for spelling in sorted(known)}
    if nearest := get_close_matches(str(name).lower(), spellings, n=1):
        return f"Did you mean {spellings[nearest[0]]!r}?"
    return f"Valid: {', '.join(spellings.values())}." if spellings else "It takes none."
