"""Label encoders, their dictionaries, and the labels that RecConAug joins."""

import inspect
import json
import re
import unicodedata

import numpy as np
import pytest

from ppdata import DataError, build_dataloader, create_operators
from ppdata.base.registry import register_operator
from ppdata.imaug.common.tokens import TokenEncoder
from ppdata.imaug.rec.labels import LabelEncoder
from tests.helpers import DECODE, RESIZE, config_for, keep, noise

ENCODERS = [name for name, cls in register_operator.built_in.items() if issubclass(cls, LabelEncoder | TokenEncoder)]
DOCSTRING_EXAMPLE = re.compile(
    r"With the dictionary a, b, c(?: and max_text_length (?P<limit>\d+))?, "
    r"(?P<label>.+) (?:becomes|gives (?P<key>\w+)) (?P<row>\[.+?\])"
)
FURTHER_RESULT = re.compile(r"Its (?P<key>\w+) is (?P<row>\[.+?\])")


@pytest.fixture
def encoder(tmp_path):
    def create(dictionary, name="CTCLabelEncode", global_config=None, **settings):
        (tmp_path / "dict.txt").write_bytes(dictionary.encode())
        common = {"character_dict_path": tmp_path / "dict.txt", "max_text_length": 6}
        return create_operators([{name: settings}], common | (global_config or {}))[0]

    return create


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("CTCLabelEncode", [2, 1, 1, 0, 0, 0]),
        ("NRTRLabelEncode", [2, 5, 4, 4, 3, 0]),
        ("SARLabelEncode", [3, 1, 0, 0, 3, 4]),
    ],
)
def test_rows_and_decoding(encoder, name, row):
    operator = encoder("a\nb\n", name)
    sample = operator({"label": "baa"})
    assert (sample["label"].tolist(), sample["length"]) == (row, 3)
    assert operator.decode(row) == "baa"
    assert operator.decode([row, row]) == ["baa", "baa"]


@pytest.mark.parametrize("name", ENCODERS)
def test_the_example_in_the_docstring_is_true(encoder, name):
    docstring = inspect.getdoc(register_operator.built_in[name])
    example = DOCSTRING_EXAMPLE.search(docstring)
    global_config = {"max_text_length": int(example["limit"])} if example["limit"] else {}
    operator = encoder("a\nb\nc\n", name, global_config)
    recipe_fields = {"ingrs": np.ones(2), "intrs": np.ones((1, 2)), "classes": 1}  # Only RecipeEncode reads these.
    sample = operator({"label": json.loads(example["label"]), **recipe_fields})

    assert list(sample[example["key"] or "label"]) == json.loads(example["row"])
    for result in FURTHER_RESULT.finditer(docstring):
        assert list(sample[result["key"]]) == json.loads(result["row"])


def test_decoding_a_ctc_output_and_both_heads(encoder):
    assert encoder("a\nb\n").decode([1, 1, 0, 1, 2, 2], merge_repeats=True) == "aab"
    multi = encoder("a\nb\n", "MultiLabelEncode", gtc_encode="NRTRLabelEncode")
    sample = multi({"label": "ab"})
    assert multi.decode(sample["label_ctc"]) == multi.decode_gtc(sample["label_gtc"]) == "ab"


def test_a_dictionary_keeps_its_indices(encoder):
    operator = encoder("\ufeffa\r\n\r\nb\r\na\r\n\u2028", use_space_char=True)
    assert operator.character == ["blank", "a", "", "b", "a", "\u2028", " "]
    assert operator({"label": "ab "})["label"].tolist() == [4, 3, 6, 0, 0, 0]


@pytest.mark.parametrize("label_form", ["NFC", "NFD"])
@pytest.mark.parametrize("dictionary_form", ["NFC", "NFD"])
def test_a_label_in_another_normal_form_is_found(encoder, label_form, dictionary_form):
    operator = encoder("\n".join(unicodedata.normalize(dictionary_form, "é한")))
    row = operator({"label": unicodedata.normalize(label_form, "é한")})["label"]
    assert unicodedata.normalize("NFC", operator.decode(row)) == "é한"


