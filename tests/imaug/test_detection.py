"""Operators for pages: polygons follow their pixels, and odd labels do no harm."""

import json
import random

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from ppdata import build_dataloader, create_operators, register_operator
from ppdata.base.context import Context
from ppdata.commands.train.boxes import BoxFinder, match_boxes
from ppdata.pixels.lazy.arrays import compute_all
from tests.helpers import DECODE, config_for, digests, keep, noise, record_resampling, run_chain

ENCODE = {"DetLabelEncode": None}
TO_TENSOR = [{"NormalizeImage": {"order": "hwc"}}, {"ToCHWImage": None}]
BOX = [[20, 20], [100, 20], [100, 50], [20, 50]]
HEXAGON = [[120, 80], [150, 70], [180, 80], [180, 110], [150, 100], [120, 110]]


def augment(kind, **args):
    return {"IaaAugment": {"augmenter_args": [{"type": kind, "args": args}]}}


FLIPS = [augment("Fliplr"), augment("Flipud")]
ROTATION_IN_PLACE = augment("Affine", rotate=[-30, 30])
PERSPECTIVE = {"RandomPerspective": {"prob": 1, "shear": 15, "perspective": 0.0005, "fill_value": 9}}
PERSPECTIVE_IN_PLACE = {"RandomPerspective": {"prob": 1, "fit_output": False, "fill_value": 30}}
CROPS = [
    {name: {"size": [230, 190], "keep_ratio": keep_ratio}}
    for name in ("EastRandomCropData", "RandomCrop")
    for keep_ratio in (False, True)
]
MOVES_THAT_HIDE_NOTHING = [
    *FLIPS,
    augment("Affine", rotate=[-180, 180], fit_output=True),
    augment("Resize", size=[0.7, 2]),
    PERSPECTIVE,
]
MOVES = [*MOVES_THAT_HIDE_NOTHING, ROTATION_IN_PLACE, PERSPECTIVE_IN_PLACE, *CROPS]


@register_operator
class LookAtPixels:
    def __call__(self, data):
        assert type(data["image"]) is np.ndarray
        return data


def label_of(*polygons, text="text"):
    return json.dumps([{"transcription": text, "points": polygon} for polygon in polygons])


