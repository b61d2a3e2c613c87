"""What ppdata does for EAST, SAST, FCENet, DRRG, CT and PGNet where PaddleOCR is wrong, fails or drops a page."""

import json
import random

import cv2
import numpy as np
import pytest

from ppdata import ConfigError, build_dataloader, create_operators
from ppdata.pixels.kernels.merging import merge_neighbors, suppress_overlaps
from ppdata.pixels.kernels.polygons import box_corners
from tests import text_shapes
from tests.detector_chains import ENCODE, INSTANCE_AUGMENTATION, KEYS, STEPS, as_in_a_loader, pgnet_settings
from tests.generated_data import write_label_file
from tests.helpers import DECODE, config_for, keep, run_chain

CT_TARGETS = [{"CTLabelEncode": None}, {"MakeShrink": None}, {"MakeCentripetalShift": None}]
WORD = box_corners(40, 60, 200, 100)
CURVE = text_shapes.bent_outline((150, 200), 200, 36, bend=1.2)
TEXT_MAP = {
    "east": "score_map",
    "sast": "score_map",
    "fce": "p4_maps",
    "drrg": "gt_center_region_mask",
    "ct": "gt_kernel",
    "pgnet": "tcl_maps",
}


@pytest.fixture(autouse=True)
def fixed_draws():
    random.seed(0)


@pytest.fixture
def settings(tmp_path):
    return pgnet_settings(tmp_path)


def page_with(*words, size=(300, 300)):
    """A white page. Each word is a text and its outline, which is drawn in black."""
    image = np.full((*size, 3), 255, np.uint8)
    for _, outline in words:
        if np.isfinite(outline).all():
            cv2.fillPoly(image, [np.round(outline).astype(np.int32)], (0, 0, 0))
    label = [{"transcription": text, "points": np.asarray(outline).tolist()} for text, outline in words]
    return {"image": image, "label": json.dumps(label)}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("outline", [WORD, CURVE, np.delete(CURVE, 3, axis=0)], ids=["quad", "even", "odd"])
def test_the_targets_lie_on_the_text_with_any_number_of_points(settings, name, outline):
    longest = text_shapes.bent_outline((150, 20), 100, 16, point_count=20)  # It pads the other polygon.
    operators = create_operators(STEPS[name], settings)
    on_text = []
    for _ in range(12):
        result = as_in_a_loader(operators, page_with(("word", outline), ("other", longest)))
        targets = result[TEXT_MAP[name]]
        is_text = (targets[1] if name == "fce" else targets.reshape(targets.shape[-2:])) > 0
        is_dark = (result["image"].mean(axis=0) < 0).astype(np.float32)
        on_text += cv2.resize(is_dark, is_text.shape[::-1], interpolation=cv2.INTER_AREA)[is_text].tolist()
    # A pixel of FCENet's level is 16 pixels wide, and its outlines are rounded down.
    # EAST draws a box around a curved text.
    assert np.mean(on_text) > {"fce": 0.55, "east": 0.85}.get(name, 0.93)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize(
    "odd_outline",
    [
        [[5, 5]] * 4,
        [[5, 5], [90, 5]],
        [[5, 5], [90, 5], [50, 40]],
        [[5, 5], [90, 40], [90, 5], [5, 40]],
        [[5, 5], [np.nan, 5], [90, 40], [5, 40]],
        [[5, 5], [5, 5], [50, 5], [90, 5], [90, 40], [50, 40], [5, 40], [5, 40.5]],
        box_corners(-900, 120, 2000, 150),
        box_corners(500, 500, 600, 540),
        box_corners(250, 5, 251, 6),
    ],
)
def test_an_odd_polygon_does_not_cost_the_page(settings, name, odd_outline):
    operators = create_operators(STEPS[name], settings)
    for _ in range(4):
        result = as_in_a_loader(operators, page_with(("odd", np.array(odd_outline, float)), ("word", WORD)))
        assert all(np.isfinite(result[key]).all() for key in KEYS[name].split())


@pytest.mark.parametrize("name", ["east", "sast", "fce", "drrg", "ct"])
@pytest.mark.parametrize("size", [(300, 300), (1, 1), (3, 40)])
def test_a_page_without_text_is_a_negative_example(name, size):
    result = as_in_a_loader(create_operators(STEPS[name]), page_with(size=size))
    targets = result[TEXT_MAP[name]]
    assert not (targets[:2] if name == "fce" else targets).any()


