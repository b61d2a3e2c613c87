"""From an entry of `data_dir` to the list of its shards."""

import glob
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ppdata.base.errors import ConfigError, DataError
from ppdata.base.urls import Url, is_web_url
from ppdata.sources.storage.files import Location, Storage, StoredFile

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_NUMBER_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")  # as in WebDataset's shard-{000..099}.tar
_MAX_NUMBERS_IN_A_RANGE = 1_000_000
_SPLIT_BY_WORD = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "eval": "test",
    "test": "test",
    "testing": "test",
}
_COMPRESSED_TAR_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
_THREADS = 16


def find_shards(entry: Location, suffix: str, storage: Storage) -> list[StoredFile]:
    """`entry` is a folder, one shard, a pattern with `*`, or a range of numbers. The order is the same everywhere."""
    try:
        if _NUMBER_RANGE.search(_address_of(entry)):
            return for_each(storage.describe, _expand_ranges(entry))
        if is_pattern(entry):
            return _shards_among(storage.files_matching(entry), entry, suffix)
        if not is_folder(entry, suffix):
            _refuse_compressed(entry)
            return [storage.describe(entry)]
        shards = _shards_among(storage.files_under(entry), entry, suffix)
    except FileNotFoundError as error:
        raise DataError(f"There is no {error.filename or error}. Check data_dir.") from None
    _check_is_one_split(shards, entry, suffix)
    return shards


def is_pattern(entry: Location) -> bool:
    if isinstance(entry, Path):
        return glob.has_magic(str(entry)) and not entry.exists()
    return "*" in entry.address and not is_web_url(entry.address)


def is_folder(entry: Location, suffix: str) -> bool:
    if isinstance(entry, Path):
        return entry.is_dir()
    return not entry.name.lower().endswith((suffix, *_COMPRESSED_TAR_SUFFIXES))


def for_each(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Like `map`, but with several requests under way at the same time."""
    executor = ThreadPoolExecutor(_THREADS)
    try:
        return list(executor.map(function, items))
    finally:
        executor.shutdown(cancel_futures=True)


def _address_of(location: Location) -> str:
    return location.address if isinstance(location, Url) else location.as_posix()


def _expand_ranges(entry: Location) -> list[Location]:
    address = _address_of(entry)
    match = _NUMBER_RANGE.search(address)
    if match is None:
        return [entry]
    first, last = match.groups()
    numbers = range(int(first), int(last) + 1)
    if not 0 < len(numbers) <= _MAX_NUMBERS_IN_A_RANGE:
        raise ConfigError(f"{entry}: the range must go upward, and have at most {_MAX_NUMBERS_IN_A_RANGE:,} numbers.")
    locations = []
    for number in numbers:
        expanded = address[: match.start()] + str(number).zfill(len(first)) + address[match.end() :]
        locations += _expand_ranges(type(entry)(expanded))
    return locations


def _path_inside(file: StoredFile, folder: Location) -> str:
    return _address_of(file.location).removeprefix(_address_of(folder))


def _shards_among(files: list[StoredFile], entry: Location, suffix: str) -> list[StoredFile]:
    shards = []
    for file in files:
        is_hidden = file.location.name.startswith(".") or (not is_pattern(entry) and "/." in _path_inside(file, entry))
        if is_hidden:
            continue
        if suffix == ".tar":
            _refuse_compressed(file.location)
        if file.location.name.lower().endswith(suffix):
            shards.append(file)
    if not shards:
        raise DataError(f"There is no {suffix} file in {entry}. Check data_dir.")
    return sorted(shards, key=lambda shard: _address_of(shard.location))


def _refuse_compressed(location: Location) -> None:
    if location.name.lower().endswith(_COMPRESSED_TAR_SUFFIXES):
        raise DataError(f"{location} is compressed, so it cannot be read in pieces. Decompress it to a .tar file.")


def _check_is_one_split(shards: list[StoredFile], folder: Location, suffix: str) -> None:
    """Hugging Face keeps train-00000.parquet and test-00000.parquet in one folder. Training must not get both."""
    name_by_splits = {}
    for shard in shards:
        name = _path_inside(shard, folder).lstrip("/")
        words = re.findall("[a-z]+", name.lower())
        splits = frozenset(_SPLIT_BY_WORD[word] for word in words if word in _SPLIT_BY_WORD)
        if splits:
            name_by_splits[splits] = name
    if len(name_by_splits) > 1:
        first, second, *_ = name_by_splits.values()
        raise ConfigError(
            f"{folder} has the shards of several splits, such as {first} and {second}. Choose one with a subfolder "
            f"or a pattern, as in {folder / f'train*{suffix}'}. To use them all, write {folder / f'**/*{suffix}'}."
        )
