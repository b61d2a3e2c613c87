"""Reading values from an LMDB, from any process and thread, also while another program appends to it."""

import mmap
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import lmdb
import numpy as np

from ppdata.base.errors import DataError
from ppdata.base.paths import identity_of
from ppdata.base.resources import usable_memory
from ppdata.sources.storage.lmdb_pages import find_large_values, find_leaves

DATA_FILE = "data.mdb"

# From the bytes of a data file and some keys, to offsets and sizes in that file.
_FindPlaces = Callable[[np.ndarray, Sequence[bytes]], list[tuple[int, int]]]

# By the identity of the data file. From version 2.3, lmdb refuses to open a file twice in one process.
_open_readers: weakref.WeakValueDictionary[Hashable, "LMDBReader"] = weakref.WeakValueDictionary()


class LMDBReader:
    """One open LMDB. It takes no lock on the file, so it works on read-only storage. Get one from `open_lmdb`.

    All reads share one transaction, and workers inherit it. A transaction for each read would be simpler, but lmdb
    1.7 and 1.8 corrupt the heap when a forked process frees a transaction.
    """

    def __init__(self, path: Path, readahead: bool) -> None:
        self.path = path
        # With `readahead`, the whole file is soon in memory, and hints would only cost time. Only Linux takes them.
        self.takes_hints = not readahead and hasattr(os, "posix_fadvise")
        self._file = _data_file(path).open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._size_when_mapped = self._file_size()
        self.environment = lmdb.open(str(path), subdir=path.is_dir(), readonly=True, lock=False, readahead=readahead)
        self._ended_transactions: list[lmdb.Transaction] = []  # we keep them, so that no worker frees them
        self._forget_other_threads()
        self._begin_transaction()

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        """The value of each key, or None for a key that is absent. Damage raises `lmdb.Error`."""
        while True:
            with self._lock:
                self.check_size()
                if self._was_written_to():
                    self._renew_transaction()
                transaction = self._transaction
                commit_number = self._commit_number
                self._reads_under_way.append(None)
            # A writer does not know about us, so it may reuse the pages that our transaction reads.
            # What we read counts only if nothing was written meanwhile.
            try:
                values = [transaction.get(key) for key in keys]
                if self._last_commit_number() == commit_number:
                    return values
            except lmdb.Error:
                if self._last_commit_number() == commit_number:
                    raise
            finally:
                self._reads_under_way.pop()

    def ask_for_leaves(self, keys: Sequence[bytes]) -> None:
        """Have the system start reading the pages that hold these keys and their small values."""
        self._ask_for(find_leaves, keys)

    def ask_for_large_values(self, keys: Sequence[bytes]) -> None:
        """Have the system start reading the other values. This waits for the leaves, so ask for those first."""
        self._ask_for(find_large_values, keys)

    def _ask_for(self, find: _FindPlaces, keys: Sequence[bytes]) -> None:
        # The file is mapped anew each time, so the map always has the file's present size.
        with suppress(OSError, ValueError):  # If the file has a problem, reading the values reports it.
            mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
            mapping.madvise(mmap.MADV_RANDOM)
            for offset, size in find(np.frombuffer(mapping, np.uint8), keys):
                os.posix_fadvise(self._file.fileno(), offset, size, os.POSIX_FADV_WILLNEED)

    def check_size(self) -> None:
        """Reading past the end of a mapped file would kill the process with SIGBUS."""
        size = self._file_size()
        if size < self._used_bytes:
            raise DataError(
                f"{self._file.name} is cut off: it has {size} of {self._used_bytes} bytes. "
                "It was cut short in a copy, or overwritten during the run. Copy it again."
            )

    def _file_size(self) -> int:
        return self._file.seek(0, os.SEEK_END)

    def _last_commit_number(self) -> int:
        return self.environment.info()["last_txnid"]

    def _was_written_to(self) -> bool:
        return self._last_commit_number() != self._commit_number

    def _begin_transaction(self) -> None:
        while True:
            try:
                info = self.environment.info()
                # Windows maps only what the file had at that time. lmdb does not notice, and would crash beyond it.
                if sys.platform == "win32" and self._file_size() > self._size_when_mapped:
                    self._map_again()
                self._transaction = self.environment.begin()
                break
            except lmdb.MapResizedError:
                self._map_again()
        self._commit_number = info["last_txnid"]
        self._used_bytes = (info["last_pgno"] + 1) * self.environment.stat()["psize"]

    def _map_again(self) -> None:
        self._size_when_mapped = self._file_size()
        self.environment.set_mapsize(self._size_when_mapped)

    def _renew_transaction(self) -> None:
        # A new transaction may need a new memory map, and the reads of other threads still use the old map.
        while self._reads_under_way:
            time.sleep(0.001)
        self._transaction.abort()
        self._ended_transactions.append(self._transaction)
        self._begin_transaction()
        self.check_size()

    def _forget_other_threads(self) -> None:
        self._lock = threading.Lock()
        # Only the length of this list matters. Unlike a number, it can be changed without the lock.
        self._reads_under_way: list[None] = []


def open_lmdb(path: Path, readahead: bool) -> LMDBReader:
    """Open an LMDB's folder or its data file.

    With `readahead`, the system also reads the neighbors of each page. That helps only if they stay in memory.
    """
    try:
        identity = identity_of(_data_file(path))
        reader = _open_readers.get(identity) or LMDBReader(path, readahead)
    except (lmdb.Error, OSError) as error:
        raise DataError(f"Cannot open the LMDB {path}: {error}") from None
    reader.check_size()
    _open_readers[identity] = reader
    return reader


def fit_in_memory(paths: Iterable[Path]) -> bool:
    """Whether these LMDBs, together with those that are open, can stay in the system's file cache."""
    open_paths = [reader.path for reader in _open_readers.values()]
    sizes = {}  # by identity, so that no file counts twice
    for path in (*paths, *open_paths):
        with suppress(OSError):  # `open_lmdb` reports this later
            file = _data_file(path)
            sizes[identity_of(file)] = file.stat().st_size
    return sum(sizes.values()) <= usable_memory() // 2


def _data_file(path: Path) -> Path:
    return path / DATA_FILE if path.is_dir() else path


def _after_fork() -> None:
    """A fork copies no threads, so nothing would ever release what they hold."""
    for reader in _open_readers.values():
        reader._forget_other_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
