"""EAST, SAST, FCENet, DRRG, CT and PGNet, beside PaddleOCR.

For fixed polygons, a map must have PaddleOCR's values within 0.01, except on `MAX_WRONG_SHARE` of the pixels that
either side has drawn. Those few differ where a corner is rounded the other way.
"""

import copy
import json
import random

import cv2
import numpy as np
import pytest

from benchmarks.curved_pages import curved_rows
from benchmarks.statistics import describe
from ppdata import create_operators
from ppdata.imaug.det.geometry.quads import edges_of, lengths_of
from ppdata.imaug.det.pages import keep_polygons
from ppdata.pixels.kernels.polygons import are_doubtful
from ppdata.pixels.lazy.arrays import compute_all
from tests import text_shapes
from tests.detector_chains import ENCODE, KEYS, STEPS, as_in_a_loader, pgnet_settings
from tests.helpers import keep, noise, run_chain
from tests.parity import assert_same, assert_same_distribution, both, skip_if_paddleocr_cannot_run

MAX_WRONG_SHARE = 0.005
SIDE = 512
QUADS = ["generated quads", pytest.param("streets", marks=pytest.mark.slow)]
CURVES = ["generated curves", pytest.param("curved text", marks=pytest.mark.slow)]


def labeled_images(source, request, count):
    if source.startswith("generated"):
        return text_shapes.pages(count, 4 if source == "generated quads" else 14)
    corpus = request.getfixturevalue("corpus")
    if source == "streets":
        lines = (corpus / "det_ic15" / "test_icdar2015_label.txt").read_text("utf-8").splitlines()
        rows = [(corpus / "det_ic15" / line.split("\t")[0], line.split("\t")[1]) for line in lines]
    else:
        rows = curved_rows(corpus, is_flat=False)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    return [(cv2.imread(str(path), flags), label) for path, label in rows[:count]]


def square_pages(source, request):
    """Pages of 512x512 pixels, without the polygons that only ppdata ignores."""
    pages = []
    for image, label in labeled_images(source, request, count=30):
        page = run_chain([ENCODE], {"image": np.zeros((SIDE, SIDE, 3), np.uint8), "label": label})
        page["polys"] = (page["polys"] * np.float32(0.987 * SIDE / max(image.shape))).clip(0, SIDE - 1)
        keep_polygons(page, ~are_doubtful(page["polys"]))
        pages.append(page)
    return pages


def our_targets(name, settings, pages, *arguments):
    (operator,) = create_operators([{name: settings}])
    pages = copy.deepcopy(pages)
    for page in pages:
        operator.add_targets(page, *arguments)
    return [compute_all(page) for page in pages]


def assert_same_maps(pages, key, their_maps, max_wrong_share=MAX_WRONG_SHARE, tolerance=0.01):
    wrong_count = drawn_count = 0
    for page, theirs in zip(pages, their_maps, strict=True):
        ours = page[key].reshape(-1, np.prod(page[key].shape[-2:]))
        theirs = theirs.reshape(ours.shape)
        background = np.median(theirs, axis=1, keepdims=True)
        drawn_count += ((ours != background) | (theirs != background)).any(axis=0).sum()
        wrong_count += (np.abs(ours.astype(float) - theirs) > tolerance).any(axis=0).sum()
    assert drawn_count > 0, key
    assert wrong_count <= max_wrong_share * drawn_count, (key, wrong_count, drawn_count)


def channels_first(maps):
    return [np.atleast_3d(values).transpose(2, 0, 1) for values in maps]


@pytest.mark.parametrize("source", QUADS)
def test_easts_maps(oracle, request, source):
    pages = square_pages(source, request)
    calls = [((SIDE, SIDE), page["polys"], page["ignore_tags"]) for page in pages]
    theirs = oracle("method", "EASTProcessTrain", {}, "generate_quad", calls)
    ours = our_targets("EASTProcessTrain", {}, pages)
    for key, maps in zip(["score_map", "geo_map", "training_mask"], zip(*theirs, strict=True), strict=True):
        assert_same_maps(ours, key, channels_first(values[::4, ::4] for values in maps))


