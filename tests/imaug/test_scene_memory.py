"""The warps of the ABINet, SVTR and PARSeq augmenters, on very long lines."""

from random import Random

import cv2
import numpy as np
import pytest

from ppdata.imaug.rec.scene import warps


@pytest.mark.parametrize("shape", [(32, 12_000, 3), (12_000, 32, 3)])
def test_a_very_long_line_gets_a_canvas_of_limited_size(shape):
    line = np.zeros(shape, np.uint8)
    for seed in range(4):
        image = line
        rng = Random(seed)
        for warp in warps.WARPS:
            image = warp(image, rng)
            assert image.shape[0] * image.shape[1] <= 16_000_000
            assert max(image.shape) <= 32_000


@pytest.mark.parametrize("warp", warps.WARPS)
@pytest.mark.parametrize("seed", range(4))
def test_a_reduced_canvas_shows_the_same_picture_and_takes_the_same_draws(warp, seed, monkeypatch):
    random_colors = np.random.default_rng(0).integers(0, 256, (3, 12, 3), np.uint8)
    line = cv2.resize(random_colors, (600, 150))
    full_rng = Random(seed)
    reduced_rng = Random(seed)
    full = warp(line, full_rng)
    monkeypatch.setattr(warps, "_MAX_CANVAS_PIXELS", 20_000)
    monkeypatch.setattr(warps, "_REDUCED_CANVAS_PIXELS", 20_000)
    reduced = warp(line, reduced_rng)

    height, width, _ = reduced.shape
    assert 19_000 < height * width <= 20_000
    expected = cv2.resize(full, (width, height), interpolation=cv2.INTER_AREA)
    assert np.abs(reduced.astype(int) - expected).mean() < 5
    assert reduced_rng.getstate() == full_rng.getstate()
