import copy
import subprocess
import sys

import paddle
import pytest

from ppdata import ConfigError, build_dataloader, create_operators, load_config
from tests.helpers import DECODE, RESIZE, ROOT, config_for, keep, labels_in


def test_overrides_are_yaml_and_reach_into_lists(tmp_path):
    path = tmp_path / "a.yml"
    path.write_text("Train: &t {loader: {sizes: [1, 2]}}\nEval: *t\n")
    config = load_config(path, ["Train.loader.sizes.1=5", "Global.paths=[a, b]", "Global.text=a=b"])
    assert config["Train"]["loader"]["sizes"] == [1, 5]
    assert config["Eval"]["loader"]["sizes"] == [1, 2]
    assert config["Global"] == {"paths": ["a", "b"], "text": "a=b"}


@pytest.mark.parametrize(
    ("text", "override", "message"),
    [
        ("a: !!python/object/apply:os.getcwd []", [], "not valid YAML"),
        ("- a", [], "expected sections"),
        ("a: 1", ["Global.seed"], "KEY=VALUE"),
        ("a: 1", ["train.x=1"], "Did you mean 'Train'"),
        ("a: [1]", ["a.3=1"], "no index"),
    ],
)
def test_bad_configs(tmp_path, text, override, message):
    (tmp_path / "a.yml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(tmp_path / "a.yml", override)


def test_builder_takes_any_spelling_of_a_mode_and_leaves_the_config_alone(words):
    config = config_for(words.section())
    before = copy.deepcopy(config)
    assert isinstance(build_dataloader(config, "TRAIN", paddle.CPUPlace(), None), paddle.io.DataLoader)
    assert labels_in(config, "valid") == words.labels
    assert labels_in({"Test": config["Eval"]}, "test") == words.labels
    assert config == before
    with pytest.raises(ConfigError, match="Train, Eval and Test"):
        build_dataloader(config, "predict")


@pytest.mark.parametrize(
    ("dataset", "loader", "message"),
    [
        ({"name": "SimpleDataset"}, {}, r"Train\.dataset\.name.*Did you mean 'SimpleDataSet'"),
        ({"name": "print('x')"}, {}, "unknown dataset"),
        ({"delimeter": " "}, {}, r"Train\.dataset\.delimeter.*Did you mean 'delimiter'"),
        ({}, {"num_worker": 2}, r"Train\.loader\.num_worker.*Did you mean 'num_workers'"),
        ({}, {"batch_size_per_card": 0}, r"Train\.loader\.batch_size_per_card"),
        ({"transforms": [DECODE, {"RecAgu": None}]}, {}, r"transforms\.1.*Did you mean 'RecAug'"),
        ({"transforms": [DECODE, {"RecAug": {"tia_prop": 1}}]}, {}, r"transforms\.1\.RecAug\.tia_prop.*'tia_prob'"),
        ({"transforms": [RESIZE]}, {}, "Put DecodeImage"),
        ({"transforms": [DECODE, keep("image", "lenght")]}, {}, "KeepKeys needs 'lenght'"),
        ({}, {"batch_size_per_card": 64, "drop_last": True}, "40 samples, and the batch size is 64"),
    ],
)
def test_mistakes_are_named_before_anything_runs(words, dataset, loader, message):
    with pytest.raises(ConfigError, match=message):
        build_dataloader(config_for(words.section(**dataset), **loader), "Train")


def test_other_spellings(words):
    dataset = {"name": "TextRecDataset", "file_list": str(words.label_file), "transforms": [keep("filename", "label")]}
    assert labels_in({"Eval": {"dataset": dataset, "loader": {"batch_size": 7}}}) == words.labels


def test_global_overrides_an_operators_setting():
    (encoder,) = create_operators([{"CTCLabelEncode": {"max_text_length": 5}}], {"max_text_length": 9})
    assert encoder({"label": "a"})["label"].shape == (9,)


def test_scale_is_parsed_not_evaluated():
    assert create_operators([{"NormalizeImage": {"scale": "1./255."}}])[0].scale == 1 / 255
    with pytest.raises(ConfigError, match="quotient"):
        create_operators([{"NormalizeImage": {"scale": "len('ab')"}}])


def test_reading_data_needs_no_paddle_and_installs_no_handler():
    script = (
        "import signal, sys, ppdata, ppdata.loader.assembly, ppdata.commands; ppdata.SimpleDataSet;"
        "print('paddle' in sys.modules, signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == ["False", "True"]
