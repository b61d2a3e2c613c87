"""Which bad samples stop a run, and what is counted."""

import json
import logging
import pickle
import random

import cv2
import numpy as np
import pytest
import yaml

from ppdata import DataError, SimpleDataSet, build_dataloader, create_operators, register_operator, transform
from ppdata.commands import main
from ppdata.imaug import CTCLabelEncode
from ppdata.sources.storage import images
from tests.helpers import DECODE, RESIZE, config_for, keep, labels_in, labels_of, noise

MISSING = "img/absent.png\tgone"


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("bad_count", [30, 200])
def test_bad_samples_at_the_top_do_not_stop_a_healthy_dataset(words, workers, bad_count):
    words.write([MISSING] * bad_count + words.lines * 25)
    assert labels_in(config_for(words.section(), num_workers=workers)) == words.labels * 25


def test_bad_samples_of_one_width_do_not_stop_training(words):
    good = [f"{line}\t{30 + number}\t24" for number, line in enumerate(words.lines)]
    words.write([f"{MISSING}\t5\t24"] * 60 + good * 50)
    dataset = words.section(name="MultiScaleDataSet", ds_width=True)
    loader = build_dataloader(config_for(dataset, {"scales": [[64, 32]], "first_bs": 64}, shuffle=False), "Train")
    assert len(labels_of(loader)) == 64 * len(loader)
    assert loader.stats.left_out[str(words.label_file)]["missing image"] >= 60


@pytest.mark.parametrize("mode", ["Train", "Eval"])
def test_wrong_paths_stop_the_run_at_once(words, monkeypatch, mode):
    words.write([MISSING] * 100_000)
    paths_read = []
    read_file = images.read_file
    monkeypatch.setattr(images, "read_file", lambda path: paths_read.append(path) or read_file(path))
    with pytest.raises(DataError, match=r"max_bad_ratio.*missing image.*Check data_dir"):
        next(iter(build_dataloader(config_for(words.section()), mode)))
    assert len(paths_read) < 100


def test_a_bad_half_at_the_end_stops_the_run_when_it_is_reached(words):
    words.write(words.lines * 25 + [MISSING] * 1000)
    loader = build_dataloader(config_for(words.section()), "Eval")
    with pytest.raises(DataError, match="picked at random from 2000, are bad"):
        labels_of(loader)
    assert loader.stats.delivered == 1000


def test_files_that_vanish_during_an_epoch_stop_the_run(words):
    words.write([MISSING] * 8 + words.lines * 10)
    batches = iter(build_dataloader(config_for(words.section()), "Eval"))
    next(batches)
    for number in range(40):
        words.image(number).unlink()
    with pytest.raises(DataError, match="at least 103 of 408 samples are bad"):
        list(batches)


