"""Files that an earlier ppdata wrote must still open. See stored/write_version_1.py."""

import json
import shutil
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import paddle
import pytest

from ppdata import ConfigError, LMDBDataSet, build_dataloader, create_operators
from ppdata.commands.train.trainer import train
from tests.helpers import DECODE, labels_of

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def in_a_copy_of_the_stored_files(tmp_path, monkeypatch):
    """The stored configs have relative paths, and no test may change the originals."""
    shutil.copytree(STORED, tmp_path / "stored")
    monkeypatch.chdir(tmp_path / "stored")


def read_json(name):
    return json.loads(Path(name).read_text("utf-8"))


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize("name", ["label_file", "lmdb", "mix", "multi_scale"])
def test_loader_state_1_goes_on_with_the_same_samples(name, num_workers):
    stored = read_json(f"loader_state_1_{name}.json")
    assert stored["state"]["version"] == 1
    stored["config"]["Train"]["loader"]["num_workers"] = num_workers
    with build_dataloader(stored["config"], "Train") as loader:
        loader.set_state_dict(stored["state"])
        for expected_batches in stored["epochs"]:
            assert [{"shape": list(images.shape), "labels": labels} for images, labels in loader] == expected_batches


@pytest.mark.parametrize("name", ["label_file", "lmdb", "mix", "multi_scale"])
def test_loader_state_1_goes_on_with_the_same_samples_on_two_ranks(name):
    stored = read_json(f"loader_state_1_{name}.json")
    expected = Counter(label for batch in stored["epochs"][0] for label in batch["labels"])
    seen = Counter()
    for rank in range(2):
        loader = build_dataloader(stored["config"], "Train", rank=rank, world_size=2)
        loader.set_state_dict(stored["state"])
        seen.update(labels_of(loader))
    assert seen.keys() == expected.keys()
    assert not expected - seen
    assert (seen - expected).total() <= 4


def test_loader_state_1_is_still_refused_for_other_data():
    stored = read_json("loader_state_1_label_file.json")
    label_file = Path("labels.txt")
    label_file.write_bytes(label_file.read_bytes().replace(b"a7", b"b7"))
    with build_dataloader(stored["config"], "Train") as loader, pytest.raises(ConfigError, match="other data"):
        loader.set_state_dict(stored["state"])


def test_converted_lmdb_1_has_every_sample():
    samples = list(LMDBDataSet({"data_dir": "converted_lmdb_1", "transforms": [DECODE]}))
    assert [sample["label"] for sample in samples] == [f"b{number}" for number in range(34)]
    for sample in samples:
        assert np.array_equal(sample["image"], cv2.imread("word.png"))


def test_vocabulary_1_gives_each_token_the_same_index():
    (encode,) = create_operators(["CodeLabelEncode"], {"character_dict_path": "vocabulary_1.json"})
    # Index 1 starts and index 2 ends. The file's seven tokens have the indices 4 to 10.
    assert encode({"label": 'print("字") \n'})["label"] == [1, 7, 8, 6, 10, 6, 9, 5, 4, 2]


def train_from_checkpoint_1(**settings):
    config = read_json("checkpoint_1/config.json")
    config["Global"].update(save_model_dir="new", **settings)
    return train(config)


def arrays_in(path):
    with np.load(path) as archive:
        return dict(archive)


def test_checkpoint_1_restores_the_weights_and_the_position():
    # Its one epoch is done, so the trainer only restores.
    trainer = train_from_checkpoint_1(checkpoints="checkpoint_1/latest")
    stored = arrays_in("checkpoint_1/latest.state.npz")
    weights = paddle.load("checkpoint_1/latest.pdparams")
    assert trainer.model.state_dict().keys() == weights.keys()
    for name, weight in trainer.model.state_dict().items():
        assert np.array_equal(weight.numpy(), stored[f"model/{name}"])
        assert np.array_equal(weight.numpy(), weights[name].numpy())
    position = trainer.loader.state_dict()
    assert (position["epoch"], position["step"]) == (1, 0)


def test_checkpoint_1_trains_on_with_its_optimizer_state():
    trainer = train_from_checkpoint_1(checkpoints="checkpoint_1/latest", epoch_num=2)
    assert len(trainer.losses) == 1
    before, after = arrays_in("checkpoint_1/latest.state.npz"), arrays_in("new/latest.state.npz")
    # Adam multiplies these numbers by 0.9 in each step. So they show whether it went on counting, or began anew.
    counters = [name for name in before if "beta1_pow" in name]
    assert counters
    for name in counters:
        assert after[name] == pytest.approx(before[name] * 0.9 ** len(trainer.loader), rel=1e-4)


def test_the_weights_of_checkpoint_1_start_a_new_run(caplog):
    trainer = train_from_checkpoint_1(pretrained_model="checkpoint_1/latest")
    assert len(trainer.losses) == 1
    assert "do not fit" not in caplog.text
