"""RecConAug's `image_shape`, when a config writes it with the channels first."""

from types import SimpleNamespace

import pytest

from ppdata import ConfigError, create_operators
from tests.helpers import as_under_paddleocrs_script, noise

CHANNELS_FIRST = [{"RecConAug": {"prob": 1, "image_shape": [3, 48, 320]}}]


def test_channels_first_is_refused_with_the_right_value():
    with pytest.raises(ConfigError, match=r"image_shape.*Write \[48, 320, 3\]"):
        create_operators(CHANNELS_FIRST)


def test_it_is_not_handed_to_a_checkouts_operator(monkeypatch):
    checkout = SimpleNamespace(
        class_to_use=lambda *_: None,
        translate_settings=lambda name, settings: settings,
        operator_for_refused_settings=lambda *_: pytest.fail("it went to the checkout"),
    )
    monkeypatch.setattr("ppdata.builder.find_checkout", lambda logger: checkout)
    with pytest.raises(ConfigError, match="image_shape"):
        create_operators(CHANNELS_FIRST)


def test_in_place_of_paddleocr_it_warns_and_joins_at_the_intended_height(caplog):
    with as_under_paddleocrs_script():
        (operator,) = create_operators(CHANNELS_FIRST)
    word = {"image": noise(24, 50), "label": "a"}
    assert operator({**word, "ext_data": [word]})["image"].shape == (48, 200, 3)
    assert "It is read as [48, 320, 3]" in caplog.text