@pytest.mark.parametrize("source", QUADS + CURVES)
def test_sasts_maps(oracle, request, source):
    pages = square_pages(source, request)
    settings = {"min_text_size": 4}
    calls = [((SIDE, SIDE), page["polys"], page["ignore_tags"]) for page in pages]
    bands = oracle("method", "SASTProcessTrain", settings, "generate_tcl_label", [(*call, 0.25) for call in calls])
    offsets = oracle("method", "SASTProcessTrain", settings, "generate_tvo_and_tco", calls)
    ours = our_targets("SASTProcessTrain", settings, pages)
    theirs = [*zip(*bands, strict=True), *zip(*offsets, strict=True)]
    for key, maps in zip(KEYS["sast"].split()[1:], theirs, strict=True):
        assert_same_maps(ours, key, channels_first(maps))


class NoJitter(random.Random):
    def random(self):
        return 0.5


@pytest.mark.parametrize("mode", ["align", None])
@pytest.mark.parametrize("source", QUADS + CURVES)
def test_pgnets_maps_and_points(oracle, request, tmp_path, source, mode):
    pages = square_pages(source, request)
    settings = pgnet_settings(tmp_path) | {"point_gather_mode": mode}
    calls = [(SIDE, SIDE, page["polys"], page["ignore_tags"], page["texts"], 0.25) for page in pages]
    theirs = oracle("method_without_jitter", "PGProcessTrain", settings, "generate_tcl_ctc_label", calls)
    ours = our_targets("PGProcessTrain", settings, pages, NoJitter())
    for key, maps in zip(KEYS["pgnet"].split()[1:6], zip(*theirs, strict=True), strict=False):
        assert_same_maps(ours, key, channels_first(maps))

    are_equal = []
    for page, (*_, positions, masks, labels, _) in zip(ours, theirs, strict=True):
        assert page["pos_mask"].any(axis=(1, 2)).sum() == len(labels)
        for number, label in enumerate(labels):
            assert page["label_list"][number].tolist() == label + [[36]] * (20 - len(label))
            has_same_points = np.array_equal(page["pos_list"][number], positions[number])
            are_equal.append(has_same_points and np.array_equal(page["pos_mask"][number], masks[number]))
    # Two pixels that lie equally far along a word may come in either order.
    assert np.mean(are_equal) >= 0.95


def with_plain_tags(pages):
    """PaddleOCR's FCENet and DRRG see an ignore tag only if it is Python's True. They also need float64 polygons."""
    return [
        page | {"polys": page["polys"].astype(float), "ignore_tags": page["ignore_tags"].tolist()} for page in pages
    ]


@pytest.mark.parametrize("source", QUADS + CURVES)
def test_fcenets_maps(oracle, request, source):
    pages = with_plain_tags(square_pages(source, request))
    ours, theirs = both(oracle, [{"FCENetTargets": None}], {}, pages)

    def stacked(page, channels):
        """All three levels in one row of pixels."""
        levels = [page[key][channels] for key in ("p3_maps", "p4_maps", "p5_maps")]
        return np.concatenate([level.reshape(len(level), 1, -1) for level in levels], axis=2)

    for channels in np.s_[:1, 1:2, 2:3, 3:]:
        our_maps = [{"maps": stacked(page, channels)} for page in ours]
        their_maps = [stacked(page, channels) for page in theirs]
        # If two of a contour's 400 points are equally good as its start, the coefficients may be one point apart.
        assert_same_maps(our_maps, "maps", their_maps, tolerance=0.3)
        assert_same_maps(our_maps, "maps", their_maps, max_wrong_share=0.02)


