import cv2
import numpy as np
import pytest

from ppdata import ConfigError
from ppdata.base.context import Context
from ppdata.base.registry import register_operator
from ppdata.imaug.effects.base import Effect
from ppdata.imaug.effects.ink_finding import find_ink
from tests.helpers import noise

EFFECTS = {name: cls for name, cls in register_operator.built_in.items() if issubclass(cls, Effect)}
WITHOUT_PICTURES = sorted(set(EFFECTS) - {"Background"})


def bars(paper=230, ink=30):
    """Three bars that are 6 pixels wide, in the rows 8 to 31."""
    image = np.full((40, 70, 3), paper, np.uint8)
    for left in 10, 30, 50:
        image[8:32, left : left + 6] = ink
    return image


def changed(name, image, seed=0, label="lll", **settings):
    image.flags.writeable = False
    operator = EFFECTS[name](**{"prob": 1, **settings})
    return operator.apply({"image": image, "label": label}, Context(seed))["image"]


@pytest.mark.parametrize("name", WITHOUT_PICTURES)
def test_an_effect_is_seeded_and_keeps_the_text(name):
    images = [changed(name, bars(), seed) for seed in range(10)]
    assert not all(np.array_equal(image, bars()) for image in images)
    assert np.array_equal(images[3], changed(name, bars(), 3))
    assert np.array_equal(changed(name, bars(), prob=0), bars())
    if not EFFECTS[name].moves_text:
        is_ink = bars()[..., 0] < 128
        for image in images:
            gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
            assert abs(gray[is_ink].mean() - np.median(gray[~is_ink])) > 25


@pytest.mark.parametrize("name", WITHOUT_PICTURES)
def test_an_effect_takes_any_image(name):
    blanks = [np.full((9, 9, 3), level, np.uint8) for level in (0, 255)]
    for image in noise(1, 1), noise(1, 50), noise(50, 2), noise(300, 200), bars()[::-1, ::2], *blanks:
        for seed in range(6):
            result = changed(name, image, seed)
            assert (result.dtype, result.ndim, result.shape[2]) == (np.uint8, 3, 3)
            assert result.size > 0


@pytest.mark.parametrize("image", [bars(), bars(paper=40, ink=200)])
def test_ink_is_found_and_thickened_on_any_paper(image):
    assert np.array_equal(find_ink(image).mask > 127, bars()[..., 0] < 128)
    thicker = changed("StrokeWidth", image, amount=(0.05, 0.05), thinner_prob=0)
    assert np.count_nonzero(thicker[20, :, 0] == image[20, 12, 0]) == 3 * (2 + 6 + 2)


def test_spacing_widens_only_the_gaps_between_characters():
    spaced = changed("LetterSpacing", bars(), amount=(0.25, 0.25))
    assert np.flatnonzero(spaced[20, :, 0] < 128)[::6].tolist() == [10, 40, 70]
    assert np.array_equal(changed("LetterSpacing", bars(), label="川"), bars())
    with pytest.raises(ConfigError, match="before the label encoder"):
        changed("LetterSpacing", bars(), label=np.arange(3))


@pytest.mark.parametrize("seed", range(6))
def test_neighbors_leave_the_line_whole(seed):
    is_ink = changed("NeighborLines", bars(), seed)[..., 0] < 128
    heights = cv2.connectedComponentsWithStats(is_ink.view(np.uint8))[2][1:, cv2.CC_STAT_HEIGHT]
    assert np.count_nonzero(heights == 24) == 3
    assert 0 < heights.min() <= 8


@pytest.mark.parametrize("seed", range(6))
def test_another_angle_cuts_no_ink_off(seed):
    is_ink = changed("ViewAngle", bars(), seed, max_degrees=30, max_rise=2, max_slant=0.5)[..., 0] < 128
    assert cv2.connectedComponents(is_ink.view(np.uint8))[0] - 1 == 3
    assert is_ink.sum() == is_ink[1:-1, 1:-1].sum()


def test_a_page_refuses_effects_that_move_its_text():
    page = {"image": bars(), "polys": np.zeros((1, 4, 2))}
    with pytest.raises(ConfigError, match="polygons would not fit"):
        EFFECTS["ViewAngle"](prob=0).apply(page, Context(0))
    assert EFFECTS["CameraBlur"](prob=1).apply(page, Context(0))["image"].shape == bars().shape


def test_text_gets_light_on_a_dark_picture(tmp_path):
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((5, 5, 3), (60, 20, 10), np.uint8))
    image = changed("Background", bars(), pictures=tmp_path)
    assert image[0, 0].tolist() == [60, 20, 10]
    assert image[20, 12].mean() > 100