def marked_page(*polygons, color=(0, 0, 255)):
    image = np.full((160, 220, 3), 60, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(image, [np.array(polygon)], color)
    return run_chain([ENCODE], {"image": image, "label": label_of(*polygons)})


def lazily(transforms, sample, key, extra_sample=None):
    """Run a chain as the loader does. Nothing is computed between operators, except for a plain operator."""
    sample = dict(sample)
    context = Context(key)
    context.draw_extra_sample = lambda rng: extra_sample
    for operator in create_operators(transforms):
        is_plain = not hasattr(operator, "apply")
        sample = operator(compute_all(sample)) if is_plain else operator.apply(sample, context)
    return compute_all(sample)


def pages_config(folder, pages, transforms, **loader):
    for number, ((height, width), _) in enumerate(pages):
        cv2.imwrite(str(folder / f"{number}.png"), noise(height, width, number))
    (folder / "pages.txt").write_text("".join(f"{n}.png\t{label}\n" for n, (_, label) in enumerate(pages)))
    dataset = {"name": "SimpleDataSet", "label_file_list": folder / "pages.txt"}
    return config_for(dataset | {"transforms": [DECODE, ENCODE, *transforms]}, **loader)


@given(st.lists(st.sampled_from(MOVES), min_size=1, max_size=4), st.integers(0, 2**32), st.booleans())
def test_a_marker_stays_inside_its_polygon(moves, key, paste):
    # Each polygon is marked by a dot. Even after a crop has cut a polygon, the visible part of its dot is inside it.
    page = marked_page(BOX, HEXAGON)
    extra_sample = marked_page(HEXAGON)
    page["image"][:] = extra_sample["image"][:] = 60
    for image, center in (page["image"], (60, 35)), (page["image"], (150, 85)), (extra_sample["image"], (150, 85)):
        cv2.circle(image, center, 4, (0, 0, 255), -1)
    steps = ["CopyPaste", *moves] if paste else moves
    result = lazily(steps, page, key, extra_sample)
    dots = result["image"][..., 2] > 200
    inside = np.zeros(dots.shape, np.uint8)
    for polygon in result["polys"]:
        cv2.fillPoly(inside, [polygon.round().astype(np.int32)], 1)
    may_cut_polygons = any("RandomCrop" in move for move in moves)
    may_drop_polygons = any("RandomPerspective" in move for move in moves)
    has_all_polygons = len(result["polys"]) == (3 if paste else 2)
    if not may_cut_polygons and (has_all_polygons or not may_drop_polygons):
        assert inside[dots].all()
    if all(move in MOVES_THAT_HIDE_NOTHING for move in moves):
        regions_with_background, _ = cv2.connectedComponents(dots.view(np.uint8))
        assert regions_with_background - 1 == len(result["polys"])
    assert len(result["polys"]) == len(result["texts"]) == len(result["ignore_tags"])


@given(st.lists(st.sampled_from(MOVES_THAT_HIDE_NOTHING), max_size=3), st.sampled_from(CROPS), st.integers(0, 2**32))
def test_a_cropped_polygon_lies_on_its_text(moves, crop, key):
    result = lazily([{"CopyPaste": None}, *moves, crop], marked_page(BOX), key, marked_page(BOX))
    for polygon in result["polys"]:
        inside = cv2.fillPoly(np.zeros((190, 230), np.uint8), [polygon.round().astype(np.int32)], 1)
        core = cv2.erode(inside, np.ones((7, 7), np.uint8)) & (result["image"].max(axis=2) > 0)
        assert not core.any() or (result["image"][core > 0, 2] > 150).mean() > 0.97


@given(st.lists(st.sampled_from([*MOVES, {"ColorJitter": {"brightness": 0.5}}]), max_size=4), st.integers(0, 2**32))
def test_one_warp_shows_what_many_do(moves, key):
    page = marked_page(BOX, HEXAGON) | {"image": cv2.resize(noise(4, 5), (220, 160))}
    once = lazily(moves, page, key)
    stepwise = lazily([step for move in moves for step in (move, {"LookAtPixels": None})], page, key)
    assert np.array_equal(once["polys"], stepwise["polys"])
    difference = np.abs(once["image"].astype(int) - stepwise["image"]).max(axis=2)
    assert (cv2.erode((difference > 12).view(np.uint8), np.ones((7, 7), np.uint8)) > 0).mean() < 0.01


def test_a_chain_resamples_once_at_the_output_size(monkeypatch):
    sizes = record_resampling(monkeypatch)
    lazily([{"IaaAugment": None}, PERSPECTIVE, {"RandomCrop": {"size": [64, 64]}}], marked_page(BOX), 1)
    assert len(sizes) == 1
    assert max(sizes[0]) <= 64


def test_doubtful_polygons_are_ignored_and_counted_in_training_only(tmp_path, caplog):
    bow_tie = [[20, 60], [90, 110], [90, 60], [20, 90]]
    line = [[5, 5], [9, 9], [5, 5]]
    pages = [((160, 220), label_of(BOX, bow_tie, line, HEXAGON))]
    targets = [{"MakeBorderMap": None}, {"MakeShrinkMap": None}, keep("ignore_tags", "shrink_mask")]
    loader = build_dataloader(pages_config(tmp_path, pages, targets), "Train")
    ((ignored, mask),) = loader
    assert ignored.tolist() == [[False, True, True, False]]
    assert mask[0, 80, 80] == 0
    assert loader.stats.altered == {"degenerate or self-crossing polygons": 2}
    assert "pages.txt:1: ignored 2" in caplog.text
    ((ignored_in_eval,),) = build_dataloader(pages_config(tmp_path, pages, [keep("ignore_tags")]), "Eval")
    assert not ignored_in_eval.any()


@pytest.mark.parametrize("crop", ["RandomCrop", "EastRandomCropData"])
def test_pages_without_text_with_nan_or_with_many_points_train_alike_on_any_workers(tmp_path, crop):
    labels = ["[]", label_of(HEXAGON), label_of([[float("nan"), 1], *BOX], HEXAGON), label_of(BOX, text="###")]
    steps = [
        {"CopyPaste": None},
        {"IaaAugment": None},
        PERSPECTIVE,
        {crop: {"size": [96, 96]}},
        {"MakeBorderMap": None},
    ]
    steps += [{"MakeShrinkMap": None}, *TO_TENSOR, keep("image", "threshold_map", "shrink_map", "shrink_mask")]
    pages = [((160, 220), label) for label in labels * 3]
    loaders = [build_dataloader(pages_config(tmp_path, pages, steps, num_workers=n), "Train") for n in (0, 2)]
    assert digests(loaders[0], 5) == digests(loaders[1], 5)
    assert not loaders[0].stats.left_out


def test_copy_paste_takes_polygons_of_many_points_and_leaves_both_pages_alone():
    page, extra_sample = marked_page(BOX, color=(255, 0, 0)), marked_page(HEXAGON)
    before = page["image"].copy(), extra_sample["image"].copy()
    result = lazily([{"CopyPaste": None}], page, 3, extra_sample)
    assert result["polys"].shape == (2, 6, 2)
    assert (result["image"][..., 2] > 150).sum() == pytest.approx(cv2.contourArea(np.array(HEXAGON)), rel=0.1)
    assert np.array_equal(page["image"], before[0])
    assert np.array_equal(extra_sample["image"], before[1])


@pytest.mark.parametrize(
    "label", ["{}", "text", '[{"points": []}]', label_of([]), label_of([1, 2]), label_of([[1e9, 0]])]
)
def test_malformed_labels_are_bad_samples(label, caplog):
    assert run_chain([ENCODE], {"label": label}) is None
    assert "malformed polygons" in caplog.text


@pytest.mark.parametrize(("ratio", "advances"), [(1, False), (0.9, True)])
def test_the_shrink_schedule_advances_only_under_a_ratio_below_one(tmp_path, ratio, advances):
    config = pages_config(
        tmp_path, [((160, 220), label_of(BOX))], [{"MakeShrinkMap": {"total_epoch": 2}}, keep("shrink_map")]
    )
    config["Train"]["dataset"]["ratio_list"] = [ratio]
    loader = build_dataloader(config, "Train")
    first, _, third = (float(next(iter(loader))[0].sum()) for _ in range(3))
    assert (third > first) == advances


@pytest.mark.parametrize("workers", [0, 2])
def test_eval_batches_hold_one_shape_and_pad_with_ignored_polygons(tmp_path, workers):
    labels = [label_of(BOX), label_of(BOX, HEXAGON), "[]"]
    pages = [(size, label) for label in labels for size in [(160, 220), (220, 160), (162, 222)]]
    resize = {"DetResizeForTest": {"limit_side_len": 960, "limit_type": "max"}}
    steps = [resize, *TO_TENSOR, keep("image", "shape", "polys", "ignore_tags", "img_path")]
    config = pages_config(tmp_path, pages, steps, batch_size_per_card=4, drop_last=True, num_workers=workers)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn
    Image.fromarray(noise(160, 220)).save(tmp_path / "1.png", "JPEG", exif=exif)

    def samples(loader):
        """Each sample without its padding, by its path."""
        by_path = {}
        for batch in loader:
            for image, shape, polygons, is_ignored, path in zip(*map(np.asarray, batch), strict=True):
                point_sets = [set(map(tuple, polygon)) for polygon in polygons[~is_ignored]]
                by_path[path] = (image.tobytes(), shape.tolist(), point_sets)
        return by_path

    loader = build_dataloader(config, "Eval")
    assert [batch[0].shape[0] for batch in loader] == [4, 2, 3]
    assert len(loader) == 3
    config["Eval"]["loader"]["batch_size_per_card"] = 1
    assert samples(loader) == samples(build_dataloader(config, "Eval"))


def test_pad_collator(tmp_path):
    pages = [((4, 6), label_of(BOX)), ((5, 3), label_of(BOX, HEXAGON))]
    config = pages_config(tmp_path, pages, [keep("image", "polys", "ignore_tags", "texts")], collate_fn="PadCollator")
    ((images, polygons, ignored, texts, image_sizes, polygon_sizes, counts),) = build_dataloader(config, "Eval")
    assert np.array_equal(images[0], np.pad(noise(4, 6), [(0, 1), (0, 0), (0, 0)]))
    assert polygons[0].tolist() == [[*BOX, [0, 0], [0, 0]], [[0, 0]] * 6]
    assert (ignored.shape, texts) == ([2, 2], [["text"], ["text", "text"]])
    assert image_sizes.tolist() == [[4, 6, 3], [5, 3, 3]]
    assert (polygon_sizes.tolist(), counts.tolist()) == ([[1, 4, 2], [2, 6, 2]], [1, 2])


def test_the_icdar_rule():
    box = np.array(BOX, float)
    far = box + 200
    padding = np.zeros((4, 2))
    polygons = np.array([box, far, far + 200, padding])
    ignored = np.array([False, True, False, True])
    assert match_boxes([box + 2, box + 3, far, box + np.array([40, 0])], polygons, ignored) == (1, 3, 2)
    assert match_boxes([], polygons[:0], ignored[:0]) == (0, 0, 0)


def test_boxes_from_a_perfect_map_match():
    page = lazily([{"MakeShrinkMap": None}], marked_page(BOX, HEXAGON), 0)
    boxes = BoxFinder().find(page["shrink_map"], 320, 440)
    assert match_boxes(boxes, page["polys"] * 2, page["ignore_tags"]) == (2, 2, 2)


def test_class_labels(caplog):
    (encode,) = create_operators([{"ClsLabelEncode": None}], {"label_list": [0, 180]})
    assert [encode({"label": label})["label"] for label in ("0", "180 ")] == [0, 1]
    assert encode({"label": "90"}) is None
    assert "label_list" in caplog.text


def test_operators_alone_follow_the_global_seed():
    images = []
    for _ in range(2):
        random.seed(5)
        images.append(run_chain([{"IaaAugment": None}], marked_page(BOX))["image"])
    assert type(images[0]) is np.ndarray
    assert np.array_equal(*images)
