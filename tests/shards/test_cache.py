"""The folder of fetched pieces."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import MagicMock

from ppdata.sources.shards import cache


def test_pieces_never_mix_where_locks_do_not_hold(tmp_path, monkeypatch):
    """Some network disks grant a lock to each machine that asks for it."""
    monkeypatch.setattr(cache, "FileLock", lambda path: MagicMock())
    shard_cache = cache.ShardCache(tmp_path, max_bytes=1000)
    both_are_writing = Barrier(2, timeout=30)

    class Parts(list):
        """It is read once for its size, and then again while its file is open."""

        def __iter__(self):
            both_are_writing.wait()
            return super().__iter__()

    def fill(name):
        return shard_cache.fill(name, lambda: Parts([name.encode()]))

    with ThreadPoolExecutor(2) as executor:
        assert all(executor.map(fill, ["first", "second"]))
    assert {path.name: path.read_text() for path in tmp_path.glob("*/pieces/*")} == {
        "first": "first",
        "second": "second",
    }
