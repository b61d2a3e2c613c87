"""Settings that PaddleOCR accepts are errors, except where ppdata stands in for PaddleOCR's loader."""

import pytest

from ppdata import ConfigError, build_dataloader
from tests.helpers import DECODE, RESIZE, as_under_paddleocrs_script, config_for, keep, labels_in

SAMPLER = {"name": "MultiScaleSampler", "scales": [[320, 32]]}


@pytest.mark.parametrize(
    ("place", "key", "value"),
    [
        ("section", "comment", "mine"),
        ("section", "sampler", SAMPLER),
        ("dataset", "shuffle", True),
        ("dataset", "ds_width", True),
        ("dataset", "ratio_list", [2.0]),
        ("dataset", "file_list", "other.txt"),
        ("loader", "pin_memory", True),
        ("loader", "drop_last", None),
        ("operator", "to_rgb", True),
        ("Global", "character_dict_pth", "dict.txt"),
    ],
)
def test_a_setting_is_refused_or_only_warned_about(words, caplog, place, key, value):
    operator = {"img_mode": "BGR"}
    config = config_for(words.section(transforms=[{"DecodeImage": operator}, RESIZE, keep("image", "label")]))
    section = config["Eval"]
    places = {"section": section, "operator": operator, "Global": config["Global"], **section}
    places[place][key] = value
    with pytest.raises(ConfigError):
        build_dataloader(config, "Eval")
    with as_under_paddleocrs_script():
        assert labels_in(config) == words.labels
    assert len(caplog.records) == 1 and key in caplog.text


def test_an_lmdbs_ratio_list_of_another_length_is_only_warned_about(words, tmp_path, caplog):
    config = config_for(words.to_lmdb(tmp_path / "db") | {"ratio_list": [1.0, 0.5]})
    with as_under_paddleocrs_script():
        assert labels_in(config) == words.labels
    assert "All samples are used" in caplog.text


def test_a_missing_setting_is_always_an_error():
    config = config_for({"name": "SimpleDataSet", "label_files": ["a.txt"], "transforms": [DECODE]})
    with as_under_paddleocrs_script(), pytest.raises(ConfigError, match="label_file_list: this setting is"):
        build_dataloader(config, "Train")
