import pickle
from contextlib import closing
from functools import partial

import pytest

from ppdata.base.sharing import create_shared_bytes, create_shared_lock
from ppdata.loader.processes import ProcessGroup
from tests.helpers import needs_linux

FAR = 1 << 30


@pytest.mark.parametrize("start", ["fork", "spawn", "macos"], indirect=True)
def test_a_worker_shares_bytes_and_its_death_frees_the_lock(start):
    def write_and_hold(block, lock, connection):
        with lock:
            block.commit(FAR, 5)
            block.mapping[FAR : FAR + 5] = b"hello"
            connection.send(None)
            connection.recv()

    block, lock = create_shared_bytes(FAR + 5), create_shared_lock()
    with closing(ProcessGroup(partial(write_and_hold, block, lock))) as group:
        group.start().connection.recv()
    with lock:
        block.commit(FAR, 5)
        assert block.mapping[FAR:] == b"hello"


def test_other_pickling_is_refused():
    with pytest.raises(TypeError, match="only to ppdata's own workers"):
        pickle.dumps(create_shared_bytes(1))


@needs_linux
def test_a_name_fits_into_the_31_characters_of_macos(monkeypatch):
    from ppdata.base.sharing import posix

    names = []
    unlink = posix._posixshmem.shm_unlink
    monkeypatch.setattr(posix._posixshmem, "shm_unlink", lambda name: names.append(name) or unlink(name))
    posix.PosixBytes.create(1, "a purpose that has a very long name", copy_on_write=False)
    assert len(names) == 1 and len(names[0]) <= 31
