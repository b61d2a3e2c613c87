import json
import os
import runpy

import lmdb
import pytest

from ppdata import ConfigError, DataError, LMDBDataSet, build_dataloader
from ppdata.sources import lmdb_writer
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb
from tests.helpers import DECODE, Words, config_for, digests, labels_in, labels_of, own_session, read_until


def test_same_batches_as_the_label_file_even_when_opened_twice(words, tmp_path):
    config = config_for(words.to_lmdb(tmp_path / "db"), num_workers=2)
    with build_dataloader(config, "Train") as first, build_dataloader(config, "Train") as second:
        assert digests(first) == digests(second) == digests(build_dataloader(config_for(words.section()), "Train"))


def test_lmdbs_on_a_drive_that_gives_every_file_the_number_0(tmp_path, monkeypatch):
    """Some network drives do that on Windows."""
    for name in "ab":
        Words(tmp_path / name, 1, name).to_lmdb(tmp_path / "tree" / name)
    real_stat = os.stat

    def stat(*arguments, **keywords):
        mode, _, *other_fields = real_stat(*arguments, **keywords)
        return os.stat_result([mode, 0, *other_fields])

    monkeypatch.setattr(os, "stat", stat)
    assert labels_in(config_for({"name": "LMDBDataSet", "data_dir": str(tmp_path / "tree")})) == ["a0", "b0"]


def test_a_tree_with_a_stray_folder_and_a_ratio(tmp_path, caplog):
    sets = [Words(tmp_path / name, 10, name) for name in "ab"]
    sets[0].to_lmdb(tmp_path / "tree" / "a")
    sets[1].to_lmdb(tmp_path / "tree" / "deeper" / "b")
    (tmp_path / "tree" / "stray").mkdir()
    dataset = {"name": "LMDBDataSet", "file_list": tmp_path / "tree"}
    assert labels_in(config_for(dataset)) == sets[0].labels + sets[1].labels
    assert "stray: skipped this folder" in caplog.text
    loader = build_dataloader(config_for({**dataset, "ratio_list": [0.5]}), "Train")
    loader.dataset.reset_data_lines(seed=2, epoch=2)
    assert len(set(labels_of(loader))) == 10


def test_a_truncated_lmdb_is_an_error_not_a_signal(words, tmp_path):
    section = words.to_lmdb(tmp_path / "db")
    os.truncate(tmp_path / "db" / "data.mdb", 30_000)
    with pytest.raises(DataError, match="cut off"):
        LMDBDataSet(section)


@pytest.mark.parametrize(
    ("entries", "message"),
    [({b"a": b"b"}, "num-samples"), ({b"num-samples": b"1", b"image-000000000": b""}, "count from 0")],
)
def test_other_layouts_are_refused(tmp_path, entries, message):
    write_lmdb(tmp_path / "db", entries.items())
    with pytest.raises(DataError, match=message):
        LMDBDataSet({"data_dir": tmp_path / "db"})


@pytest.mark.parametrize("name", ["lmdb_crnn", "lmdb_mmocr"])
def test_lmdbs_from_other_tools(corpus, name):
    samples = list(LMDBDataSet({"data_dir": corpus / name, "transforms": [DECODE]}))
    assert len(samples) == 10
    assert all(sample["image"].shape[2] == 3 and 0 < len(sample["label"]) < 25 for sample in samples)


READ_IN_WORKERS = """
import json, sys
from ppdata import build_dataloader

with build_dataloader(json.loads(sys.argv[1]), "Train") as loader:
    next(iter(loader))
    first_workers = loader.worker_pids
    count = sum(len(labels) for _ in range(50) for _, labels in loader)
    print("RESULT", count, len(first_workers), loader.worker_pids == first_workers)
"""


def test_workers_that_read_an_lmdb_keep_their_heap_whole(words, tmp_path):
    """This finds the fault of lmdb 1.7 and 1.8, in the environment that has one of those."""
    config = json.dumps(config_for(words.to_lmdb(tmp_path / "db"), num_workers=2))
    with own_session("-c", READ_IN_WORKERS, config, env={"PYTHONMALLOC": "debug"}) as child:
        assert read_until(child, "RESULT").split() == ["RESULT", "2000", "2", "True"]


APPEND = """
import sys, lmdb

with lmdb.open(sys.argv[1], map_size=1 << 30, sync=False) as environment:
    print("appending", flush=True)
    for number in range(41, 1541):
        with environment.begin(write=True) as transaction:
            transaction.put(b"image-%09d" % number, bytes(5000))
            transaction.put(b"label-%09d" % number, b"new")
            transaction.put(b"num-samples", b"%d" % number)
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_appending_during_a_run_changes_no_batch(words, tmp_path, workers):
    with build_dataloader(config_for(words.to_lmdb(tmp_path / "db"), num_workers=workers), "Eval") as loader:
        expected = digests(loader)
        with own_session("-c", APPEND, tmp_path / "db") as writer:
            read_until(writer, "appending")
            while writer.poll() is None:
                assert digests(loader) == expected
        assert writer.returncode == 0
        assert digests(loader, 10) == expected * 10
        assert not loader.stats.left_out
        assert len(LMDBDataSet({"data_dir": tmp_path / "db"})) == 1540


def loader_of_labels(path, labels):
    write_lmdb(path, recognition_entries((b"", label) for label in labels))
    return build_dataloader(config_for({"name": "LMDBDataSet", "data_dir": path}), "Train")


@pytest.mark.parametrize(("count", "changed"), [(1000, range(7, 8)), (120_000, range(60_001, 60_200))])
def test_a_saved_position_is_refused_when_labels_have_changed(tmp_path, count, changed):
    labels = [str(number) for number in range(count)]
    state = loader_of_labels(tmp_path / "first", labels).state_dict()
    assert state["version"] == 2
    loader_of_labels(tmp_path / "copy", labels).set_state_dict(state)
    for index in changed:
        labels[index] = "other"
    with pytest.raises(ConfigError, match="other data"):
        loader_of_labels(tmp_path / "changed", labels).set_state_dict(state)


@pytest.mark.parametrize(("version", "is_told"), [("1.8.1", False), ("2.3.0", False), ("3.0.0", True)])
def test_only_lmdb_3_is_told_which_format_to_write(monkeypatch, version, is_told):
    """Earlier versions refuse that argument."""
    monkeypatch.setattr(lmdb, "__version__", version)
    settings = runpy.run_path(lmdb_writer.__file__)["_OLD_FORMAT"]
    assert ("lib_version" in settings) == is_told
