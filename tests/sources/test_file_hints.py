"""Hints that tell the system which image files a batch will read."""

import os

import pytest

from ppdata import build_dataloader
from ppdata.sources.storage import read_ahead
from tests.helpers import config_for, digests

pytestmark = pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="only Linux takes such hints")
NEVER = 1e9


@pytest.fixture
def hinted_files(monkeypatch):
    paths = set()
    monkeypatch.setattr(read_ahead, "_SLOW_SECONDS", NEVER)
    monkeypatch.setattr(os, "posix_fadvise", lambda file, *_: paths.add(os.readlink(f"/proc/self/fd/{file}")))
    return paths


def test_only_files_on_a_disk_get_hints_and_the_batches_are_the_same(words, monkeypatch, hinted_files):
    config = config_for(words.section(), num_workers=0)
    monkeypatch.setattr(read_ahead, "_DISK_SECONDS", NEVER)
    expected = digests(build_dataloader(config, "Eval"))
    assert not hinted_files

    monkeypatch.setattr(read_ahead, "_DISK_SECONDS", -1)
    assert digests(build_dataloader(config, "Eval")) == expected
    assert hinted_files == {str(words.image(number)) for number in range(len(words.labels))}


def test_bad_lines_and_missing_files_are_still_only_bad_samples(words, monkeypatch, hinted_files):
    words.image(20).unlink()
    os.mkfifo(words.folder / "pipe.png")
    words.write([*words.lines, "no_label.png", "pipe.png\tw"])
    monkeypatch.setattr(read_ahead, "_DISK_SECONDS", -1)
    with build_dataloader(config_for(words.section(max_bad_ratio=0.5), num_workers=0), "Eval") as loader:
        labels = [label for _, batch_labels in loader for label in batch_labels]
    assert labels == [label for label in words.labels if label != "w20"]
    assert hinted_files
