"""IaaAugment's augmenters. The expected values follow imgaug 0.4."""

import cv2
import numpy as np
import pytest

from ppdata import ConfigError, create_operators
from ppdata.adapters.paddleocr.releases import settings_as_in
from ppdata.base.context import Context
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.pixels.lazy.arrays import compute_all
from tests.helpers import noise

BOX = [[40, 20], [70, 20], [70, 40], [40, 40]]
FLAT = np.full((61, 101, 3), (40, 100, 200), np.uint8)  # Its center is (50, 30).


def augment(image, *steps, key=0):
    (operator,) = create_operators([{"IaaAugment": {"augmenter_args": list(steps)}}])
    return compute_all(operator.apply({"image": image.copy(), "polys": np.float32([BOX])}, Context(key)))


@pytest.mark.parametrize(
    ("name", "settings", "color"),
    [
        ("Add", {"value": 70}, [110, 170, 255]),
        ("Add", {"value": 70, "p": 0}, [40, 100, 200]),
        ("Multiply", {"mul": 0.5}, [20, 50, 100]),
        ("LinearContrast", {"alpha": 2}, [0, 73, 255]),
        ("ContrastNormalization", {"alpha": 0.5}, [83, 113, 163]),
        ("GammaContrast", {"gamma": 2}, [6, 39, 156]),
        ("Invert", {}, [215, 155, 55]),
        ("Invert", {"p": 0}, [40, 100, 200]),
        ("Grayscale", {}, [93, 93, 93]),
        ("Grayscale", {"alpha": 0.25, "from_colorspace": "BGR"}, [61, 106, 181]),
        ("AdditiveGaussianNoise", {"loc": -50, "scale": 0}, [0, 50, 150]),
    ],
)
def test_color_changes(name, settings, color):
    result = augment(FLAT, [name, settings])
    assert (result["image"] == color).all()
    assert result["polys"].tolist() == [BOX]


def test_a_list_is_a_range_and_per_channel_is_a_probability():
    step = ["Add", {"value": [-30, 30], "per_channel": 0.3}]
    added = np.array([augment(FLAT, step, key=key)["image"][0, 0].astype(int) - FLAT[0, 0] for key in range(300)])
    assert (added.min(), added.max(), len(np.unique(added))) == (-30, 30, 61)
    assert (added.std(axis=1) > 0).mean() == pytest.approx(0.3, abs=0.07)


def test_invert_gives_each_channel_its_own_chance():
    step = ["Invert", {"p": 0.5, "per_channel": True}]
    inverted = [augment(FLAT, step, key=key)["image"][0, 0] != FLAT[0, 0] for key in range(200)]
    assert np.mean(inverted) == pytest.approx(0.5, abs=0.07)
    assert len(np.unique(inverted, axis=0)) == 8


@pytest.mark.parametrize("per_channel", [False, True])
def test_noise_has_its_deviation_and_follows_the_seed(per_channel):
    step = ["AdditiveGaussianNoise", {"scale": 8, "per_channel": per_channel}]
    added, again, other = (augment(FLAT, step, key=key)["image"].astype(int) - FLAT for key in (1, 1, 2))
    assert (added.mean(), added.std()) == pytest.approx((0, 8), abs=0.3)
    assert np.array_equal(added[..., 0], added[..., 1]) != per_channel
    assert np.array_equal(added, again)
    assert not np.array_equal(added, other)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("GaussianBlur", {"sigma": 0}, lambda image: image),
        ("GaussianBlur", {"sigma": 2}, lambda image: cv2.GaussianBlur(image, (7, 7), 2)),
        ("GaussianBlur", {"sigma": 6}, lambda image: cv2.GaussianBlur(image, (15, 15), 6)),
        ("AverageBlur", {"k": 4}, lambda image: cv2.blur(image, (4, 4))),
        ("MedianBlur", {"k": 4}, lambda image: cv2.medianBlur(image, 5)),
        ("MotionBlur", {"k": 4, "angle": 90, "direction": 0}, lambda image: cv2.blur(image, (5, 1))),
        (
            "MotionBlur",
            {"k": 3, "angle": 90, "direction": 1},
            lambda image: cv2.filter2D(image, -1, np.array([[0, 1, 2]]) / 3),
        ),
    ],
)
def test_blurs(name, settings, expected):
    image = noise(30, 40)
    result = augment(image, ["Fliplr", {}], [name, settings])
    assert np.abs(result["image"].astype(int) - expected(image[:, ::-1].copy())).max() <= 1


