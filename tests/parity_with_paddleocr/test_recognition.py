import random

import cv2
import numpy as np
import pytest

from benchmarks.statistics import describe
from ppdata import build_dataloader, load_config
from ppdata.examples.common import invent_word, word_image
from ppdata.imaug.rec import tia
from ppdata.pixels.kernels.mls import warp_by_points
from tests.helpers import DECODE, keep
from tests.parity import assert_same, assert_same_distribution, both

RNG = random.Random(0)
IMAGES = [word_image(invent_word(RNG), RNG) for _ in range(30)]


@pytest.mark.parametrize("dictionary", [None, "ppocr/utils/en_dict.txt", "ppocr/utils/dict/ppocrv6_dict.txt"])
@pytest.mark.parametrize(
    ("encoder", "keys"),
    [
        ({"CTCLabelEncode": None}, ["label", "label_ace"]),
        ({"NRTRLabelEncode": None}, ["label"]),
        ({"SARLabelEncode": None}, ["label"]),
        ({"MultiLabelEncode": None}, ["label_ctc", "label_sar"]),
        ({"MultiLabelEncode": {"gtc_encode": "NRTRLabelEncode"}}, ["label_ctc", "label_gtc"]),
    ],
)
def test_encoders(oracle, paddleocr, dictionary, encoder, keys):
    settings = {"character_dict_path": dictionary and str(paddleocr / dictionary)}
    settings |= {"max_text_length": 8, "use_space_char": True}
    labels = ["", "a", "A b", "☃\ue000", "你好1", "ab\ue000cdefg", *("x" * length for length in range(5, 10))]
    samples = [{"label": label, "image": None} for label in labels]
    for ours, theirs in zip(*both(oracle, [encoder, keep(*keys, "length")], settings, samples), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    "steps",
    [
        [{"RecResizeImg": {"image_shape": [3, 48, 160]}}],
        [{"RecResizeImg": {"image_shape": [3, 32, 100], "padding": False}}],
        [{"RecResizeImg": {"image_shape": [3, 32, 64], "eval_mode": True}}],
        [{"RecResizeImg": {"image_shape": [3, 32, 64], "infer_mode": True}}],
        [{"SVTRRecResizeImg": {"image_shape": [3, 64, 256], "padding": False}}],
        [{"NormalizeImage": {"scale": "1./255.", "order": "hwc"}}, {"ToCHWImage": None}],
        [{"ToCHWImage": None}, {"NormalizeImage": None}],
        [{"NormalizeImage": {"order": "hwc", "mean": [1, 2, 3], "std": [4, 5, 6], "scale": 1}}],
    ],
)
def test_resizing_and_normalizing(oracle, steps):
    keys = ["image", "valid_ratio"] if "Resize" in str(steps) else ["image"]
    samples = [{"image": cv2.imencode(".jpg", image)[1].tobytes()} for image in IMAGES]
    for ours, theirs in zip(*both(oracle, [DECODE, *steps, keep(*keys)], {}, samples), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("draw", [tia.distort, tia.stretch, tia.tilt])
def test_a_warp_with_fixed_points_is_within_a_level(oracle, draw):
    for image in [*IMAGES[:4], cv2.resize(IMAGES[0], (420, 130))]:
        points = draw(image.shape[1], image.shape[0], random.Random(image.size).random)
        theirs = oracle("warp", image, *([[point.real, point.imag] for point in side] for side in points))
        assert np.mean(np.abs(warp_by_points(image, [points]).astype(int) - theirs) <= 1) > 0.999


@pytest.mark.parametrize("step", ["tia", "crop", "blur", "hsv_aug", "jitter", "noise", "reverse"])
def test_each_step_of_rec_aug_in_distribution(oracle, step):
    steps = ["tia", "crop", "blur", "hsv_aug", "jitter", "noise", "reverse"]
    augment = {"RecAug": {f"{name}_prob": 0.7 * (name == step) for name in steps}}
    images = [cv2.resize(image, (420, 400)) for image in IMAGES[:3]] * 40 if step == "jitter" else IMAGES * 10

    def changes(sample, original):
        change = cv2.resize(sample["image"], original.shape[1::-1]).astype(int) - original
        return {"height": len(sample["image"]) - len(original), "mean": change.mean(), "size": np.abs(change).mean()}

    results = both(oracle, [augment], {}, [{"image": image} for image in images])
    assert_same_distribution(*(list(map(changes, samples, images)) for samples in results))


@pytest.fixture
def real_config(paddleocr, paddleocr_configs, corpus):
    def load(path):
        config = load_config(paddleocr_configs / path)
        config["Global"]["character_dict_path"] = str(paddleocr / config["Global"]["character_dict_path"])
        for mode in ("Train", "Eval"):
            folder = corpus / "rec_ic15_words"
            config[mode]["dataset"].update(data_dir=str(folder), label_file_list=[str(folder / "rec_gt_test.txt")])
            config[mode]["loader"]["num_workers"] = 0
        return config

    return load


def test_pp_ocr_v6_eval_has_the_same_tensors(oracle, real_config):
    config = real_config("rec/PP-OCRv6/PP-OCRv6_small_rec.yml")
    length, theirs = oracle("batches", config, "Eval", 10)
    loader = build_dataloader(config, "Eval")
    assert len(loader) == length
    for our_batch, their_batch in zip(loader, theirs, strict=True):
        assert_same(our_batch, their_batch)


def test_pp_ocr_v6_train_has_the_same_batch_shapes_and_statistics(oracle, real_config):
    config = real_config("rec/PP-OCRv6/PP-OCRv6_small_rec.yml")
    length, theirs = oracle("batches", config, "Train", 100)
    ours = [[field.numpy() for field in batch] for batch in build_dataloader(config, "Train")]
    assert len(ours) == length
    for our_batch, their_batch in zip(*(sorted(run, key=lambda b: b[0].shape) for run in (ours, theirs)), strict=True):
        assert_same(our_batch, their_batch, values=False)

    def described(batches):
        samples = (sample for batch in batches for sample in zip(*batch, strict=True))
        return [describe({"image": image, "length": n, "valid_ratio": ratio}) for image, _, _, n, ratio in samples]

    assert_same_distribution(described(ours), described(theirs))
