"""Hints that tell the system which pages of a large LMDB will be read."""

import os
from random import Random

import numpy as np
import pytest

from ppdata import build_dataloader
from ppdata.sources.lmdb_writer import write_lmdb
from ppdata.sources.storage import lmdb_reader
from ppdata.sources.storage.lmdb_pages import find_large_values, find_leaves
from tests.helpers import config_for, digests


@pytest.fixture(scope="module")
def entries():
    """Enough for a tree of several levels. The values are small and large, and the keys differ in length."""
    rng = Random(0)
    sizes = [12, 1500, 1500, 40_000]
    return {b"key-%d" % number: rng.randbytes(rng.choices(sizes, [9, 9, 9, 1])[0]) for number in range(3000)}


@pytest.fixture(scope="module")
def content(entries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write_lmdb(folder, entries.items())
    return (folder / "data.mdb").read_bytes()


def test_the_places_hold_the_keys_and_their_values(entries, content):
    file = np.frombuffer(content, np.uint8)
    for key, value in entries.items():
        ((offset, size),) = find_leaves(file, [key])
        large_values = [content[start : start + length] for start, length in find_large_values(file, [key])]
        if len(value) > size:
            assert key in content[offset : offset + size] and large_values == [value]
        else:
            assert key + value in content[offset : offset + size] and not large_values
    keys = list(entries)[:300]
    one_by_one = [place for key in keys for place in find_large_values(file, [key])]
    assert find_large_values(file, keys) == one_by_one


def test_a_damaged_file_gives_only_places_within_it(entries, content):
    rng = np.random.default_rng(0)
    for length in (0, 100, 5000, len(content) // 2, len(content)):
        file = np.frombuffer(content[:length], np.uint8).copy()
        tree = file[8192::7]
        tree[:] = rng.integers(0, 256, len(tree))
        for find in (find_leaves, find_large_values):
            assert all(0 < offset < length for offset, _ in find(file, list(entries)))


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="only Linux takes such hints")
@pytest.mark.parametrize("keys", [{}, {"validation_split": 0.2}])
def test_only_an_lmdb_that_does_not_fit_gets_hints_and_its_batches_are_the_same(words, tmp_path, monkeypatch, keys):
    hints = []
    monkeypatch.setattr(os, "posix_fadvise", lambda *arguments: hints.append(arguments))
    expected = digests(build_dataloader(config_for(words.to_lmdb(tmp_path / "fits") | keys), "Train"), 2)
    assert not hints
    monkeypatch.setattr(lmdb_reader, "usable_memory", lambda: 0)
    section = words.to_lmdb(tmp_path / "too_large") | keys
    for workers in ({"num_workers": 0}, {"num_workers": 2}, {"num_workers": 1, "start_method": "spawn"}):
        with build_dataloader(config_for(section, **workers), "Train") as loader:
            assert digests(loader, 2) == expected
    assert hints


@pytest.mark.parametrize("name", ["lmdb_crnn", "lmdb_mmocr"])
def test_lmdbs_of_other_projects(corpus, name):
    path = next((corpus / name).rglob("data.mdb"))
    content = path.read_bytes()
    file = np.frombuffer(content, np.uint8)
    for key, value in lmdb_reader.open_lmdb(path, readahead=True).environment.begin().cursor():
        places = find_leaves(file, [key]) + find_large_values(file, [key])
        assert any(value in content[offset : offset + size] for offset, size in places)
