import os

import pytest

from ppdata import DataError, LMDBDataSet, build_dataloader
from ppdata.sources.lmdb_writer import write_lmdb
from tests.helpers import DECODE, Words, config_for, digests, labels_in, labels_of


def test_same_batches_as_the_label_file_even_when_opened_twice(words, tmp_path):
    config = config_for(words.to_lmdb(tmp_path / "db"), num_workers=2)
    with build_dataloader(config, "Train") as first, build_dataloader(config, "Train") as second:
        assert digests(first) == digests(second) == digests(build_dataloader(config_for(words.section()), "Train"))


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
