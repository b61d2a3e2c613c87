"""The folder in which a machine keeps what it has fetched. All its ranks, workers and runs share it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import StorageError

MEGABYTE = 1 << 20
DEFAULT_CACHE_MB = 10_000
SHARE_KEPT_WHEN_FULL = 0.9  # looking through the folder is slow, so each time makes room for many pieces
_LAYOUT = "ppdata-shards-1"  # a release that stores other things must use another name
_LOCK_NAME_LENGTH = 3  # pieces share 4,096 lock files, because a lock file cannot be deleted safely
_SECONDS_TO_WAIT_FOR_ANOTHER_FETCH = 30
_POLL_SECONDS = 0.01


def name_for(*parts: object) -> str:
    """The name of a file in the cache. It does not show its parts, so they may hold secrets."""
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


class ShardCache:
    """Holds pieces of at most `max_bytes` in all, and deletes the oldest ones to make room.

    Any piece may vanish at any time. A reader then asks for it again.
    """

    def __init__(self, folder: Path | None, max_bytes: int) -> None:
        self.folder = (folder or user_cache_path("ppdata")).absolute() / _LAYOUT
        self.max_bytes = max_bytes

    def path_of(self, name: str) -> Path:
        return self.folder / "pieces" / name

    def path_of_scan(self, name: str) -> Path:
        return self.folder / "scans" / name

    def fill(self, name: str, fetch: Callable[[], Sequence[bytes]], waits: bool = True) -> bool:
        """Store what `fetch` gives, unless the piece is there. Only one process at a time fetches a piece.

        Without `waits`, this returns False at once if another thread or process may be fetching it.
        """
        if self._mark_as_used(name):
            return True
        with self._explaining_errors():
            lock = self._lock(name[:_LOCK_NAME_LENGTH])
            try:
                lock.acquire(_SECONDS_TO_WAIT_FOR_ANOTHER_FETCH if waits else 0, _POLL_SECONDS)
            except Timeout:
                # The other process may hang or be suspended. Fetching a piece twice does no harm.
                if not waits:
                    return False
            try:
                if not self._mark_as_used(name):
                    self._store(name, fetch())
            finally:
                lock.release()
        return True

    def discard(self, name: str) -> None:
        with suppress(OSError):
            self.path_of(name).unlink()

    def remembered(self, name: str, compute: Callable[[], bytes]) -> Path:
        """The file with the result of a scan. Such files are small, and are never deleted."""
        path = self.path_of_scan(name)
        if not path.exists():
            with self._explaining_errors(), self._lock(f"scan-{name[:_LOCK_NAME_LENGTH]}"):
                if not path.exists():
                    content = compute()
                    with replacing(path) as draft:
                        draft.write_bytes(content)
        return path

    def _mark_as_used(self, name: str) -> bool:
        """Returns whether the piece is there."""
        try:
            os.utime(self.path_of(name))
        except OSError:
            return False
        return True

    def _lock(self, name: str) -> FileLock:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the data may be private
        (self.folder / "locks").mkdir(exist_ok=True)
        return FileLock(str(self.folder / "locks" / name))

    def _store(self, name: str, parts: Sequence[bytes]) -> None:
        size = sum(map(len, parts))
        if size > self.max_bytes:
            raise StorageError(f"A piece of a shard has {size / MEGABYTE:.1f} MB. Raise cache_mb above that.")
        path = self.path_of(name)
        # Each writer has its own draft, so pieces cannot mix even where locks do not hold, as on some network disks.
        # A draft that a killed process leaves is deleted like any old piece.
        draft = path.with_suffix(f".{uuid4().hex}")
        lock = self._lock("writing")
        with lock.acquire(-1, _POLL_SECONDS):
            if path.exists():
                return
            path.parent.mkdir(exist_ok=True)
            self._reserve(size)
            try:
                with draft.open("wb") as file:
                    file.writelines(parts)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _reserve(self, size: int) -> None:
        """The count of used bytes is raised before a piece is written. So after a crash, it is never too low."""
        counter = self.folder / "used-bytes"
        counter.touch()
        with counter.open("r+b") as file:
            count = file.read(8)
            used = int.from_bytes(count, "little")
            if len(count) < 8 or used + size > self.max_bytes:
                used = self._delete_oldest(int(self.max_bytes * SHARE_KEPT_WHEN_FULL) - size)
            file.seek(0)
            file.write((used + size).to_bytes(8, "little"))

    def _delete_oldest(self, bytes_to_keep: int) -> int:
        """Returns how many bytes are left."""
        pieces = []
        for path in (self.folder / "pieces").iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                pieces.append((status.st_mtime_ns, status.st_size, path))
        used = sum(size for _, size, _ in pieces)
        for _, size, path in sorted(pieces):
            if used <= bytes_to_keep:
                break
            with suppress(PermissionError):  # Windows cannot delete a file while somebody reads it
                path.unlink(missing_ok=True)
                used -= size
        return used

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot write to the cache {self.folder}: {error.strerror or error}. Make room on that disk, lower "
                "the dataset's cache_mb, or set its cache_dir to another disk. Then resume the run."
            ) from None