@pytest.mark.parametrize("name", ["east", "sast", "pgnet"])
def test_no_page_is_dropped_by_chance_or_for_being_narrow(settings, name):
    narrow = page_with(("word", box_corners(5, 10, 590, 50)), size=(60, 600))
    mostly_ignored = page_with(("###", box_corners(10, 200, 90, 230)), ("word", WORD))
    for page in [narrow, mostly_ignored] * 10:
        assert run_chain(STEPS[name], page, settings) is not None


def test_east_reports_the_counterclockwise_polygons_that_it_ignores(tmp_path):
    page = page_with(("word", WORD[::-1]))
    section = write_label_file(tmp_path, [(page["image"], page["label"])])
    section["transforms"] = [DECODE, *STEPS["east"], keep("score_map")]
    with build_dataloader(config_for(section, batch_size_per_card=1), "Train", tensors="numpy") as loader:
        list(loader)
        assert "counterclockwise polygons" in str(loader.stats)


@pytest.mark.parametrize(("name", "band_key"), [("sast", "score_map"), ("pgnet", "tcl_maps")])
def test_a_counterclockwise_polygon_gets_no_band_across_its_text(name, band_key, settings):
    other_word = box_corners(10, 200, 200, 240)
    with_both = run_chain(STEPS[name], page_with(("word", WORD[::-1]), ("word", other_word)), settings)
    random.seed(0)  # the same draws as for the first page
    with_mark = run_chain(STEPS[name], page_with(("###", WORD[::-1]), ("word", other_word)), settings)
    assert with_both[band_key].any()
    assert np.array_equal(with_both[band_key], with_mark[band_key])
    assert np.array_equal(with_both["ignore_tags"], with_mark["ignore_tags"])


def test_fcenet_and_drrg_mask_ignored_polygons():
    page = page_with(("###", WORD))
    text, _, is_counted = run_chain([ENCODE, {"FCENetTargets": None}], page)["p4_maps"][:3]
    assert not text.any() and is_counted[5, 7] == 0 and is_counted[15, 15] == 1
    drrg = run_chain([ENCODE, {"DRRGTargets": None}], page)
    assert not drrg["gt_text_mask"].any() and drrg["gt_mask"][80, 120] == 0 and drrg["gt_mask"][200, 200] == 1


def test_drrgs_maps_and_components_of_a_box():
    result = run_chain([ENCODE, {"DRRGTargets": {"jitter_level": 0}}], page_with(("word", WORD)))
    at_a_pixel = [result[f"gt_{name}_map"][78, 120] for name in ("top_height", "bot_height", "sin", "cos")]
    assert at_a_pixel == pytest.approx([18, 22, -1, 0])
    table = result["gt_comp_attribs"]
    components = table[: int(table[0, 0]), 2:]
    assert len(components) >= 9
    assert np.allclose(components, [80, 40, 12, 0, -1, 1], atol=1e-4)


def test_drrg_adds_false_components_beside_the_text_or_else_anywhere():
    steps = [ENCODE, {"DRRGTargets": {"num_min_comps": 100}}]
    result = run_chain(steps, page_with(("word", WORD)))
    table = result["gt_comp_attribs"][:100]
    x, y = table[table[:, 7] == 0, 1:3].astype(int).T
    assert len(x) > 50 and not result["gt_text_mask"][y, x].any()
    assert run_chain(steps, page_with(("word", box_corners(0, 0, 299, 299))))["gt_comp_attribs"][0, 0] == 100


def test_merging_averages_neighbors_and_suppression_keeps_the_first():
    quads = np.array([box_corners(x, 0, x + 10, 10) for x in (0, 2, 30, 3)], np.float64)
    merged, counts = merge_neighbors(quads, 0.25)
    assert merged[:, 0, 0].tolist() == [1, 30, 3] and counts.tolist() == [2, 1, 1]
    assert suppress_overlaps(merged, 0.25).tolist() == [0, 1]


