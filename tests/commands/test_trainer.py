import json
import signal
import sys

import numpy as np
import paddle
import psutil
import pytest
import yaml

from ppdata import ConfigError, load_config
from ppdata.commands import main
from ppdata.commands.train.optimizer import LearningRate
from ppdata.commands.train.scores import score_texts
from ppdata.commands.train.stopping import Stopped, StopRequest
from ppdata.commands.train.trainer import train
from tests.helpers import ROOT, needs_signals, own_session, read_until, survivors

RESIZERS = [("Train", 3), ("Eval", 2)]  # their places among the transforms of rec_ctc.yml
RANK_SCRIPT = """
import sys
import paddle
from ppdata import load_config
from ppdata.commands.train.trainer import train

trainer = train(load_config(sys.argv[1]))
paddle.save(trainer.model.state_dict(), f"rank{paddle.distributed.get_rank()}.pdparams")
"""


@pytest.fixture
def small_config(words, tmp_path):
    """A function that takes overrides, and gives rec_ctc.yml with a small model and a few words."""
    (tmp_path / "dict.txt").write_text("\n".join("w0123456789"))

    def config(*overrides):
        paths = [f"{mode}.dataset.data_dir={words.folder}" for mode in ("Train", "Eval")]
        paths += [f"{mode}.dataset.label_file_list=[{words.label_file}]" for mode in ("Train", "Eval")]
        paths += [f"Global.character_dict_path={tmp_path / 'dict.txt'}", f"Global.save_model_dir={tmp_path / 'out'}"]
        sizes = ["Train.loader.batch_size_per_card=8", "Global.epoch_num=2", "Architecture.channels=4"]
        return load_config(ROOT / "configs" / "rec_ctc.yml", [*paths, *sizes, *overrides])

    return config


def same_weights(first, second):
    return all(np.array_equal(first[key].numpy(), second[key].numpy()) for key in first)


def saved_loader_state(folder):
    with np.load(folder / "latest.state.npz") as archive:
        progress = json.loads(archive["progress"].item())
    return progress["loader"]


def saved_as_yaml(config, folder):
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    return folder / "config.yml"


@pytest.mark.slow
def test_the_balanced_example_learns_to_read(tmp_path):
    overrides = [f"Global.save_model_dir={tmp_path}", "Global.epoch_num=2", "Optimizer.lr.name=Const"]
    trainer = train(load_config(ROOT / "configs" / "rec_balanced.yml", overrides))
    assert trainer.losses[1] < trainer.losses[0] / 2
    assert trainer.best["norm_edit_dis"] > 0.6
    assert same_weights(trainer.model.state_dict(), paddle.load(str(tmp_path / "latest.pdparams")))
    assert (tmp_path / "best_accuracy.pdparams").exists()


def test_resuming_mid_epoch_ends_with_the_same_weights(small_config, tmp_path, monkeypatch):
    uninterrupted = train(small_config()).model.state_dict()
    checks = iter(range(100))

    def stop_at_third_step(self):
        if next(checks) == 2:
            raise Stopped(signal.SIGTERM)

    monkeypatch.setattr(StopRequest, "check", stop_at_third_step)
    with pytest.raises(Stopped):
        train(small_config())
    assert same_weights(
        uninterrupted, train(small_config(f"Global.checkpoints={tmp_path}/out/latest")).model.state_dict()
    )
    assert same_weights(uninterrupted, paddle.load(str(tmp_path / "out" / "earlier_1" / "latest.pdparams")))


def test_a_failed_save_leaves_the_last_checkpoint_whole(small_config, tmp_path, monkeypatch):
    train(small_config())
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def write_half_and_fail(path, **arrays):
        path.write_bytes(b"half")
        raise OSError("the disk is full")

    monkeypatch.setattr(np, "savez", write_half_and_fail)
    with pytest.raises(OSError, match="the disk is full"):
        train(small_config("Global.epoch_num=3", f"Global.checkpoints={tmp_path}/out/latest.pdparams"))
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_checkpoint_with_another_dictionary_starts_a_run_but_resumes_none(small_config, tmp_path):
    train(small_config())
    (tmp_path / "dict.txt").write_text("\n".join("0123456789w"))
    with pytest.raises(ConfigError, match=r"another dictionary.*pretrained_model"):
        train(small_config(f"Global.checkpoints={tmp_path}/out/latest"))
    (tmp_path / "dict.txt").write_text("\n".join("w0123456789xyz"))
    assert len(train(small_config(f"Global.pretrained_model={tmp_path}/out/latest")).losses) == 2


