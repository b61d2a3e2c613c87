"""Typed labels go through our encoder, and come back through PaddleOCR's decoder."""

import numpy as np
import pytest

from tests.helpers import run_chain

PEN = "قلم"
RIVER = "نهر"


@pytest.fixture
def round_trip(oracle, paddleocr):
    def run(label, dictionary="ppocrv5_arabic_dict.txt"):
        path = str(paddleocr / "ppocr/utils/dict" / dictionary)
        settings = {"character_dict_path": path, "use_space_char": True, "max_text_length": 30}
        sample = run_chain(["MultiLabelEncode"], {"label": label}, settings | {"label_order": "logical"})
        return oracle("decode", path, np.array([sample["label_ctc"]]))[0]

    return run


@pytest.mark.parametrize(
    "label", [PEN, f"{PEN} {RIVER}.", f"{PEN} 12.5 {RIVER}", f"{PEN} USB 3.0 {RIVER}", "ق\u064eل\u064eم", "USB 12"]
)
def test_the_typed_label_comes_back(round_trip, label):
    assert round_trip(label) == label


@pytest.mark.parametrize(
    ("label", "decoded"),
    [
        (f"{RIVER} 12", f"{RIVER}12 "),
        (f"{RIVER} \u0661\u0662\u0663", f"{RIVER} \u0663\u0662\u0661"),
        (f"{PEN} ({RIVER})", f"{PEN} ){RIVER}("),
        (f"{PEN}: {RIVER}", f"{PEN} :{RIVER}"),
    ],
)
def test_where_its_decoder_differs_from_unicode(round_trip, label, decoded):
    """docs/right-to-left.md lists these."""
    assert round_trip(label) == decoded


def test_it_does_not_reverse_hebrew(round_trip):
    assert round_trip("שלום", "hebrew_dict.txt") == "שלום"[::-1]
