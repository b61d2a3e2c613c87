import random

import cv2
import numpy as np
import pytest

from benchmarks.statistics import describe
from ppdata import build_dataloader, create_operators
from tests import generated_data
from tests.helpers import config_for, keep, noise, run_chain
from tests.parity import assert_same, assert_same_distribution, both
from tests.parity_with_paddleocr.test_recognition import IMAGES

FORMULA = np.dstack([cv2.putText(np.full((90, 300), 250, np.uint8), "x = a + 2", (30, 55), 0, 1, 20, 2)] * 3)


@pytest.mark.parametrize("dictionary", [None, "ppocr/utils/en_dict.txt"])
@pytest.mark.parametrize(
    ("name", "keys"),
    [
        *((name, ["length"]) for name in ("SRN", "SATRN", "ParseQ", "ViTSTR", "ABINet", "SPIN", "VL")),
        ("PREN", []),
        ("RFL", ["length", "cnt_label"]),
        ("CPPD", ["length", "label_node"]),
    ],
)
def test_encoders_at_their_limits(oracle, paddleocr, dictionary, name, keys):
    settings = {"character_dict_path": dictionary and str(paddleocr / dictionary), "max_text_length": 8}
    samples = [{"label": label} for label in ["", "Ab", "a☃b", "☃", "ab☃cdefgh", *("x" * n for n in range(4, 11))]]
    for ours, theirs in zip(
        *both(oracle, [{f"{name}LabelEncode": None}, keep("label", *keys)], settings, samples), strict=True
    ):
        assert_same(ours, theirs)


def test_attention_rows_have_a_fixed_length():
    (encode,) = create_operators(["AttnLabelEncode"], {"max_text_length": 5})
    assert encode({"label": "012"})["label"].tolist() == [0, 1, 2, 3, 37]
    assert encode({"label": "0123"}) is None


def test_random_labels_in_distribution(oracle, paddleocr):
    settings = {"character_dict_path": str(paddleocr / "ppocr/utils/en_dict.txt"), "max_text_length": 8}
    for step, keys in (
        ({"VLLabelEncode": None}, ["label_id", "label_res", "label_sub"]),
        ({"CPPDLabelEncode": {"ch": True}}, ["label_node", "label_index"]),
    ):
        results = both(oracle, [step, keep(*keys)], settings, [{"label": "hello"}] * 300)
        assert_same_distribution(*([dict(enumerate(np.hstack(row).tolist())) for row in rows] for rows in results))


@pytest.mark.parametrize(
    "step",
    [
        {"GrayRecResizeImg": {"image_shape": [1, 32, 100], "resize_type": "PIL", "padding": True}},
        {"GrayRecResizeImg": {"image_shape": [100, 32], "resize_type": "OpenCV"}},
        {"RFLRecResizeImg": {"image_shape": [1, 32, 100], "interpolation": 2}},
        {"SARRecResizeImg": {"image_shape": [3, 48, 48, 160]}},
        {"SRNRecResizeImg": {"image_shape": [1, 64, 256], "num_heads": 2, "max_text_length": 3}},
        {"SSLRotateResize": {"image_shape": [3, 32, 100], "padding": True, "select_all": False}},
        {"MinMaxResize": {"min_dimensions": [64, 32], "max_dimensions": [160, 64]}},
        {"GrayImageChannelFormat": None},
        {"LatexImageFormat": None},
    ],
    ids=lambda step: next(iter(step)),
)
def test_settings_that_no_config_uses(oracle, step):
    samples = [{"image": image} for image in [*IMAGES[:6], FORMULA, ~FORMULA, noise(40, 40), noise(50, 20)]]
    for ours, theirs in zip(
        *both(oracle, [step, keep("image")], {}, samples[: 8 if "MinMaxResize" in step else 10]), strict=True
    ):
        assert_same(ours, theirs)


def numbers(sample):
    image = sample["image"].astype(np.float32)
    return describe({"image": image.transpose(2, 0, 1)}) | {"height": image.shape[0], "width": image.shape[1]}


@pytest.mark.parametrize("only", ["geometry_p", "deterioration_p", "colorjitter_p"])
@pytest.mark.parametrize("step", [("ABINetRecAug", {}), ("SVTRRecAug", {"aug_type": 1}), ("ParseQRecAug", {})], ids=str)
def test_scene_text_augmentation_in_distribution(oracle, step, only):
    chain = [{step[0]: step[1] | {"geometry_p": 0, "deterioration_p": 0, "colorjitter_p": 0, only: 0.8}}]
    samples = [{"image": IMAGES[0]}] * 800
    ours, _ = both(oracle, chain, {}, samples)
    theirs = oracle("transform", chain, {}, samples, True)  # made anew each time, since it draws when it is made
    assert_same_distribution(*(list(map(numbers, results)) for results in (ours, theirs)))


@pytest.mark.needs_albumentations_2
def test_unimernets_augmentation_in_distribution(oracle):
    results = both(oracle, [{"UniMERNetTrainTransform": None}], {}, [{"image": FORMULA}] * 1500)
    assert_same_distribution(*([numbers(sample) for sample in samples if sample] for samples in results))


def test_unimernets_random_decoding_in_distribution(oracle, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), FORMULA)
    settings = {"input_size": [64, 96], "random_padding": True, "random_resize": True, "random_crop": True}
    results = both(
        oracle, [{"UniMERNetImgDecode": settings}], {}, [{"filename": str(tmp_path / "a.png"), "label": "x"}] * 400
    )
    rows = ([numbers(s) | {"top": s["image"][:32].mean()} for s in samples] for samples in results)
    assert_same_distribution(*rows)


def test_latex_ocrs_augmentation_is_mild_and_gray():
    random.seed(0)
    images = [run_chain(["LatexTrainTransform"], {"image": FORMULA})["image"] for _ in range(300)]
    assert all(np.array_equal(image[..., 0], image[..., 2]) and image.shape == FORMULA.shape for image in images)
    assert np.percentile([image.mean() for image in images], 10) > 190
    assert 0.2 < np.mean([np.array_equal(image, FORMULA) for image in images]) < 0.42


def test_tables_under_a_ratio_below_one(tmp_path):
    section = generated_data.write_tables(tmp_path, count=20)
    loader = build_dataloader(config_for(section | {"ratio_list": [0.5], "transforms": [keep("file_name")]}), "Train")
    loader.dataset.reset_data_lines(seed=1, epoch=1)
    assert len({name for (names,) in loader for name in names}) == 10