@pytest.mark.parametrize("step", INSTANCE_AUGMENTATION[:5], ids=str)
def test_every_dark_pixel_keeps_its_polygon(step):
    """PaddleOCR's crop cuts a text at the page's edge, and its flip may leave the polygons behind."""
    ((name, step_settings),) = step.items()
    if "Rotate" in name or "Square" in name:
        step = {name: step_settings | {"pad_with_fixed_color": True, "pad_value": [255, 255, 255]}}
    page = page_with(("edge", box_corners(0, 0, 150, 30)), ("out", box_corners(220, 120, 320, 150)), ("word", WORD))
    for _ in range(30):
        result = run_chain([ENCODE, step], page)
        inside = np.zeros(result["image"].shape[:2], np.uint8)
        for polygon in result["polys"]:
            cv2.fillPoly(inside, [polygon.round().astype(np.int32)], 1)
        is_dark = result["image"][..., 0] < 128
        is_thick = cv2.erode(is_dark.view(np.uint8), np.ones((3, 3)), borderValue=0) > 0  # An edge may move alone.
        assert not (is_thick & (cv2.dilate(inside, np.ones((7, 7))) == 0)).any()
        assert is_dark[cv2.erode(inside, np.ones((7, 7))) > 0].mean() > 0.9


def test_a_flip_that_finds_no_box_changes_nothing():
    page = page_with(("word", WORD))
    result = run_chain([ENCODE, {"RandomCropFlip": {"crop_ratio": 1, "min_area_ratio": 1}}], page)
    assert np.array_equal(result["image"], page["image"])


def test_ct_takes_pairs_and_flat_lists_alike():
    pairs, flat = page_with(("word", WORD)), page_with(("word", WORD))
    flat["label"] = json.dumps([{"transcription": "word", "points": WORD.ravel().tolist()}])
    assert np.array_equal(run_chain(CT_TARGETS, pairs)["gt_distance"], run_chain(CT_TARGETS, flat)["gt_distance"])
    for page in pairs, flat:
        assert run_chain(CT_TARGETS[:1], page)["polys"][0].tolist() == WORD.ravel().tolist()


@pytest.mark.parametrize("points", [[1, 2, 3], [], "abcd", None, [[1, 2], 3]])
def test_a_malformed_ct_label_is_a_bad_sample(points):
    assert run_chain(CT_TARGETS[:1], {"label": json.dumps([{"transcription": "a", "points": points}])}) is None


def test_cts_shifts_lead_to_the_ring_in_the_kernel():
    result = run_chain(CT_TARGETS, page_with(("word", WORD)))
    # The edges move by 0.51 * 6400 / 400, which rounds to 8. The ring is one pixel further in.
    assert result["gt_distance"][:, 60, 120] == pytest.approx([0, 0.9])
    assert result["gt_distance"][:, 100, 200] == pytest.approx([-0.9, -0.9])
    assert not result["gt_distance"][:, 80, 120].any()


@pytest.mark.parametrize(
    "earlier_steps",
    [
        [],
        [{"ColorJitter": {"brightness": 0.1}}, {"RandomScaling": {"size": 500}}],
        [{"IaaAugment": {"augmenter_args": [{"type": "Fliplr", "args": {"p": 1}}]}}],
        [{"RandomRotatePolyInstances": {"rotate_ratio": 1, "pad_with_fixed_color": True, "pad_value": [255] * 3}}],
    ],
)
def test_a_mirrored_box_takes_its_polygons_along_and_leaves_the_source_alone(earlier_steps):
    operators = create_operators([ENCODE, *earlier_steps, {"RandomCropFlip": {"crop_ratio": 1, "iter_num": 2}}])
    page = page_with(("word", box_corners(40, 60, 120, 100)))
    original = page["image"].copy()
    for _ in range(10):
        result = as_in_a_loader(operators, dict(page))
        rows, columns = np.nonzero(result["image"][..., 0] < 100)
        scale = len(result["image"]) / 300
        assert [columns.mean(), rows.mean()] == pytest.approx(result["polys"][0].mean(axis=0), abs=1.5 * scale + 0.5)
    assert np.array_equal(page["image"], original)


def test_ct_tells_more_than_255_texts_apart():
    words = [("a", box_corners(x, y, x + 12, y + 12)) for x in range(0, 300, 15) for y in range(0, 300, 15)]
    assert len(np.unique(run_chain(CT_TARGETS, page_with(*words))["gt_instance"])) == 401


