import cloudpickle
import cv2
import numpy as np
import pytest

from ppdata import ConfigError, build_dataloader, create_operators, register_dataset, register_operator, transform
from ppdata.datasets.label_order import advise_on_labels
from ppdata.imaug.rec.label_order import find_line_encoder
from tests.helpers import DECODE, RESIZE, Words, config_for, keep, run_chain

PEN = "قلم"
RIVER = "نهر"
ENTRIES = [*PEN, *RIVER, *"اآبשלום12()ab", "\u064e"]
TOKENS = ["", *ENTRIES, " "]
CTC = {"CTCLabelEncode": None}


@pytest.fixture
def settings(tmp_path):
    path = tmp_path / "dict.txt"
    path.write_text("\n".join(ENTRIES), "utf-8")
    return {"character_dict_path": str(path), "use_space_char": True, "max_text_length": 25, "label_order": "logical"}


def labeled(folder, labels, **keys):
    words = Words(folder, len(labels))
    words.write(f"img/{number}.png\t{label}" for number, label in enumerate(labels))
    return words.section(**keys)


def spelled(row):
    return "".join(TOKENS[index] for index in row)


def encoded_labels(dataset, settings):
    with build_dataloader(config_for(dataset, global_config=settings), "Eval", tensors="numpy") as loader:
        return [spelled(row) for batch in loader for row in batch[0]]


@register_operator
class PlainLineEncode:
    """An encoder in PaddleOCR's style."""

    def __init__(self, **keywords):
        self.character = TOKENS

    def __call__(self, data):
        indices = [TOKENS.index(character) for character in data["label"]]
        data["label"] = np.array(indices + [0] * (25 - len(indices)))
        return data


@register_dataset
class PlainLineDataSet:
    """A dataset in PaddleOCR's style, which builds its operators without ppdata."""

    def __init__(self, config, mode, logger, seed=None):
        self.ops = [PlainLineEncode(), lambda data: [data["label"]]]

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return transform({"label": PEN}, self.ops)


@pytest.mark.parametrize("encoder", ["CTCLabelEncode", "PlainLineEncode"])
def test_typed_labels_are_encoded_from_the_left(tmp_path, settings, encoder):
    dataset = labeled(tmp_path / "a", [PEN, f"{RIVER} 12", "שלום", "ab 12"], transforms=[encoder, keep("label")])
    assert encoded_labels(dataset, settings) == [PEN[::-1], f"12 {RIVER[::-1]}", "שלום"[::-1], "ab 12"]


@pytest.mark.parametrize("label_order", [None, "visual"])
def test_other_labels_are_encoded_as_they_stand(tmp_path, settings, label_order):
    dataset = labeled(tmp_path / "a", [f"{RIVER} 12"], transforms=[CTC, keep("label")])
    assert encoded_labels(dataset, settings | {"label_order": label_order}) == [f"{RIVER} 12"]


def test_each_dataset_of_a_mix_has_its_own_order(tmp_path, settings):
    typed = labeled(tmp_path / "typed", [PEN])
    drawn = labeled(tmp_path / "drawn", [RIVER[::-1]], label_order="visual")
    mix = {"name": "BalancedDataSet", "datasets": [typed, drawn], "transforms": [CTC, keep("label")]}
    assert encoded_labels(mix, settings) == [PEN[::-1], RIVER[::-1]]
    from_the_mix = encoded_labels(mix | {"label_order": "logical"}, settings | {"label_order": None})
    assert from_the_mix == [PEN[::-1], RIVER[::-1]]


def test_a_dataset_in_paddleocrs_style_is_reordered(settings):
    dataset = {"name": "PlainLineDataSet", "label_order": "logical"}
    assert encoded_labels(dataset, settings | {"label_order": None}) == [PEN[::-1]]


@pytest.mark.parametrize("head_length", [1, 2, 3])
def test_joined_labels_follow_the_joined_images(tmp_path, settings, head_length):
    join = {"RecConAug": {"prob": 1, "image_shape": [32, 320, 3]}}
    transforms = [DECODE, join, CTC, RESIZE, keep("label", "image")]
    dataset = labeled(tmp_path / "a", [PEN, f"{RIVER} 12"], transforms=transforms, ext_op_transform_idx=head_length)
    for number, gray in enumerate([0, 255]):
        cv2.imwrite(str(tmp_path / f"a/img/{number}.png"), np.full((32, 40, 3), gray, np.uint8))
    black, white = PEN[::-1], f"12 {RIVER[::-1]}"
    with build_dataloader(config_for(dataset, global_config=settings), "Eval", tensors="numpy") as loader:
        labels, images = next(iter(loader))
        assert [spelled(row) for row in labels] == [black + white, white + black]
        assert images[:, 0, 0, 0].round().tolist() == [-1, 1]
        assert spelled(cloudpickle.loads(cloudpickle.dumps(loader.dataset))[0][0]) == black + white


def test_extra_samples_are_reordered_outside_a_loader(settings):
    image = np.zeros((32, 40, 3), np.uint8)
    sample = {"image": image, "label": PEN, "ext_data": [{"image": image, "label": RIVER}]}
    result = run_chain([{"RecConAug": {"prob": 1}}, CTC], sample, settings)
    assert spelled(result["label"]) == PEN[::-1] + RIVER[::-1]


def test_both_heads_get_one_order_and_decode_to_the_typed_text(settings):
    operators = create_operators([{"MultiLabelEncode": {"gtc_encode": "NRTRLabelEncode"}}], settings)
    label = f"{PEN} (ab) 12"
    sample = transform({"label": label}, operators)
    length = int(sample["length"])
    assert np.array_equal(sample["label_gtc"][1 : length + 1] - 3, sample["label_ctc"][:length])
    encoder = find_line_encoder(operators)
    assert encoder.decode([sample["label_ctc"]]) == [label]
    assert encoder.decode_gtc(sample["label_gtc"]) == label


def test_a_decomposed_letter_is_matched_before_the_reversal(settings):
    assert spelled(run_chain([CTC], {"label": "ا\u0653ب"}, settings)["label"]) == "بآ"


def test_a_page_is_not_reordered(settings):
    label = f'[{{"transcription": "{PEN}", "points": [[0, 0], [9, 0], [9, 9], [0, 9]]}}]'
    assert run_chain(["DetLabelEncode"], {"label": label}, settings)["texts"] == [PEN]


def test_a_built_dictionary_has_the_bracket_that_is_drawn(tmp_path, settings):
    path = tmp_path / "built.txt"
    dataset = labeled(tmp_path / "a", [f"1) {PEN}"], transforms=[CTC, keep("label")])
    config = config_for(dataset, global_config=settings | {"character_dict_path": str(path), "build_dict": True})
    build_dataloader(config, "Train", tensors="numpy").close()
    assert set(path.read_text("utf-8").split()) == set(f"1({PEN}")


def test_an_unknown_order_is_refused(settings):
    with pytest.raises(ConfigError, match=r"Global\.label_order.*logical"):
        create_operators([CTC], settings | {"label_order": "rtl"})


@pytest.mark.parametrize(("encoder", "is_mismatch"), [("CTCLabelEncode", True), ("SARLabelEncode", False)])
def test_only_a_ctc_head_needs_the_key(tmp_path, settings, encoder, is_mismatch):
    labels = ["ذهب الولد إلى المدرسة"]
    dataset = labeled(tmp_path / "a", labels, transforms=[encoder, keep("label")])
    config = config_for(dataset, global_config=settings | {"label_order": None})
    with build_dataloader(config, "Eval", tensors="numpy") as loader:
        assert (advise_on_labels(loader.dataset, labels) is not None) == is_mismatch
