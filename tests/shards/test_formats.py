"""Local shards: ours, and those of other programs."""

import errno
import json
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from ppdata import BadSample, ConfigError, DataError, ParquetDataSet, StorageError, TarDataSet
from ppdata.commands import main
from tests.helpers import DECODE, Words, config_for, keep, labels_of
from tests.shards.helpers import DATASET_BY_FORMAT, labels_from, loader_for, write_shards, write_tar

both_formats = pytest.mark.parametrize("format", ["tar", "parquet"])
PAGE = [{"transcription": "榆", "points": [[1, 1], [20, 1], [20, 15], [1, 15]]}]


def tar_labels(path, **keys):
    return [sample["label"] for sample in TarDataSet({"data_dir": path, **keys})]


@both_formats
def test_convert_keeps_every_image_and_label(words, tmp_path, format):
    words.labels[3] = ' 榆 "a" '
    words.write(f"img/{number}.png\t{label}" for number, label in enumerate(words.labels))
    assert not main(["convert", str(words.label_file), str(tmp_path / "out"), "--to", format, "--shard-mb", "1"])
    dataset = (TarDataSet if format == "tar" else ParquetDataSet)({"data_dir": tmp_path / "out"})
    expected = [(words.image(number).read_bytes(), label) for number, label in enumerate(words.labels)]
    assert [(sample["image"], sample["label"]) for sample in dataset] == expected
    assert not main(["convert", str(words.label_file), str(tmp_path / "out"), "--to", format, "--force"])


@both_formats
def test_check_preview_and_dict(words, tmp_path, format, capsys):
    section = write_shards(words, tmp_path / "shards", format)
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config_for(section)), "utf-8")
    assert not main(["check", section["data_dir"]])
    assert not main(["check", "-c", str(tmp_path / "config.yml")])
    assert not main(["preview", "-c", str(tmp_path / "config.yml"), "--out", str(tmp_path / "preview.png")])
    assert f"shard-000000.{format}:1: 'w0'" in capsys.readouterr().out
    assert not main(["dict", section["data_dir"], "--out", str(tmp_path / "dict.txt")])
    assert sorted((tmp_path / "dict.txt").read_text("utf-8").split()) == sorted("w0123456789")


@both_formats
def test_pages(words, tmp_path, format):
    words.labels = [json.dumps(PAGE)] * 3
    transforms = [DECODE, {"DetLabelEncode": None}, keep("polys")]
    section = write_shards(words, tmp_path / "shards", format) | {"transforms": transforms}
    assert [batch[0].tolist() for batch in loader_for(section)] == [[[PAGE[0]["points"]]] * 3]


@both_formats
def test_a_mix_with_multi_scale_batches(words, tmp_path, format):
    shards = write_shards(Words(tmp_path / "other", 40, "s"), tmp_path / "shards", format)
    mix = {"name": "BalancedDataSet", "datasets": [shards | {"batch_ratio": 1}, words.section(batch_ratio=1)]}
    batches = list(loader_for(mix, sampler={"scales": [[64, 32], [64, 48]], "first_bs": 8}))
    assert {images.shape[2] for images, _ in batches} == {32, 48}
    assert sorted(labels_of(batches)) == sorted([*words.labels, *(f"s{number}" for number in range(40))])


def test_validation_split_and_ratio_list(words, tmp_path):
    section = write_shards(words, tmp_path / "shards", "tar")
    parts = [labels_from(section | {"validation_split": 0.25}, mode) for mode in ("Train", "Eval")]
    assert len(parts[1]) == 10 and sorted(parts[0] + parts[1]) == sorted(words.labels)
    loader = loader_for(section | {"ratio_list": 0.5})
    first, second = set(labels_of(loader)), set(labels_of(loader))
    assert len(first) == len(second) == 20 and first != second


def test_a_substitute_comes_from_the_same_window(words, tmp_path):
    section = write_shards(words, tmp_path / "good", "tar") | {"shuffle_window": 10}
    window = labels_from(section, "Train")[:10]
    words.image(words.labels.index(window[0])).write_bytes(b"no image")
    section = write_shards(words, tmp_path / "bad", "tar") | {"shuffle_window": 10}
    labels = labels_from(section, "Train")
    assert len(labels) == 40 and Counter(labels[:10]).keys() == set(window[1:])


def test_a_state_fits_the_same_shards_elsewhere_but_no_others(words, tmp_path):
    loader = loader_for(write_shards(words, tmp_path / "a", "tar"))
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    moved = write_shards(words, tmp_path / "b", "tar")
    (tmp_path / "b" / "shards.ppindex").unlink()
    resumed = loader_for(moved)
    resumed.set_state_dict(state)
    assert labels_of(resumed) == labels_of(batches)
    with pytest.raises(ConfigError, match="shuffling"):
        loader_for(moved | {"shuffle_window": 4}).set_state_dict(state)
    words.labels[7] = "x7"
    with pytest.raises(ConfigError, match="other data"):
        loader_for(write_shards(words, tmp_path / "c", "tar")).set_state_dict(state)