@pytest.mark.parametrize(
    ("name", "settings", "corner"),
    [
        ("Affine", {"scale": 0.5}, [45, 25]),
        ("Affine", {"scale": {"x": 2}}, [30, 20]),
        ("Affine", {"translate_percent": 0.1}, [50.1, 26.1]),
        ("Affine", {"translate_px": {"y": -7}}, [40, 13]),
        ("Affine", {"shear": 45}, [50, 20]),
        ("Affine", {"shear": {"y": 45}}, [40, 10]),
        ("Affine", {"shear": [45, 45]}, [60, 10]),
        ("Rot90", {"k": 1, "keep_size": False}, [40, 40]),
        ("Rot90", {"k": -1, "keep_size": False}, [20, 60]),
        ("Rot90", {"k": 1}, [40 * 101 / 61, 40 * 61 / 101]),
        ("Rot90", {"k": 4}, [40, 20]),
    ],
)
def test_pixels_and_polygons_move_together(name, settings, corner):
    image = np.zeros_like(FLAT)
    cv2.circle(image, BOX[0], 3, (255, 255, 255), -1)
    result = augment(image, [name, settings])
    assert result["polys"][0, 0].tolist() == pytest.approx(corner, abs=0.01)
    rows, columns = np.nonzero(result["image"][..., 0] > 127)
    assert [columns.mean(), rows.mean()] == pytest.approx(corner, abs=0.6)


def test_a_color_change_reaches_only_the_borders_that_came_before_it():
    shrink, add = ["Affine", {"scale": 0.5, "cval": 9}], ["Add", {"value": 10}]
    assert augment(FLAT, shrink, add)["image"][0, 0].tolist() == [19, 19, 19]
    assert augment(FLAT, add, shrink)["image"][0, 0].tolist() == [9, 9, 9]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (["GausianBlur", {}], "Did you mean 'GaussianBlur'"),
        (["GaussianBlur", {"blur_limit": 3}], "blur_limit: unknown key"),
        (["Multiply", {"mul": [0.5, 1, 2]}], "mul: expected one number, or the two ends"),
        (["Affine", {"scale": 0}], "scale.*greater than 0"),
        (["Affine", {"scale": {"z": 2}}], "scale.z"),
        (["Affine", {"translate_px": 1, "translate_percent": 0.1}], "Keep one"),
    ],
)
def test_other_settings_are_refused(step, message):
    with pytest.raises(ConfigError, match=message):
        augment(FLAT, step)


def test_a_normalized_image_is_refused():
    with pytest.raises(ConfigError, match="Multiply needs an HxWx3 uint8 image"):
        augment(FLAT.astype(np.float32), ["Multiply", {}])


@pytest.mark.parametrize(
    ("version", "steps", "reason"),
    [
        ((3, 7, 0), [["GaussianBlur", {}]], "albumentations"),
        ((3, 6, 0), [["Affine", {"scale": [0.5, 2]}]], "albumentations"),
        ((2, 9, 1), [["Affine", {"rotate": [0, 20]}], ["Add", {}]], "clockwise"),
        ((2, 9, 1), [["Affine", {"scale": {"x": [1, 2]}}]], "picks one value"),
    ],
)
def test_a_checkout_keeps_the_steps_that_it_reads_in_another_way(version, steps, reason):
    with pytest.raises(ConfigError, match=reason):
        settings_as_in(version, "IaaAugment", {"augmenter_args": steps}, DEFAULT_LOGGER)


@pytest.mark.parametrize(
    ("version", "steps"),
    [
        ((3, 7, 0), [["Affine", {"rotate": [0, 20]}], ["Fliplr", {"p": 0.5}]]),
        ((3, 7, 0), [["GaussianBlur", {"sigma": 1}], ["Multiply", {}]]),  # albumentations has no Multiply
        ((2, 9, 1), [["GaussianBlur", {}], ["Affine", {"rotate": [-5, 5], "scale": [1, 2]}]]),
    ],
)
def test_other_steps_run_natively_in_a_checkout(version, steps):
    assert settings_as_in(version, "IaaAugment", {"augmenter_args": steps}, DEFAULT_LOGGER) == {"augmenter_args": steps}
