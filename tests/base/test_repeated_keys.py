import pytest

from ppdata import ConfigError, load_config
from ppdata.base.repeated_keys import check_repeated_keys
from ppdata.base.surroundings import Surroundings


def load(folder, text):
    (folder / "config.yml").write_text(text)
    return load_config(folder / "config.yml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Global:\n  seed: 1\n  a: 0\n  'seed': 2", "config.yml:4: Global.seed is given twice, on lines 2 and 4"),
        ("Eval: {a: 1}\nLoss: {}\nEval: {b: 1}", "Eval is given twice, on lines 1 and 3"),
        ("Train:\n  transforms:\n  - Op:\n      p: 1\n      p: 0", "Train.transforms.0.Op.p .* lines 4 and 5"),
        ("base: &base\n  a: [1]\n  a: [2]\nTest:\n  <<: *base", "Test.a .* lines 2 and 3"),
    ],
)
def test_a_data_key_with_two_values_is_refused(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text)


def test_model_keys_equal_values_and_overridden_merges_are_allowed(tmp_path):
    text = """
        Architecture: {name: a, name: b}
        Loss: {}
        Loss: {name: c}
        base: &base {a: 1, b: 1}
        Train:
          loader: &loader {<<: *base, a: 2}
          loader: {a: 2, b: 1}
        Eval:
          loader: {<<: *loader, b: 3}
    """
    assert load(tmp_path, text)["Eval"] == {"loader": {"a": 2, "b": 3}}


def test_it_only_warns_under_paddleocrs_script(caplog):
    check_repeated_keys("Global:\n  seed: 1\n  seed: 2", "my.yml", Surroundings(is_strict=False))
    assert "line 2 is not used" in caplog.text
