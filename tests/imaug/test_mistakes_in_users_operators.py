"""Each mistake that is easy to make with a first operator gives an error that names the fix."""

import json

import cv2
import pytest

from docs.examples.random_rotate import RandomRotate  # noqa: F401 (this registers it)
from ppdata import ConfigError, DataError, Operator, build_dataloader, change_colors, register_operator, warp
from ppdata.commands import main
from tests.helpers import DECODE, keep
from tests.imaug.test_detection import BOX, augment, label_of, pages_config

LABELS = "DetLabelEncode"
SHIFT = [[1, 0, 5], [0, 1, 0]]


@register_operator
class ShiftByUser(Operator):
    def apply(self, sample, context):
        warp(sample, SHIFT)
        return sample


@register_operator
class AddsWeight(Operator):
    makes = ("weight",)

    def apply(self, sample, context):
        return sample | {"weight": 2.0}


@register_operator
class BlursLazyImage(Operator):
    def apply(self, sample, context):
        sample["image"] = cv2.blur(sample["image"], (3, 3))
        return sample


@register_operator
class FailsInColorChange(Operator):
    def apply(self, sample, context):
        change_colors(sample, lambda pixels: pixels.no_such_method())
        return sample


@register_operator
class LacksComma(Operator):
    needs = "polys"


@register_operator
class LacksBaseClass:
    def apply(self, sample, context):
        return sample


@pytest.fixture
def config_of(tmp_path):
    def make(*transforms):
        config = pages_config(tmp_path, [((160, 220), label_of(BOX))] * 4, [])
        config["Train"]["dataset"]["transforms"] = [DECODE, *transforms]
        return config

    return make


@pytest.mark.parametrize("mover", ["ShiftByUser", augment("Fliplr", p=1), augment("Resize", size=[2, 2])])
def test_an_image_may_move_only_together_with_its_labels(config_of, mover):
    with pytest.raises(ConfigError, match="before DetLabelEncode"):
        list(build_dataloader(config_of(mover, LABELS, keep("image")), "Train"))
    with pytest.raises(ConfigError, match="after shrink_map was drawn"):
        list(build_dataloader(config_of(LABELS, "MakeShrinkMap", mover, keep("image")), "Train"))
    assert list(build_dataloader(config_of(LABELS, mover, "MakeShrinkMap", keep("image")), "Train"))


def test_colors_and_the_resize_for_evaluation_may_come_before_the_labels(config_of):
    chain = [{"ColorJitter": {"brightness": 0.3}}, "DetResizeForTest", LABELS, keep("image")]
    assert list(build_dataloader(config_of(*chain), "Train"))


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        (["RandomRotate", LABELS], "RandomRotate needs 'polys'"),
        (["AddsWeight", "MakeShrinkMap"], "MakeShrinkMap needs 'polys'"),
        (["ShiftByUser", keep("weight")], "If ShiftByUser adds that key, list it"),
        (["ToCHWImage", "ShiftByUser"], "before ToCHWImage"),
        (["ShiftByUser", "BlursLazyImage"], "call image_of"),
        (["FailsInColorChange", keep("image")], "FailsInColorChange.*raised AttributeError"),
        (["LacksComma"], "add a comma"),
        (["LacksBaseClass"], "Derive it from ppdata.Operator"),
        ([{"ShiftByUser": {"pixels": 3}}], "add @options"),
    ],
)
def test_the_error_names_the_fix(config_of, transforms, message):
    with pytest.raises((ConfigError, DataError), match=message):
        list(build_dataloader(config_of(*transforms), "Train"))


def test_a_key_in_makes_can_be_kept(config_of):
    (weights,) = next(iter(build_dataloader(config_of("AddsWeight", keep("weight")), "Train")))
    assert set(weights.tolist()) == {2.0}


def test_check_runs_the_function_of_a_color_change(config_of, tmp_path, capsys):
    path = tmp_path / "config.yml"
    path.write_text(json.dumps(config_of("FailsInColorChange", keep("image")), default=str))
    assert main(["check", "-c", str(path)]) == 2
    assert "given to change_colors" in capsys.readouterr().err
