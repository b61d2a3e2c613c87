import cv2
import numpy as np
import pytest

from benchmarks.statistics import describe
from ppdata import SimpleDataSet
from ppdata.pixels.kernels.polygons import are_doubtful
from tests import generated_data
from tests.helpers import DECODE, keep, noise
from tests.parity import assert_same, assert_same_distribution, both
from tests.parity_with_paddleocr.test_recognition import IMAGES

ENCODE = {"DetLabelEncode": None}
GENERATED = "generated"
STREETS = pytest.param("det_ic15/test_icdar2015_label.txt", marks=pytest.mark.slow)
CURVED_TEXT = pytest.param("det_totaltext/test.txt", marks=pytest.mark.slow)


def pages_section(source, request, tmp_path_factory):
    """The dataset section for generated pages, or for a label file of the real data."""
    if source == GENERATED:
        return generated_data.write_pages(tmp_path_factory.mktemp("pages"), count=40)
    return {"label_file_list": request.getfixturevalue("corpus") / source}


@pytest.fixture(scope="module", params=[GENERATED, STREETS, CURVED_TEXT])
def pages(request, tmp_path_factory):
    """Raw samples. Only ppdata ignores a polygon that crosses itself, and survives one off the page."""
    section = pages_section(request.param, request, tmp_path_factory)
    parsed = SimpleDataSet(section | {"transforms": [DECODE, ENCODE]})
    return [
        raw
        for raw, page in zip(SimpleDataSet(section), parsed, strict=True)
        if not are_doubtful(page["polys"]).any() and (page["polys"] <= page["image"].shape[1::-1]).all()
    ][:20]


@pytest.fixture(scope="module", params=[GENERATED, STREETS])
def small_pages(request, tmp_path_factory):
    """Decoded pages, small enough to augment each of them many times."""
    section = pages_section(request.param, request, tmp_path_factory)
    if request.param == GENERATED:
        return list(SimpleDataSet(section | {"transforms": [DECODE, ENCODE]}))
    shrink = {"IaaAugment": {"augmenter_args": [["Resize", {"size": [0.25, 0.25]}]]}}
    shrunk_pages = SimpleDataSet(section | {"transforms": [DECODE, ENCODE, shrink]})
    # Shrinking leaves them far sharper than any photograph.
    return [page | {"image": cv2.GaussianBlur(page["image"], (0, 0), 1.2)} for page in shrunk_pages]


@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"limit_side_len": 96, "limit_type": "max"},
        {"limit_side_len": 300, "limit_type": "min", "max_side_limit": 700},
        {"limit_side_len": 200, "limit_type": "resize_long"},
        {"limit_type": "max"},
        {"resize_long": 300},
        {"image_shape": [64, 200]},
        {"image_shape": [64, 64], "keep_ratio": True},
    ],
)
def test_every_mode_of_det_resize_for_test(oracle, settings):
    samples = [{"image": noise(*size)} for size in [(10, 20), (20, 50), (128, 192), (333, 111), (100, 700)]]
    for ours, theirs in zip(
        *both(oracle, [{"DetResizeForTest": settings}, keep("image", "shape")], {}, samples), strict=True
    ):
        assert_same(ours, theirs, tolerance=0)


@pytest.mark.parametrize("order", [1, -1])
def test_db_maps_for_fixed_polygons(oracle, pages, order):
    targets = [{"MakeBorderMap": {"total_epoch": 10}}, {"MakeShrinkMap": {"total_epoch": 10}}][::order]
    chain = [DECODE, ENCODE, *targets, keep("threshold_map", "threshold_mask", "shrink_map", "shrink_mask")]
    samples = [page | {"epoch": number % 8} for number, page in enumerate(pages)]
    for ours, theirs in zip(*both(oracle, chain, {}, samples), strict=True):
        assert_same(ours[1:], theirs[1:], tolerance=0)
        assert_same(ours[:1], theirs[:1], values=False)
        assert (np.abs(ours[0] - theirs[0]) > 1e-3).mean() < 1e-3