def test_an_empty_dictionary_is_refused(encoder):
    with pytest.raises(DataError, match="empty"):
        encoder("\n")


def test_right_to_left_text_keeps_its_order(encoder):
    assert encoder("ש\nל\nו\nם")({"label": "שלום"})["label"].tolist() == [1, 2, 3, 4, 0, 0]


def test_the_limit_applies_before_stripping(encoder):
    assert encoder("a")({"label": "a??????"}) is None
    assert encoder("a", "NRTRLabelEncode")({"label": "aaaaa"}) is None


def test_unknown_characters(words, caplog):
    words.write([*words.lines[:9], "img/9.png\tw?9"])
    dataset = words.section(transforms=[DECODE, {"CTCLabelEncode": None}, RESIZE, keep("image", "length")])

    def stats(**global_config):
        loader = build_dataloader(config_for(dataset, global_config=global_config), "Eval")
        list(loader)
        return loader.stats

    assert (stats().delivered, stats().stripped) == (10, {"?": 1})
    assert "labels.txt:10: stripped '?'" in caplog.text
    assert stats(unknown_chars="skip").delivered == 9
    with pytest.raises(DataError, match=r"labels\.txt:10: .*'\?'"):
        stats(unknown_chars="error")


@pytest.mark.parametrize(("extra_label", "joined"), [("cd", "abcd"), ("cde", "ab")])
def test_concatenation_joins_only_what_the_encoder_takes(extra_label, joined):
    join, _ = create_operators([{"RecConAug": {"prob": 1}}, {"MultiLabelEncode": None}], {"max_text_length": 6})
    sample = {"image": noise(32, 32), "label": "ab", "ext_data": [{"image": noise(32, 32), "label": extra_label}]}
    assert join(sample)["label"] == joined


@pytest.mark.parametrize("batch_size", [1, 20])
def test_an_extra_sample_is_never_the_sample_itself(words, batch_size):
    dataset = words.section(transforms=[DECODE, {"RecConAug": {"prob": 1}}, keep("label")])
    loader = build_dataloader(config_for(dataset, batch_size_per_card=batch_size), "Train")
    extra_numbers = set()
    for _ in range(10):
        for (labels,) in loader:
            for label in labels:
                _, number, extra_number = label.split("w")  # "w3w17" joins the samples 3 and 17.
                assert number != extra_number
                extra_numbers.add(extra_number)
    assert len(extra_numbers) == 40


def test_most_extra_words_are_not_from_the_same_batch(words):
    """A batch that is joined with itself has half as many different words, and a model learns more slowly."""
    dataset = words.section(transforms=[DECODE, {"RecConAug": {"prob": 1}}, keep("label")])
    loader = build_dataloader(config_for(dataset, batch_size_per_card=8), "Train")
    is_from_the_batch = []
    for _ in range(5):
        for (labels,) in loader:
            _, numbers, extra_numbers = zip(*(label.split("w") for label in labels), strict=True)
            is_from_the_batch += [number in numbers for number in extra_numbers]
    assert 0.05 < np.mean(is_from_the_batch) < 0.35  # By chance, 7 of the 39 other words are in the batch.


@pytest.mark.parametrize(("split", "row"), [("chars", [1, 2, 3]), ("graphemes", [4, 3]), ("longest", [5])])
def test_label_split(encoder, split, row, caplog):
    operator = encoder("ก\nิ\nน\nกิ\nกิน", label_split=split)
    assert operator({"label": "กิน"})["label"].tolist() == row + [0] * (6 - len(row))
    assert ("can never give" in caplog.text) == (split != "longest")


def test_a_real_dictionary_of_clusters(corpus, caplog):
    folder = corpus / "rec_thai_synth"
    labels = [line.split("\t")[1] for line in (folder / "rec_gt_val.txt").read_text("utf-8").splitlines()]
    settings = {"character_dict_path": folder / "th_dict.txt", "max_text_length": 25}
    create_operators(["CTCLabelEncode"], settings)
    assert "label_split: chars can never give" in caplog.text
    (encode,) = create_operators(["CTCLabelEncode"], settings | {"label_split": "longest"})
    assert [encode.decode(encode({"label": label})["label"]) for label in labels] == labels
