"""A user's operator warps an image and changes its colors in the same way as a built-in operator."""

import cv2
import numpy as np
import pytest

from ppdata import DECODED, ConfigError, Operator, build_dataloader, image_of, options, register_operator
from ppdata.imaug.det.warping import change_colors, drop_polygons_outside, warp
from ppdata.pixels.lazy.arrays import compute_all
from tests.helpers import DECODE, RESIZE, config_for, digests, keep, noise, record_resampling
from tests.imaug.test_detection import BOX, HEXAGON, TO_TENSOR, augment, label_of, lazily, marked_page, pages_config

CROP = {"EastRandomCropData": {"size": [64, 48]}}
PAGES = [((160, 220), label_of(BOX, HEXAGON))] * 8
UNCHANGED = np.eye(3)


@register_operator
@options
class RotateByUser(Operator):
    needs = (DECODED,)

    degrees: float = 30
    fit: bool = False

    def apply(self, sample, context):
        # Affine also draws its chance first, so both get the same angle from the same stream.
        if context.rng.random() < 1:
            angle = context.rng.uniform(-self.degrees, self.degrees)
            height, width = sample["image"].shape[:2]
            center = (width - 1) / 2, (height - 1) / 2
            warp(sample, cv2.getRotationMatrix2D(center, angle, 1), "fit" if self.fit else None)
        return sample


@register_operator
@options
class DimByUser(Operator):
    def apply(self, sample, context):
        gain = context.rng.uniform(0.5, 1)
        change_colors(sample, lambda pixels: cv2.convertScaleAbs(pixels, alpha=gain))
        return sample


@pytest.mark.parametrize("fit", [False, True])
@pytest.mark.parametrize("key", range(3))
def test_a_users_rotation_equals_the_built_in_one(fit, key):
    page = marked_page(BOX, HEXAGON) | {"image": noise(160, 220)}
    by_user = lazily([{"RotateByUser": {"fit": fit}}], page, key)
    built_in = lazily([augment("Affine", rotate=[-30, 30], fit_output=fit)], page, key)
    assert np.array_equal(by_user["image"], built_in["image"])
    assert by_user["polys"] == pytest.approx(built_in["polys"], abs=1e-4)
    assert not np.allclose(by_user["polys"], page["polys"], atol=1)


def test_a_users_operators_stay_lazy_up_to_the_batch(tmp_path, monkeypatch):
    shapes = record_resampling(monkeypatch)
    crop = {"EastRandomCropData": {"size": [64, 48], "keep_ratio": False}}
    steps = [augment("Fliplr"), "RotateByUser", "DimByUser", crop, *TO_TENSOR, keep("image")]
    with build_dataloader(pages_config(tmp_path, PAGES, steps, num_workers=0), "Train") as loader:
        assert len(list(loader)) == 1
    assert shapes == [(48, 64, 3)] * len(PAGES)


def test_batches_are_the_same_with_any_number_of_workers(tmp_path):
    steps = ["RotateByUser", "DimByUser", CROP, "MakeShrinkMap", *TO_TENSOR, keep("image", "shrink_map")]
    runs = []
    for workers in (0, 1, 2):
        config = pages_config(tmp_path, PAGES, steps, num_workers=workers, batch_size_per_card=2)
        with build_dataloader(config, "Train") as loader:
            runs.append(digests(loader, epochs=2))
    assert runs[0] == runs[1] == runs[2]
    assert len(set(runs[0])) == 8


def test_text_lines_can_be_warped(words):
    def batches(*steps):
        dataset = words.section(transforms=[DECODE, *steps, RESIZE, keep("image")])
        with build_dataloader(config_for(dataset), "Train") as loader:
            return digests(loader)

    assert batches("RotateByUser") == batches(augment("Affine", rotate=[-30, 30]))
    assert batches("RotateByUser") != batches()


@pytest.mark.parametrize("factor", [1, -2])  # Any multiple of a 3x3 matrix is the same warp.
@pytest.mark.parametrize("fill", [200, (1, 2, 3)])
def test_a_perspective_gives_opencvs_pixels(fill, factor):
    corners = np.float32([[0, 0], [60, 0], [60, 40], [0, 40]])
    new_corners = np.float32([[9, 4], [70, 8], [66, 45], [5, 39]])
    matrix = factor * cv2.getPerspectiveTransform(corners, new_corners)
    image = noise(40, 60)
    sample = {"image": image, "polys": [corners.tolist()]}
    warp(sample, matrix, (80, 50), fill)
    color = np.broadcast_to(fill, 3).tolist()
    difference = cv2.absdiff(image_of(sample), cv2.warpPerspective(image, matrix, (80, 50), borderValue=color))
    # OpenCV 4 rounds each place to a 32nd of a pixel, which shows on noise.
    assert difference.max() <= 6
    assert difference.mean() < 1
    assert sample["polys"][0] == pytest.approx(new_corners, abs=1e-3)


def test_a_gray_image_can_be_warped():
    sample = {"image": np.full((2, 3), 7, np.uint8)}
    warp(sample, [[1, 0, 1], [0, 1, 0]], fill=255)
    assert image_of(sample).tolist() == [[255, 7, 7]] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.eye(2)], r"2x3 or 3x3 matrix, but got the shape \(2, 2\)"),
        ([None], "2x3 or 3x3"),
        ([[[1, 0, np.nan], [0, 1, 0]]], "NaN"),
        ([[[0.1, 0.7, 5], [0.3, 2.1, 9]]], "singular"),
        ([np.zeros((3, 3))], "singular"),
        ([[[1, 0, 0], [0, 1, 0], [-0.1, 0, 1]]], "to infinity"),
        ([UNCHANGED, (0, 5)], r"size must be .* but is \(0, 5\)"),
        ([UNCHANGED, (5.5, 5)], "whole pixels"),
        ([UNCHANGED, "full"], "size must be"),
        ([UNCHANGED, None, "white"], "fill must be"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        warp({"image": noise(20, 30)}, *arguments)


def test_a_color_change_leaves_the_source_and_later_borders_alone():
    image = np.full((9, 9, 3), 10, np.uint8)
    sample = {"image": image}
    change_colors(sample, lambda pixels: np.add(pixels, 5, out=pixels))
    warp(sample, [[1, 0, 4], [0, 1, 0]])
    assert image_of(sample)[4, [0, 7], 0].tolist() == [0, 15]
    assert (image == 10).all()


def test_a_color_change_must_keep_the_dtype():
    sample = {"image": noise(4, 4)}
    change_colors(sample, lambda pixels: pixels * 1.5)
    with pytest.raises(ConfigError, match="returned float64"):
        compute_all(sample)


def test_polygons_outside_the_image_are_dropped_with_their_labels():
    page = marked_page(BOX, HEXAGON) | {"texts": ["box", "hexagon"]}
    warp(page, [[1, 0, -70], [0, 1, 0]])
    assert len(page["polys"]) == 2
    drop_polygons_outside(page)
    assert page["polys"].tolist() == [(np.array(HEXAGON) - (70, 0)).tolist()]
    assert page["texts"] == ["hexagon"]
    assert page["ignore_tags"].tolist() == [False]
    drop_polygons_outside({"image": noise(4, 4)})