@pytest.mark.parametrize(
    "override", ["Architecture.algorithm=CRNN", "Architecture.Backbone.name=MobileNetV3", "Loss.name=MultiLoss"]
)
def test_another_model_is_never_trained_in_place_of_the_one_named(small_config, tmp_path, override, capsys):
    assert main(["train", "-c", str(saved_as_yaml(small_config(), tmp_path)), "-o", override]) == 2
    assert "ppdata run" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_labels_that_ctc_cannot_align_are_reported(small_config, words, caplog):
    words.write([*words.lines[1:], "img/0.png\t" + "1" * 20])
    assert np.isfinite(train(small_config("Global.epoch_num=1")).losses[0])
    assert "need more than the model's 32 columns" in caplog.text


def test_learning_rates():
    cosine = LearningRate(name="Cosine", learning_rate=1, warmup_epoch=2)
    assert [cosine.rate_after(epoch, 10) for epoch in (0, 1, 2, 7)] == pytest.approx([0, 0.5, 1, 0.5])
    piecewise = LearningRate(name="Piecewise", decay_epochs=[2], values=[1, 0.1])
    assert [piecewise.rate_after(epoch, 10) for epoch in (1.9, 2)] == [1, 0.1]


def test_scores():
    assert score_texts([("abcd", "abcd"), ("abcd", "abc")]) == {"acc": 0.5, "norm_edit_dis": 0.875}


@needs_signals
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint_and_leaves_no_process(small_config, tmp_path, signal_number):
    config = saved_as_yaml(small_config("Global.epoch_num=10000"), tmp_path)
    with own_session(ROOT / "tools" / "train.py", "-c", config, cwd=tmp_path) as trainer:
        assert "waiting for data" in read_until(trainer, "epoch 2/")
        workers = psutil.Process(trainer.pid).children()
        trainer.send_signal(signal_number)
        read_until(trainer, "Global.checkpoints=")
        assert trainer.wait(10) == 128 + signal_number
        assert len(workers) == 2 and not survivors(workers)
    assert saved_loader_state(tmp_path / "out")["epoch"] >= 2


INTERRUPTED_TRAINER = """
import os, signal, sys, threading, time
from ppdata.commands import main

def press_ctrl_c():
    while not os.path.exists("out/latest.state.npz"):
        time.sleep(0.05)
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=press_ctrl_c, daemon=True).start()
sys.exit(main(["train", "-c", sys.argv[1]]))
"""


@pytest.mark.skipif(sys.platform != "win32", reason="the test above does this with signals from outside")
def test_ctrl_c_saves_a_checkpoint_on_windows(small_config, tmp_path):
    config = saved_as_yaml(small_config("Global.epoch_num=10000"), tmp_path)
    with own_session("-c", INTERRUPTED_TRAINER, config, cwd=tmp_path) as trainer:
        read_until(trainer, "Global.checkpoints=")
        assert trainer.wait(60) == 128 + signal.SIGINT
    assert saved_loader_state(tmp_path / "out")["epoch"] >= 1


def launch(folder, *arguments):
    launcher = ["-m", "paddle.distributed.launch", "--nproc_per_node", 2, "--host", "127.0.0.1"]
    return own_session(*launcher, *arguments, cwd=folder, env={"no_proxy": "127.0.0.1"})


@pytest.mark.skipif(sys.platform == "win32", reason="Paddle for Windows cannot connect ranks on the CPU")
def test_two_ranks_end_with_equal_weights_when_one_meets_a_bad_sample(small_config, words, tmp_path):
    words.image(0).unlink()
    (tmp_path / "ranks.py").write_text(RANK_SCRIPT)
    with launch(tmp_path, "ranks.py", saved_as_yaml(small_config(), tmp_path)) as launcher:
        output, _ = launcher.communicate(timeout=120)
        assert launcher.returncode == 0, output
    assert same_weights(*(paddle.load(str(tmp_path / f"rank{rank}.pdparams")) for rank in range(2)))
    assert saved_loader_state(tmp_path / "out")["world_size"] == 2


