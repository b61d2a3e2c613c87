"""The errors that ppdata raises. Each message gives the wrong value and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches

from ppdata.base.urls import without_secrets


class PpdataError(Exception):
    """The base class of every error that a user can fix. Its message never shows the secrets of a URL."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(without_secrets(each) if isinstance(each, str) else each for each in arguments))


class ConfigError(PpdataError, ValueError):
    """A setting is missing or unknown, has a wrong value, or contradicts another setting."""


class UnknownKey(ConfigError):
    """A section has a key that nothing reads."""


class DataError(PpdataError, RuntimeError):
    """A dataset cannot be read, or too many of its samples are bad."""


class StorageError(DataError):
    """The storage has failed, and no sample is at fault. The run can resume when the cause is gone."""


class AccessDenied(StorageError):
    """The storage has refused a request, or there are no credentials for it."""


class WorkerError(PpdataError, RuntimeError):
    """A worker process failed, and starting a new worker does not help."""


class FileInUse(PpdataError, PermissionError):
    """Windows refuses to replace a file or a folder, most likely because another program has it open."""


class BadSample(PpdataError):
    """One sample cannot be used. An operator or a dataset raises this, and the loader counts it.

        raise BadSample("label too long", f"it has {len(label)} characters", "Raise max_text_length.")

    Attributes:
        reason: a few words. Samples are counted by this text, so it must not vary from sample to sample.
        detail: what is wrong with this very sample.
        fix: a sentence that tells the user what to do.
    """

    def __init__(self, reason: str, detail: str = "", fix: str = "") -> None:
        super().__init__(reason, detail, fix)
        self.reason = reason
        self.detail = without_secrets(detail) if isinstance(detail, str) else detail
        self.fix = fix

    def __str__(self) -> str:
        message = self.reason
        if self.detail:
            message += f": {self.detail}"
        if self.fix:
            message += f". {self.fix}"
        return message


class Rejected(BadSample):
    """A user's or a checkout's operator refused a sample. With other random draws, it may take the same sample."""


def suggest(name: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name nearest to `name`. If none is near, the sentence lists them all."""
    by_lower_case = {spelling.lower(): spelling for spelling in sorted(known)}
    if not by_lower_case:
        return "There is nothing to choose from."
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Valid: {', '.join(by_lower_case.values())}."
