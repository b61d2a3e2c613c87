import pytest

from ppdata import ConfigError, create_operators, load_config
from ppdata.base.options import option_names
from ppdata.base.registry import register_operator
from tests.helpers import as_under_paddleocrs_script


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("character_dict_pth", "character_dict_path"),
        ("charactor_dic_path", "character_dict_path"),
        ("char_dict_path", "character_dict_path"),
        ("useSpaceChar", "use_space_char"),
        ("use_space_chars", "use_space_char"),
        ("max_text_lenght", "max_text_length"),
        ("checkpoint", "checkpoints"),
        ("plugin", "plugins"),
        ("Seed", "seed"),
        ("seeed", "seed"),
        ("use_gup", "use_gpu"),
    ],
)
def test_a_near_miss_of_a_key_that_is_not_set_is_refused(typed, meant):
    for others in {}, {meant: None}:
        with pytest.raises(ConfigError, match=f"Global.{typed}: unknown key. Did you mean '{meant}'"):
            create_operators([], {typed: 1, **others})
    create_operators([], {typed: 1, meant: []})


def test_other_keys_are_allowed():
    users_keys = "seed2 seeds speed max_text_length_eval character_dict_path_teacher character_dict_path_b"
    users_keys += " min_text_length det_char_dict_path max_count decoding use_cpu use_gpus max_seq_length"
    paddleocrs_keys = "use_npu use_xpu use_gcu use_mlu save_epoch_step eval_batch_epoch eval_batch_step max_text_nums"
    paddleocrs_keys += " epochs"
    settings = [name for operator in register_operator.built_in.values() for name in option_names(operator)]
    for key in [*users_keys.split(), *paddleocrs_keys.split(), *settings, 7]:
        create_operators([], {key: 1})


def test_a_key_that_a_plugin_takes_is_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr(register_operator, "registered", {})
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        "import ppdata\n@ppdata.register_operator\nclass Mine:\n    def __init__(self, label_lists, **others): pass\n"
    )
    create_operators([], {"plugins": [str(plugin)], "label_lists": []})
    with pytest.raises(ConfigError, match="label_lst"):
        create_operators([], {"plugins": [str(plugin)], "label_lst": []})


def test_it_only_warns_under_paddleocrs_script(caplog):
    with as_under_paddleocrs_script():
        create_operators([], {"character_dict_pth": "dict.txt"})
    assert "Global.character_dict_path stays unset" in caplog.text


def test_paddleocrs_configs_load_and_have_no_near_miss(paddleocr_configs):
    keys = {key for path in paddleocr_configs.rglob("*.y*ml") for key in load_config(path)["Global"]}
    assert "use_visualdl" in keys
    for key in keys:
        create_operators([], {key: 1})
