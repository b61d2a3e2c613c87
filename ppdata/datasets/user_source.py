"""Running a user's subclass of `Source`.

An exception in ppdata's own sources is a bug, and stops the run. One in a user's source makes a bad sample.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, cast
from zlib import crc32

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError, Rejected
from ppdata.base.random_keys import global_generators_preserved, seed_global_generators
from ppdata.base.samples import Record
from ppdata.datasets.global_random import names_global_generator, state_of_global_generators
from ppdata.imaug.base import DECODED
from ppdata.imaug.user_operators import call_user_code
from ppdata.sources.base import Source

# Saved loader states hold a checksum of the trial records' labels, so this number must never change.
_TRIAL_RECORDS = 16
_IMMUTABLE_TYPES = (bytes, str, int, float)


def call_user_reader(name: str, context: Context, function: Callable[..., Any], *arguments: object) -> Any:
    """If the function raises or returns None, this raises `BadSample`."""
    try:
        return call_user_code(name, context, function, *arguments)
    except Rejected as problem:
        # A rejected sample is tried again with other random draws. That makes sense only for an operator:
        # a dataset's refusal is about its data, and reading may be slow.
        raise BadSample(problem.reason, problem.detail, problem.fix) from problem.__cause__


def trial_indices(count: int) -> list[int]:
    """A few indices that are spread evenly. Of 160 records, these are 0, 10, 20 and so on."""
    trials = min(count, _TRIAL_RECORDS)
    return [count * number // trials for number in range(trials)]


class UserSource(Source):
    """Stands between a user's source and the rest of ppdata.

    It reads a few trial records at the start. They show which keys a record has, whether the images are already
    decoded, and whether `read` draws from `random` or `numpy.random`.
    """

    def __init__(self, source: Source, where: str) -> None:
        self.source = source
        # Optional methods and `keys` are looked up on the class, since `self.label` or `self.keys` may be user's data.
        self._class = type(source)
        self._class_name = self._class.__name__
        for method in ("__len__", "read"):
            if not self._overrides(method):
                raise ConfigError(f"{where}: {self._class_name} is a Source, so it needs a method `{method}`.")
        self.name = source.name = str(source.name or f"{where} ({self._class_name})")
        self.notices = source.notices
        self._count = len(source)
        self._required_keys: Sequence[str] = ()
        self._seeds_global_generators = False

        records, has_drawn = self._read_trial_records()
        self.keys = self._keys_of(records)
        self._required_keys = [key for key in ("image", "label") if key in (self.keys or ())]
        self._labels_checksum = _checksum_of_labels(records)
        # All threads share the global generators, so their draws would depend on timing.
        uses_global_generators = has_drawn or names_global_generator(self._class)
        self.max_read_threads = 0 if uses_global_generators else source.max_read_threads
        self._seeds_global_generators = self.max_read_threads == 0

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Record:
        given = self._call(context, self.source.read, index, context)
        if not isinstance(given, dict):
            raise ConfigError(
                f"{self._class_name}.read must return a dict with `image` and `label`, but gave {given!r:.80}."
            )
        for key in self._required_keys:
            if given.get(key) is None:
                raise BadSample(f"missing {key}", f"the record has no {key!r}", "Add it, or remove the record.")
        if isinstance(given.get("label"), bytes):
            raise ConfigError(f"{self._class_name}.read gave bytes as `label`, but it must be a str. Call .decode().")
        record = {key: value if type(value) in _IMMUTABLE_TYPES else _copy_of(value) for key, value in given.items()}
        if "img_path" not in record:
            record["img_path"] = self.locate(index)
        record.setdefault("filename", record["img_path"])
        return cast("Record", record)

    def label(self, index: int) -> Any:
        if self._overrides("label"):
            return self._call(Context(0), self._class.label, self.source, index)
        record = self.read(index, Context(0))
        if "label" not in record:
            raise BadSample("missing label", "the record has no 'label'")
        return record["label"]

    def image_size(self, index: int) -> tuple[int, int] | None:
        if self._overrides("image_size"):
            with suppress(BadSample):  # the image's header may still have the size
                return self._call(Context(0), self._checked_image_size, index)
        return None

    def locate(self, index: int) -> str:
        # A location is most needed for a damaged record, and that is where the user's method may fail.
        try:
            return str(self._class.locate(self.source, index))
        except Exception:
            return super().locate(index)

    def fingerprint(self, state_version: int) -> int:
        if self._overrides("fingerprint"):
            return int(self._class.fingerprint(self.source, state_version))
        return crc32(b"%d" % self._count, self._labels_checksum)

    def image_name(self, index: int, record: Record) -> str | None:
        return self._class.image_name(self.source, index, record)

    def _overrides(self, attribute: str) -> bool:
        return getattr(self._class, attribute) is not getattr(Source, attribute)

    def _call(self, context: Context, function: Callable[..., Any], *arguments: object) -> Any:
        if not self._seeds_global_generators:
            return call_user_reader(self._class_name, context, function, *arguments)
        with global_generators_preserved():
            seed_global_generators(context.rng)
            return call_user_reader(self._class_name, context, function, *arguments)

    def _checked_image_size(self, index: int) -> tuple[int, int] | None:
        size = self._class.image_size(self.source, index)
        if size is None:
            return None
        height, width = map(int, size)
        return (height, width) if min(height, width) > 0 else None

    def _read_trial_records(self) -> tuple[list[Record], bool]:
        """The good ones among the trial records, and whether reading them drew from a global generator."""
        records = []
        with global_generators_preserved():
            seed_global_generators(Context(0).rng)  # so that every run finds the same labels
            state_before = state_of_global_generators()
            for index in trial_indices(self._count):
                with suppress(BadSample):  # it is reported when a batch reads it
                    records.append(self.read(index, Context(index)))
            return records, state_of_global_generators() != state_before

    def _keys_of(self, records: list[Record]) -> list[str] | None:
        if not records or self._class.keys is None:
            return None
        keys = {key for record in records for key in record}
        if self._overrides("keys") and isinstance(self._class.keys, list | tuple):
            keys.update(self._class.keys)
        if any(isinstance(record.get("image"), np.ndarray) for record in records):
            keys.add(DECODED)
        return list(keys)


def _copy_of(value: object) -> object:
    """A user's operator may write into a value, and the source may give the same object again."""
    if isinstance(value, bytearray | memoryview):  # some database drivers give these in place of bytes
        return bytes(value)
    return deepcopy(value)


def _checksum_of_labels(records: list[Record]) -> int:
    """Only texts and whole numbers count, since other objects may print differently in each run."""
    labels = [record.get("label") for record in records]
    texts = [str(label) for label in labels if isinstance(label, str | int)]
    return crc32("\n".join(texts).encode(errors="replace"))