def test_cts_operators_need_its_maps():
    with pytest.raises(ConfigError, match="Put it after MakeShrink"):
        run_chain([{"GroupRandomRotate": None}], page_with())


def pgnet_words(result):
    is_word = result["pos_mask"].any(axis=(1, 2))
    return [[int(index) for index in row.ravel() if index != 36] for row in result["label_list"][is_word]]


def test_pgnets_labels_stay_with_their_polygons_when_one_is_dropped(settings):
    page = page_with(("ab", box_corners(500, 500, 600, 540)), ("C-d", WORD))
    assert pgnet_words(run_chain(STEPS["pgnet"], page, settings)) == [[12, 13]]


def test_pgnet_reads_some_words_of_a_crowded_page_and_none_that_is_too_long(settings):
    words = [
        (text, box_corners(20, 50 * row, 200, 50 * row + 30)) for row, text in enumerate(["00", "11", "22", "333"])
    ]
    result = run_chain(STEPS["pgnet"], page_with(*words), settings | {"max_text_nums": 2, "max_text_length": 2})
    assert len(pgnet_words(result)) == 2 and [3, 3] not in pgnet_words(result)
    assert result["tcl_label_maps"].max() == 4


@pytest.mark.parametrize(("added_entry", "indices"), [("&", [12, 36, 13]), ("C", [36, 13])])
def test_pgnet_lowercases_unless_its_dictionary_has_capitals(settings, added_entry, indices):
    with open(settings["character_dict_path"], "a") as dictionary:
        dictionary.write(added_entry + "\n")
    labels = run_chain(STEPS["pgnet"], page_with(("C&d", WORD)), settings)["label_list"]
    assert [index for index in labels[0, :, 0].tolist() if index != 37] == indices


def test_pgnet_needs_a_word_to_read(settings):
    assert run_chain(STEPS["pgnet"], page_with(("###", WORD), ("a", CURVE)), settings) is None


@pytest.mark.parametrize("use_random_crop", [False, True])
def test_pgnet_without_resize_and_with_other_lengths(settings, use_random_crop):
    steps = [ENCODE, {"PGProcessTrain": {"use_resize": False, "use_random_crop": use_random_crop}}]
    result = run_chain(steps, page_with(("word", WORD)), settings | {"tcl_len": 8})
    assert result["pos_list"].shape == (30, 8, 3) and result["pos_mask"][0].all()


def test_pgnets_points_name_their_row_in_the_batch(settings, tmp_path, start):
    section = text_shapes.write_pages(tmp_path, 14) | {"name": "PGDataSet"}
    section["transforms"] = [DECODE, *STEPS["pgnet"], keep("pos_list")]
    config = config_for(section, global_config=settings, batch_size_per_card=3, drop_last=False, num_workers=1)
    with build_dataloader(config, "Train", tensors="numpy") as loader:
        rows = [np.unique(page[..., 0]).tolist() for (batch,) in loader for page in batch]
    assert rows == [[0], [1], [2], [0], [1], [2], [0], [1]]


def test_pgnets_evaluation_keeps_a_page_with_ignored_text(settings):
    page = page_with(("###", WORD), ("Cab", CURVE))
    result = run_chain([{"E2ELabelEncodeTest": None}], page, settings | {"max_text_length": 4})
    assert result["texts"].tolist() == [[36, 36, 36, 36], [12, 10, 11, 36]]
    assert result["ignore_tags"].tolist() == [True, False]


def test_pgnets_dataset_gives_the_number_in_a_total_text_name(tmp_path):
    (tmp_path / "rgb").mkdir()
    names = ["rgb/img605.jpg", "rgb/other.jpg"]
    for name in names:
        (tmp_path / name).write_bytes(b"not decoded")
    (tmp_path / "labels.txt").write_text("".join(f"{name}\t[]\n" for name in names), "utf-8")
    section = {"name": "PGDataSet", "label_file_list": [tmp_path / "labels.txt"], "transforms": [keep("img_id")]}
    with build_dataloader(config_for(section, batch_size_per_card=2, shuffle=False), "Eval", tensors="numpy") as loader:
        assert [batch[0].tolist() for batch in loader] == [[605, 0]]