@pytest.mark.parametrize("source", QUADS + CURVES)
def test_drrgs_maps_and_components(oracle, request, source):
    steps = [{"DRRGTargets": {"jitter_level": 0.0}}]
    skip_if_paddleocr_cannot_run(oracle, steps)
    ours, theirs = both(oracle, steps, {}, with_plain_tags(square_pages(source, request)))
    for key in KEYS["drrg"].split()[1:-1]:
        assert_same_maps(ours, key, [page[key] for page in theirs])

    def true_components(page):
        table = page["gt_comp_attribs"]
        return table[table[:, 7] > 0, 1:]

    # Of two equally good components, PaddleOCR keeps an arbitrary one. So only most of them are the same.
    our_count = their_count = same_count = 0
    for our_page, their_page in zip(ours, theirs, strict=True):
        our_rows, their_rows = true_components(our_page), true_components(their_page)
        our_count += len(our_rows)
        their_count += len(their_rows)
        same_count += (np.abs(our_rows[:, np.newaxis] - their_rows)[..., :6].max(axis=2) < 0.01).sum()
    assert our_count == pytest.approx(their_count, rel=0.03)
    assert same_count >= 0.6 * their_count


def flat_label(page):
    entries = zip(page["texts"], page["polys"], strict=True)
    return json.dumps([{"transcription": text, "points": points.ravel().tolist()} for text, points in entries])


@pytest.mark.parametrize("flip", [0.0, 1.0])
@pytest.mark.parametrize("source", QUADS + CURVES)
def test_cts_maps(oracle, request, source, flip):
    steps = [{"CTLabelEncode": None}, {"MakeShrink": None}, {"GroupRandomHorizontalFlip": {"p": flip}}]
    steps.append({"MakeCentripetalShift": None})
    skip_if_paddleocr_cannot_run(oracle, steps)
    pages = square_pages(source, request)[:8]
    samples = [{"image": page["image"], "label": flat_label(page), "scale_factor": (1, 1)} for page in pages]
    step_by_step, theirs = both(oracle, steps, {}, samples)
    ours = [as_in_a_loader(create_operators(steps), sample) for sample in samples]
    for key in KEYS["ct"].split()[1:]:
        assert_same_maps(step_by_step, key, [page[key] for page in theirs], 0, 1e-6)
        # ppdata mirrors the polygons and not the maps, and OpenCV does not draw a mirrored edge exactly as its mirror.
        is_exact = flip == 0
        limits = (0, 1e-6) if is_exact else (0.03, 0.21)
        assert_same_maps(ours, key, [page[key] for page in theirs], *limits)


def statistics_of(sample, keys):
    """Signed values would cancel out, so each map also gives its magnitude."""
    image, *maps = (np.asarray(sample[key], np.float32) for key in keys)
    numbers = describe({"image": image} | dict(zip(keys[1:], maps, strict=True)))
    numbers["colorfulness"] = float(image.std(axis=0).mean())
    numbers["first channel"] = float(image[0].mean())
    numbers["padding"] = float((np.abs(image) < 1e-4).all(axis=0).mean())
    return numbers | {
        f"size of {key}": float(np.abs(values).mean()) for key, values in zip(keys[1:], maps, strict=True)
    }


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("east", "generated quads"),
        ("sast", "generated quads"),
        *((name, "generated curves") for name in ("sast", "fce", "drrg", "ct", "pgnet")),
        *(pytest.param(name, "streets", marks=pytest.mark.slow) for name in ("east", "sast")),
        *(pytest.param(name, "curved text", marks=pytest.mark.slow) for name in ("sast", "fce", "drrg", "ct", "pgnet")),
    ],
)
def test_a_whole_chain_has_the_same_statistics(oracle, request, tmp_path, name, source):
    skip_if_paddleocr_cannot_run(oracle, STEPS[name])
    samples = []
    for image, label in labeled_images(source, request, count=10):
        ratio = 400 / max(image.shape)
        entries = json.loads(label)
        if name in ("fce", "drrg"):  # Only ppdata ignores the ignored polygons.
            entries = [entry | {"transcription": "text"} for entry in entries]
        for entry in entries:
            points = np.array(entry["points"]) * ratio
            entry["points"] = (points.ravel() if name == "ct" else points).tolist()
        small_image = cv2.GaussianBlur(cv2.resize(image, None, fx=ratio, fy=ratio), (0, 0), 2)
        if any(entry["transcription"] != "###" for entry in entries):
            samples.append({"image": small_image, "label": json.dumps(entries)})
    samples *= 12 if source.startswith("generated") else 40
    keys = KEYS[name].split()
    steps = [*STEPS[name], keep(*keys)]
    settings = pgnet_settings(tmp_path)
    if name == "pgnet":  # PaddleOCR counts the pages into pos_list. In ppdata, only a loader does.
        settings["batch_size"] = 1
    operators = create_operators(steps, settings)
    random.seed(0)
    ours, theirs = [], []
    for sample in samples:
        ours.append(statistics_of(dict(zip(keys, as_in_a_loader(operators, sample), strict=True)), keys))
    for start in range(0, len(samples), 40):  # The results are large.
        for fields in oracle("until_taken", steps, settings, samples[start : start + 40], start):
            theirs.append(statistics_of(dict(zip(keys, fields, strict=True)), keys))
    # PaddleOCR resamples several times, and its CT turns an image without interpolation.
    assert_same_distribution(ours, theirs, relative={"sharpness": 0.05})


