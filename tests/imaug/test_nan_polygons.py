"""A polygon with a NaN is ignored and reported, and its page is still delivered."""

import json

import pytest

from ppdata import build_dataloader
from ppdata.commands.check.examine import ALTERED, Examiner
from tests.helpers import DECODE, config_for, keep

BOX = [[2, 2], [25, 2], [25, 20], [2, 20]]


@pytest.mark.parametrize("mode", ["Train", "Eval"])
def test_each_polygon_with_a_nan_is_counted_once(words, mode):
    def label(*polygons):
        return json.dumps([{"transcription": "a", "points": points} for points in polygons])

    with_nan = [[float("nan"), 2], *BOX[1:]]
    with_null = [[2, None], *BOX[1:]]
    words.write([f"img/0.png\t{label(BOX, with_nan, with_null)}", f"img/1.png\t{label(BOX)}"])
    training_steps = ["CopyPaste", "MakeBorderMap", "MakeShrinkMap"] if mode == "Train" else []
    transforms = [DECODE, "DetLabelEncode", *training_steps, keep("image")]
    with build_dataloader(config_for(words.section(transforms=transforms), batch_size_per_card=1), mode) as loader:
        assert len(list(loader)) == 2
        assert loader.stats.altered == {"polygons with a NaN": 2}
        findings = Examiner(loader.dataset, ctc_stride=4).examine(0).findings
    assert [(finding.effect, finding.reason) for finding in findings] == [(ALTERED, "polygons with a NaN")]