@pytest.mark.slow
def test_ctrl_c_under_the_launcher_leaves_no_process(small_config, tmp_path):
    config = saved_as_yaml(small_config("Global.epoch_num=10000"), tmp_path)
    with launch(tmp_path, ROOT / "tools" / "train.py", "-c", config) as launcher:
        read_until(launcher, "epoch 2/")
        processes = psutil.Process(launcher.pid).children(recursive=True)
        launcher.send_signal(signal.SIGINT)
        launcher.communicate(timeout=60)
        assert len(processes) >= 6 and not survivors(processes)


def printed_json(capsys, *words):
    capsys.readouterr()
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_eval_gives_the_trainers_scores_without_the_training_data(small_config, tmp_path, capsys):
    trainer = train(small_config())
    config = saved_as_yaml(small_config("Train.dataset.label_file_list=[gone.txt]"), tmp_path)
    result = printed_json(capsys, "eval", "-c", config)
    assert result["checkpoint"].endswith("best_accuracy.pdparams")
    assert (result["samples"], result["norm_edit_dis"]) == (40, trainer.best["norm_edit_dis"])
    for key in ("checkpoints", "pretrained_model"):
        result = printed_json(capsys, "eval", "-c", config, "-o", f"Global.{key}={tmp_path}/out/latest")
        assert result["checkpoint"].endswith("latest.pdparams")

    assert main(["eval", "-c", str(config), "-o", "Architecture.channels=2"]) == 2
    assert "do not fit" in capsys.readouterr().err
    (tmp_path / "dict.txt").write_text("\n".join("0123456789w"))
    assert main(["eval", "-c", str(config)]) == 2
    assert "another dictionary" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["det_db", "cls_angle", "formula_zip", "image_to_code", "recipe_multimodal"])
def test_eval_scores_every_other_model(name, tmp_path, capsys, monkeypatch):
    path = ROOT / "configs" / f"{name}.yml"
    overrides = [f"Global.save_model_dir={tmp_path}", "Global.epoch_num=1", "Architecture.channels=4"]
    monkeypatch.setattr("ppdata.commands.train.trainer.Trainer._train_epoch", lambda self, epoch: None)
    trainer = train(load_config(path, overrides))
    result = printed_json(capsys, "eval", "-c", path, "-o", *overrides)
    assert {name: result[name] for name in trainer.best} == pytest.approx(trainer.best)


def test_a_checkpoint_reads_as_in_its_evaluation_and_after_remap(small_config, words, tmp_path, capsys):
    # Untrained weights give many characters. The model is gray and low, so the input's shape must be stored.
    gray = [f"{mode}.dataset.transforms.{index}.RecResizeImg.image_shape=[1,16,64]" for mode, index in RESIZERS]
    settings = ["Global.epoch_num=1", "Optimizer.lr.learning_rate=0.000001", *gray]
    trainer = train(small_config(*settings))
    result = printed_json(capsys, "audit", words.label_file, "--model", tmp_path / "out")
    assert result["norm_edit_dis"] == pytest.approx(trainer.best["norm_edit_dis"])

    def readings(*options):
        rows = printed_json(capsys, "predict", words.folder, "--model", *options)["predictions"]
        return [row["prediction"] for row in rows]

    (tmp_path / "dict.txt").write_text("\n".join("W9876543210wxyz"))
    config = saved_as_yaml(small_config(*settings), tmp_path)
    assert main(["remap", str(tmp_path / "out"), str(tmp_path / "new.pdparams"), "-c", str(config)]) == 0
    before = readings(tmp_path / "out" / "best_accuracy")
    assert any(before)
    assert readings(tmp_path / "new.pdparams", "--image-shape", 1, 16, 64) == before
    result = printed_json(capsys, "eval", "-c", config, "--model", tmp_path / "new")
    assert result["norm_edit_dis"] == trainer.best["norm_edit_dis"]


def test_a_pretrained_recognizer_is_moved_to_the_new_dictionary(small_config, tmp_path, monkeypatch):
    old_bias = train(small_config("Global.epoch_num=1")).model.head.bias.numpy()
    (tmp_path / "dict.txt").write_text("\n".join("9876543210w"))
    monkeypatch.setattr("ppdata.commands.train.trainer.Trainer.run", lambda self: None)
    new_bias = train(small_config(f"Global.pretrained_model={tmp_path}/out/latest")).model.head.bias.numpy()
    blank, *entries, space = old_bias
    assert list(new_bias) == [blank, *reversed(entries), space]