@pytest.mark.parametrize("kind", ["LaTeXOCRDataSet", "PixelBudgetSampler"])
def test_a_bad_sample_that_is_alone_in_its_size_does_not_end_training(tmp_path, kind):
    for number in range(12):
        cv2.imwrite(str(tmp_path / f"{number}.png"), noise(32, 64))
    (tmp_path / "cut.png").write_bytes(cv2.imencode(".png", noise(96, 320))[1].tobytes()[:9000])
    if kind == "LaTeXOCRDataSet":
        groups = {(64, 32): [("x", f"{number}.png") for number in range(12)], (320, 96): [("x", "cut.png")]}
        (tmp_path / "data.pkl").write_bytes(pickle.dumps(groups))
        tokenizer = {"version": "1.0", "model": {"type": "BPE", "vocab": {"x": 0}, "merges": []}}
        (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
        dataset = {"name": kind, "data": tmp_path / "data.pkl", "data_dir": tmp_path, "batch_size_per_pair": 4}
        dataset |= {"transforms": [DECODE], "label_file_list": ["PaddleX adds this"]}
        settings = {"rec_char_dict_path": tmp_path / "tokenizer.json", "max_seq_len": 9}
        config = config_for(dataset, global_config=settings)
    else:
        (tmp_path / "labels.txt").write_text("".join(f"{name}.png\tx\n" for name in [*range(12), "cut"]))
        dataset = {"name": "SimpleDataSet", "label_file_list": tmp_path / "labels.txt"}
        config = config_for(dataset, {"name": kind, "max_pixels": 96 * 320}, batch_size_per_card=4)
    loader = build_dataloader(config, "Train")
    assert sorted(batch[0].shape[0] for batch in loader) == [1, 4, 4, 4]
    assert list(loader.stats.left_out.values()) == [{"unreadable image": 1}]


@register_operator
class MissesOften:
    """As EAST's random crop does. It never takes the samples in `hopeless`."""

    def __init__(self, hopeless=()):
        self.hopeless = hopeless

    def __call__(self, data):
        return None if random.random() < 0.8 or data["label"] in self.hopeless else data


def config_that_misses(words, hopeless, **loader):
    transforms = [DECODE, {"MissesOften": {"hopeless": hopeless}}, RESIZE, keep("image", "label")]
    return config_for(words.section(transforms=transforms), **loader)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_sample_that_is_rejected_by_chance_is_replaced_but_is_not_bad(words, workers):
    with build_dataloader(config_that_misses(words, ["w3"], num_workers=workers), "Train") as loader:
        assert [len(labels_of(loader)) for _ in range(10)] == [40] * 10
    assert loader.stats.left_out == {str(words.label_file): {"rejected by MissesOften": 10}}
    assert 270 < loader.stats.rejected_by_chance < 350


def test_an_operator_that_rejects_everything_stops_the_run(words):
    with pytest.raises(DataError, match=r"40 of 40 samples are bad.*rejected by MissesOften"):
        next(iter(build_dataloader(config_that_misses(words, words.labels), "Train")))


def test_check_reports_only_the_samples_that_are_always_rejected(words, tmp_path, capsys):
    config = config_that_misses(words, ["w3"])
    (tmp_path / "config.yml").write_text(yaml.safe_dump({"Train": config["Train"]}))
    assert main(["check", "-c", str(tmp_path / "config.yml")]) == 1
    output = capsys.readouterr().out
    assert "labels.txt:4: rejected by MissesOften" in output and "1 samples would be lost" in output


@register_operator
class OwnEncoder(CTCLabelEncode):
    def __call__(self, data):
        return super().__call__(data)


def test_what_an_encoders_subclass_strips_or_rejects_is_counted(words):
    words.write([f"{words.lines[0]}!?", f"{words.lines[1]}{'x' * 30}", *words.lines[2:]])
    dataset = words.section(transforms=[{"OwnEncoder": None}, keep("label", "length")])
    with build_dataloader(config_for(dataset, num_workers=1), "Eval") as loader:
        list(loader)
    assert loader.stats.stripped == {"!": 1, "?": 1}
    assert loader.stats.left_out == {str(words.label_file): {"label too long": 1}}


def test_what_a_datasets_subclass_strips_is_counted(words):
    class Mine(SimpleDataSet):
        def __getitem__(self, position):
            return super().__getitem__(position)

    words.write([f"{words.lines[0]}!", *words.lines[1:]])
    dataset = words.section(name=Mine, transforms=[{"CTCLabelEncode": None}, keep("label", "length")])
    loader = build_dataloader(config_for(dataset), "Eval")
    list(loader)
    assert loader.stats.stripped == {"!": 1}


def test_what_transform_strips_is_counted_and_logged_without_a_flood(caplog):
    operators = create_operators([{"CTCLabelEncode": {"max_text_length": 4}}])
    with caplog.at_level(logging.WARNING):
        rows = [transform({"label": "a!b"}, operators)["label"] for _ in range(50)]
    assert np.array_equal(rows[0], [11, 12, 0, 0])
    assert operators[0].stats.stripped == {"!": 50}
    assert caplog.text.count("stripped '!'") == 10


@pytest.mark.parametrize(("count", "step", "ratio"), [(80, 1, 0.2), (40, 1, 0.1), (1200, 3, 0.5)])
def test_a_dataset_is_judged_whole_when_an_epoch_uses_only_a_part(words, count, step, ratio):
    words.write([words.lines[0] if number % step else MISSING for number in range(count)])
    with pytest.raises(DataError, match="above max_bad_ratio"):
        labels_in(config_for(words.section(ratio_list=ratio)))


def test_eval_says_which_samples_it_lacks_by_chance(words, caplog):
    loader = build_dataloader(config_that_misses(words, []), "Eval")
    missing = 40 - len(labels_of(loader))
    assert missing > 20 and loader.stats.left_out == {str(words.label_file): {"rejected by MissesOften": missing}}
    assert "rejected by MissesOften" in caplog.text


@register_operator
class RejectsAfterTheFirstEpoch:
    def __call__(self, data):
        return None if data["epoch"] else data


def test_a_rejection_that_depends_on_the_epoch_is_no_chance(words):
    dataset = words.section(transforms=[{"RejectsAfterTheFirstEpoch": None}, keep("label")])
    with pytest.raises(DataError, match="40 of 40 samples are bad"):
        list(build_dataloader(config_for(dataset), "Train", seed=1))


@register_operator
class SometimesLengthens:
    def __call__(self, sample):
        if random.random() < 0.5:
            sample["label"] += "x" * 30
        return sample


def test_a_label_that_a_users_operator_makes_too_long_by_chance_is_no_bad_sample(words):
    words.write([*words.lines, "img/0.png\t" + "y" * 30])
    transforms = [DECODE, "SometimesLengthens", "CTCLabelEncode", RESIZE, keep("image", "label")]
    with build_dataloader(config_for(words.section(transforms=transforms)), "Train") as loader:
        list(loader)
    assert loader.stats.left_out == {str(words.label_file): {"label too long": 1}}
    assert loader.stats.rejected_by_chance > 5
