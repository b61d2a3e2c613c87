"""RecAug's `use_tia` and `aug_prob`, from PaddleOCR 2.5 and before."""

import logging
from collections import Counter

import numpy as np
import pytest

from ppdata import ConfigError, create_operators
from ppdata.adapters.paddleocr.releases import settings_as_in
from ppdata.base.context import Context
from ppdata.imaug.rec import augment
from tests.helpers import noise


def rec_aug(**settings):
    return create_operators([{"RecAug": settings}])[0]


@pytest.mark.parametrize(
    ("settings", "height", "shares"),
    [
        ({"use_tia": False, "aug_prob": 1}, 32, [1, 0, 0, 0]),
        ({"use_tia": True}, 32, [0.216, 0.432, 0.288, 0.064]),
        ({"aug_prob": 0.5}, 32, [0.125, 0.375, 0.375, 0.125]),
        ({"aug_prob": 0.5}, 16, [0.5, 0.5, 0, 0]),
        ({}, 32, [0.6, 0, 0, 0.4]),
    ],
)
def test_how_often_a_line_gets_0_to_3_warps(monkeypatch, settings, height, shares):
    counts = Counter()

    def count_warps(image, warps):
        counts[len(warps)] += 1
        return image

    monkeypatch.setattr(augment, "warp_by_points", count_warps)
    operator = rec_aug(**settings)
    image = noise(height, 60)
    for key in range(1000):
        operator.apply({"image": image}, Context(key))
    counts[0] = 1000 - counts.total()
    assert [counts[number] / 1000 for number in range(4)] == pytest.approx(shares, abs=0.05)


def test_aug_prob_sets_each_step_that_has_no_probability_of_its_own():
    operator = rec_aug(aug_prob=0.1, blur_prob=0.4)
    assert [operator.crop_prob, operator.reverse_prob, operator.noise_prob, operator.hsv_aug_prob] == [0.1] * 4
    assert (operator.blur_prob, operator.jitter_prob) == (0.4, 1)
    image = noise(32, 60)
    assert np.array_equal(rec_aug(aug_prob=0)({"image": image})["image"], image)
    with pytest.raises(ConfigError, match=r"^transforms.0.RecAug.aug_prob: [^\n]*but it is 4\.$"):
        rec_aug(aug_prob=4)


def test_a_checkout_that_ignores_them_gets_a_warning(caplog):
    settings = {"use_tia": False, "blur_prob": 0}
    assert settings_as_in((3, 7, 0), "RecAug", settings, logging.getLogger("test")) == {"blur_prob": 0}
    assert "RecAug ignores use_tia" in caplog.text