@pytest.mark.parametrize(
    "step",
    [
        {"RandomScaling": None},
        {"RandomCropFlip": {"crop_ratio": 0.8}},
        {"RandomCropPolyInstances": {"crop_ratio": 0.8, "min_side_ratio": 0.3}},
        {"RandomRotatePolyInstances": {"max_angle": 60}},
        {"RandomRotatePolyInstances": {"max_angle": 60, "pad_with_fixed_color": True}},
        {"SquareResizePad": {"target_size": 100}},
    ],
    ids=str,
)
def test_each_step_of_fcenet_moves_the_polygons_alike(oracle, step):
    def statistics(page):
        polygons = np.asarray(page["polys"])
        height, width = page["image"].shape[:2]
        edges = edges_of(polygons)
        return {
            "width": width,
            "height": height,
            "count": len(polygons),
            "brightness": page["image"].mean(),
            "x": polygons[..., 0].mean(),
            "y": polygons[..., 1].mean(),
            "length": lengths_of(edges).mean(),
            "to the right": edges[:, 0, 0].mean(),
            "slope": np.abs(edges[:, 0, 1]).mean(),
            "downward": edges[:, 1, 1].mean(),
        }

    if "RandomScaling" in step:
        step = {"RandomScaling": {"size": 100}}
    samples = [{"image": image, "label": label} for image, label in text_shapes.pages(5, 4)] * 50
    ours, theirs = both(oracle, [ENCODE, step], {}, samples)
    assert_same_distribution(list(map(statistics, ours)), list(map(statistics, theirs)))


@pytest.mark.parametrize(
    "steps",
    [
        [{"ScaleAlignedShort": {"short_size": 100}}, keep("image", "shape")],
        [{"E2EResizeForTest": {"max_side_len": 200, "valid_set": "totaltext"}}, keep("image", "shape")],
        [{"E2EResizeForTest": {"max_side_len": 200, "valid_set": "partvgg"}}, keep("image", "shape")],
        [{"Pad": None}, keep("image")],
        [{"Pad": {"size": [400, 800]}}, keep("image")],
        [{"NormalizeImage": {"order": "hwc"}}, {"Pad": {"size_div": 50}}, {"ToCHWImage": None}, keep("image")],
    ],
    ids=str,
)
def test_the_sizes_for_evaluation(oracle, steps):
    samples = [{"image": noise(*size)} for size in [(10, 20), (160, 50), (128, 192), (333, 111), (100, 700)]]
    for ours, theirs in zip(*both(oracle, steps, {}, samples), strict=True):
        assert_same(ours, theirs)