def test_the_samples_of_other_tar_files(tmp_path):
    long_name = "榆" * 60
    members = [("README.md", b""), ("a/1.JPG", b"i"), ("a/._1.JPG", b""), ("a/1.gt.txt", b"\xef\xbb\xbfone\r\n")]
    members += [("2.json", b'{"text": "two", "other": 5}'), ("2.png", b"i")]
    members += [(f"{long_name}.png", b"i"), (f"{long_name}.json", json.dumps(PAGE).encode())]
    members += [("4.png", b"i"), ("4.txt", b""), ("4.png", b"i"), ("4.txt", b"again")]
    write_tar(tmp_path / "a.tar", members)
    assert tar_labels(tmp_path) == ["one", "two", json.dumps(PAGE, ensure_ascii=False), "", "again"]
    assert TarDataSet({"data_dir": tmp_path, "text_column": "other"})[1]["label"] == "5"


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ([("2.png", b"i")], "missing label"),
        ([("2.txt", b"a")], "missing image"),
        ([("2.png", b"i"), ("2.txt", b"\xff")], "undecodable label"),
        ([("2.png", b"i"), ("2.json", b"{")], "malformed label"),
    ],
)
def test_a_bad_sample_in_a_tar_file(tmp_path, members, reason):
    write_tar(tmp_path / "a.tar", [("1.png", b"i"), ("1.txt", b"a"), *members])
    with pytest.raises(BadSample, match=rf"{reason}: .*a.tar:2"):
        tar_labels(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("1.png 2.png 1.txt 2.txt", "do not follow each other"),
        ("1.png 1.cls", r"end in \['cls', 'png'\]"),
        ("1.png 1.mask.png 1.txt", "several images"),
    ],
)
def test_a_tar_file_with_another_layout(tmp_path, names, message):
    write_tar(tmp_path / "a.tar", [(name, b"x") for name in names.split()])
    with pytest.raises(DataError, match=message):
        tar_labels(tmp_path)


@both_formats
@pytest.mark.parametrize("size", [0, 100, 512 * 8, 512 * 6 + 100])
def test_a_shard_that_is_cut_off(words, tmp_path, format, size):
    section = write_shards(words, tmp_path / "shards", format)
    shard = tmp_path / "shards" / f"shard-000000.{format}"
    shard.write_bytes(shard.read_bytes()[:size])
    if format == "tar":
        with pytest.raises(DataError, match="but its index says"):
            labels_from(section)
        (tmp_path / "shards" / "shards.ppindex").unlink()
    with pytest.raises(DataError, match=f"{shard.name} is cut off"):
        labels_from(section)


def test_an_index_that_does_not_fit(words, tmp_path):
    section = write_shards(words, tmp_path / "shards", "tar")
    shard = tmp_path / "shards" / "shard-000000.tar"
    shard.write_bytes(shard.read_bytes().replace(b"w1\0", b"x1\0"))
    with pytest.raises(StorageError, match="changed or damaged after it was indexed"):
        labels_from(section)


def test_a_missing_shard_and_an_unreadable_index(words, tmp_path):
    section = write_shards(words, tmp_path / "shards", "tar")
    (tmp_path / "shards" / "shard-000000.tar").unlink()
    with pytest.raises(DataError, match="is in the index, but it is missing"):
        labels_from(section)
    for content, message in [('{"version": 2}', "Upgrade ppdata"), ("[", "is damaged")]:
        (tmp_path / "shards" / "shards.ppindex").write_text(content, "utf-8")
        with pytest.raises(DataError, match=message):
            labels_from(section)


def test_a_folder_with_two_splits_needs_a_pattern(tmp_path):
    for name in ("train-0", "train-1", "test-0"):
        write_tar(tmp_path / "data" / f"{name}.tar", [("1.png", b"i"), ("1.txt", name.encode())])
    with pytest.raises(ConfigError, match="several splits"):
        tar_labels(tmp_path)
    for pattern in ("train-*.tar", "train-{0..1}.tar"):
        assert tar_labels(tmp_path / "data" / pattern) == ["train-0", "train-1"]
    assert len(tar_labels(tmp_path / "**/*.tar")) == 3
    (tmp_path / "data" / "train-2.tar.gz").touch()
    with pytest.raises(DataError, match="is compressed"):
        tar_labels(tmp_path / "data" / "train-*")


def test_the_columns_of_other_parquet_files(tmp_path):
    table = pa.table({"photo": [b"i", b"j", None], "id": [1, 2, 3], "words": [PAGE, None, PAGE], "label": [1, 0, 1]})
    features = {"info": {"features": {"label": {"names": ["0", "180"], "_type": "ClassLabel"}}}}
    table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    with pytest.raises(ConfigError, match="Set text_column"):
        ParquetDataSet({"data_dir": tmp_path})
    assert ParquetDataSet({"data_dir": tmp_path, "text_column": "label"})[0]["label"] == "180"
    pages = ParquetDataSet({"data_dir": tmp_path, "text_column": "words"})
    assert pages[0]["image"] == b"i" and json.loads(pages[0]["label"]) == PAGE
    for index, reason in [(1, "missing label"), (2, "missing image")]:
        with pytest.raises(BadSample, match=reason):
            pages[index]


@pytest.mark.parametrize("damage", [lambda old: bytes(len(old)), lambda old: old[:50], lambda old: b"\x7f" * len(old)])
def test_a_damaged_cache_mends_itself(words, tmp_path, damage):
    section = write_shards(words, tmp_path / "shards", "parquet")
    labels_from(section)
    for piece in (tmp_path / "cache").glob("*/pieces/*"):
        piece.write_bytes(damage(piece.read_bytes()))
    assert labels_from(section) == words.labels


def test_a_full_cache_disk(words, tmp_path, monkeypatch):
    loader = loader_for(write_shards(words, tmp_path / "shards", "parquet"), "Eval")

    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        with pytest.raises(StorageError, match=r"Cannot write to the cache .*No space left.*cache_dir"):
            labels_of(loader)
    assert labels_of(loader) == words.labels


@both_formats
def test_an_empty_folder(tmp_path, format):
    with pytest.raises(DataError, match=f"There is no .{format} file in"):
        labels_from({"name": DATASET_BY_FORMAT[format], "data_dir": tmp_path})