def test_pse_kernels_for_fixed_polygons(oracle, pages):
    chain = [DECODE, ENCODE, {"MakePseGt": None}, keep("image", "gt_text", "gt_kernels", "mask")]
    for ours, theirs in zip(*both(oracle, chain, {}, pages[:10]), strict=True):
        assert_same(ours, theirs, values=False)
        assert np.abs(ours[0].astype(int) - theirs[0]).mean() < 3
        assert all((a != b).mean() < 1e-4 for a, b in zip(ours[1:], theirs[1:], strict=True))


@pytest.mark.parametrize(
    "step",
    [
        {"type": "Fliplr"},
        {"type": "Flipud"},
        {"type": "Affine", "args": {"rotate": 20}},
        {"type": "Resize", "args": {"size": [1.5, 1.5]}},
    ],
)
def test_a_fixed_move_gives_nearly_the_same_pixels_and_polygons(oracle, pages, step):
    chain = [DECODE, ENCODE, {"IaaAugment": {"augmenter_args": [step]}}, keep("image", "polys")]
    for ours, theirs in zip(*both(oracle, chain, {}, pages[:3]), strict=True):
        difference = np.abs(ours[0].astype(int) - theirs[0])
        # OpenCV 4 rounds each place to a 32nd of a pixel. At a sharp edge, that makes a few levels.
        assert difference.max() <= 6
        assert np.mean(difference <= 1) > 0.98
        assert np.abs(ours[1] - theirs[1]).max() < 1


@pytest.mark.parametrize(
    "steps",
    [
        [{"CopyPaste": None}],
        [{"IaaAugment": None}],
        pytest.param(
            [{"IaaAugment": {"augmenter_args": [["Affine", {"p": 0.5, "rotate": [-45, 45], "fit_output": True}]]}}],
            marks=pytest.mark.needs_albumentations_2,
        ),
        [{"RandomPerspective": {"prob": 0.7, "shear": 20, "perspective": 0.001, "degrees": 10}}],
        [{"EastRandomCropData": {"size": [200, 160], "max_tries": 50}}],
        [{"RandomCrop": {"size": [100, 80], "max_tries": 50}}],
        [
            {"MakePseGt": {"size": 100}},
            {"RandomCropImgMask": {"size": [96, 96], "main_key": "gt_text", "crop_keys": ["image", "gt_text"]}},
        ],
    ],
    ids=lambda steps: next(iter(steps[-1])),
)
def test_page_augmentation_in_distribution(oracle, small_pages, steps):
    # PaddleOCR's CopyPaste takes only polygons of four points.
    pages = [page for page in small_pages if page["polys"].shape[1] == 4]
    samples = []
    for distance in range(1, 7):
        samples += [page | {"ext_data": [pages[at - distance]]} for at, page in enumerate(pages)]

    def numbers(sample):
        image, polygons = sample["image"], [np.float32(polygon) for polygon in sample["polys"]]
        row = describe({"image": image.transpose(2, 0, 1).astype(np.float32)})
        row |= {"height": image.shape[0], "width": image.shape[1], "black": (image == 0).all(axis=2).mean()}
        row |= {
            "polygons": len(polygons),
            "ignored": sum(sample["ignore_tags"]),
            "area": sum(map(cv2.contourArea, polygons)),
        }
        return row | {"text": np.mean(sample.get("gt_text", 0))}

    results = both(oracle, steps, {}, samples)
    assert_same_distribution(*(list(map(numbers, samples)) for samples in results), relative={"sharpness": 0.1})


@pytest.mark.parametrize(
    "step",
    [
        *({"ColorJitter": {name: 0.4}} for name in ("brightness", "contrast", "saturation", "hue")),
        {"ColorJitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.7, "hue": 0.1}},
        {"RandAugment": None},
        {"RandAugment": {"prob": 1, "num_layers": 1, "magnitude": 8}},
    ],
)
def test_color_changes_in_distribution(oracle, step):
    def changes(sample, original):
        change = sample["image"].astype(int) - original
        return {
            "mean": change.mean(),
            "size": np.abs(change).mean(),
            "contrast": sample["image"].std() - original.std(),
        }

    images = IMAGES * 40
    results = both(oracle, [step], {}, [{"image": image} for image in images])
    assert_same_distribution(*(list(map(changes, samples, images)) for samples in results))
