"""The detectors' target maps, for shapes that are simple enough to work out the answer."""

import json

import cv2
import numpy as np
import pytest

from tests.helpers import keep, run_chain
from tests.imaug.test_detection import lazily
from tests.parity import assert_same, both


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


# It is 120 x 60, so its area over its perimeter is 20. DB moves its edges by 20 x (1 - ratio x ratio).
BOX = box(40, 50, 160, 110)
MIDDLE_ROW, MIDDLE_COLUMN = 80, 100
OVERLAPPING_BOXES = [box(10, 20, 130, 80), box(50, 30, 170, 90)]
HALF_OFF_THE_PAGE = box(-60, 50, 60, 110)
# It is less than one pixel thick, although the box around it is large.
SLIVER = [[20, 20], [120, 120], [120, 120.9], [20, 20.9]]
# Two squares with a thin neck between them. It falls apart when its edges move inward by more than 8.
DUMBBELL = [
    *([20, 50], [80, 50], [80, 72], [120, 72], [120, 50], [180, 50]),
    *([180, 110], [120, 110], [120, 88], [80, 88], [80, 110], [20, 110]),
]
ENCODE = {"DetLabelEncode": None}
SHRINK = {"MakeShrinkMap": None}
KERNELS = {"MakePseGt": {"size": 160, "kernel_num": 3}}


def page_with(polygons):
    label = json.dumps([{"transcription": "text", "points": polygon} for polygon in polygons])
    return {"image": np.zeros((160, 200, 3), np.uint8), "label": label}


def targets(step, *polygons):
    return run_chain([ENCODE, step], page_with(polygons))


def box_of_ones(plane):
    """Left, top, right and bottom."""
    rows, columns = np.nonzero(plane)
    return columns.min(), rows.min(), columns.max(), rows.max()


def test_the_threshold_map_peaks_on_the_edges_and_falls_evenly_on_both_sides():
    step = {"MakeBorderMap": {"shrink_ratio": 0.5, "thresh_min": 0.2, "thresh_max": 0.8}}
    sample = targets(step, BOX)

    def expected_line(length, first_edge, second_edge):
        places = np.arange(length)
        distances = np.minimum(abs(places - first_edge), abs(places - second_edge))
        return np.interp(distances, [0, 15], [0.8, 0.2])

    assert sample["threshold_map"][MIDDLE_ROW] == pytest.approx(expected_line(200, 40, 160), abs=1e-5)
    assert sample["threshold_map"][:, MIDDLE_COLUMN] == pytest.approx(expected_line(160, 50, 110), abs=1e-5)
    # This pixel is 6 to the left of a corner and 8 above it, and so 10 away.
    assert sample["threshold_map"][42, 34] == pytest.approx(0.4, abs=1e-5)
    assert box_of_ones(sample["threshold_mask"]) == (25, 35, 175, 125)


def test_a_neighbor_does_not_lower_the_threshold_map():
    step = {"MakeBorderMap": None}
    first, second = (targets(step, polygon)["threshold_map"] for polygon in OVERLAPPING_BOXES)
    assert np.array_equal(targets(step, *OVERLAPPING_BOXES)["threshold_map"], np.maximum(first, second))


@pytest.mark.parametrize(
    ("step", "key"), [({"MakeBorderMap": None}, "threshold_mask"), (SHRINK, "shrink_map"), (KERNELS, "gt_text")]
)
def test_the_overlap_of_two_polygons_is_filled(step, key):
    first, second = (targets(step, polygon)[key] for polygon in OVERLAPPING_BOXES)
    assert (first * second).any()
    assert np.array_equal(targets(step, *OVERLAPPING_BOXES)[key], np.maximum(first, second))


def test_only_the_part_of_a_polygon_that_is_on_the_page_is_shrunk():
    # That part is 60 x 60, so its edges move by 15 x 0.84, which is 13 in whole pixels.
    assert box_of_ones(targets(SHRINK, HALF_OFF_THE_PAGE)["shrink_map"]) == (13, 63, 47, 97)


def test_a_polygon_that_vanishes_is_masked_and_not_taught_as_background():
    sample = targets(SHRINK, SLIVER)
    assert not sample["shrink_map"].any()
    assert sample["ignore_tags"].tolist() == [True]
    assert sample["shrink_mask"][70, 70] == 0


def test_db_shrinks_a_polygon_less_to_keep_it_in_one_piece():
    shrink_map = targets(SHRINK, DUMBBELL)["shrink_map"]
    regions_with_background, _ = cv2.connectedComponents(shrink_map.astype(np.uint8))
    assert regions_with_background == 2
    assert box_of_ones(shrink_map) == (25, 55, 175, 105)


def test_pse_masks_a_polygon_whose_kernel_falls_apart():
    assert targets(KERNELS, DUMBBELL)["mask"][MIDDLE_ROW, 50] == 0
    assert targets(KERNELS, BOX)["mask"].all()


def test_cropped_kernels_stay_on_their_text():
    page = page_with([BOX])
    cv2.fillPoly(page["image"], [np.array(BOX)], (255, 255, 255))
    # With a ratio of 1 nothing shrinks, so the kernel must cover exactly the white pixels.
    kernels = {"MakePseGt": {"size": 160, "kernel_num": 2, "min_shrink_ratio": 1}}
    crop = {"RandomCropImgMask": {"size": [90, 130], "main_key": "gt_text", "crop_keys": ["image", "gt_text"]}}
    for key in range(10):
        sample = lazily([ENCODE, kernels, crop], page, key)
        assert np.array_equal(sample["gt_text"] == 1, sample["image"][..., 0] == 255)


@pytest.mark.parametrize(
    ("step", "keys"), [(SHRINK, ["shrink_map", "shrink_mask"]), (KERNELS, ["gt_text", "gt_kernels", "mask"])]
)
def test_paddleocr_gives_the_same_maps_for_these_shapes(oracle, step, keys):
    pages = [page_with(polygons) for polygons in ([BOX], OVERLAPPING_BOXES, [HALF_OFF_THE_PAGE], [SLIVER])]
    # When a PSE kernel falls apart, PaddleOCR draws only its first piece. We differ on purpose, and mask the polygon.
    if step == SHRINK:
        pages.append(page_with([DUMBBELL]))
    for actual, expected in zip(*both(oracle, [ENCODE, step, keep(*keys)], {}, pages), strict=True):
        assert_same(actual, expected, tolerance=0)
