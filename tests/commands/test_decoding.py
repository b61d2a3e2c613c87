"""An encoded label is read back right, whoever wrote the encoder, or it is not read at all."""

import numpy as np
import pytest

from ppdata import register_operator
from ppdata.base.context import Context
from ppdata.builder import build_parts
from ppdata.commands.decoding import find_decoder
from tests.helpers import DECODE, config_for


@register_operator
class EncodesInPaddleOCRsStyle:
    def __init__(self, before=(), after=(), start=(), end=(), pad=0, offset=0, has_length=True, **settings):
        self.character = [*before, *"0123456789w", *after]
        self.start, self.end, self.pad, self.offset, self.has_length = start, end, pad, offset, has_length

    def __call__(self, data):
        ids = [self.character.index(each) + self.offset for each in data["label"] if each in self.character]
        row = [*self.start, *ids, *self.end]
        data["label"] = np.array(row + [self.pad] * (12 - len(row)))
        if self.has_length:
            data["length"] = np.array(len(ids))
        return data


@register_operator
class EncodesInSecret:
    def __init__(self, **settings):
        self.character = list("0123456789w")

    def __call__(self, data):
        data["label"] = np.array([ord(each) % 7 for each in data["label"]])
        return data


def dataset_with(words, encoder):
    config = config_for(words.section(transforms=[DECODE, encoder]))
    return build_parts(config, "Eval").dataset


@pytest.mark.parametrize(
    "layout",
    [
        {"before": ["blank"]},
        {"offset": 1},
        {},
        {"before": ["blank", "<unk>", "<s>", "</s>"], "start": [2], "end": [3]},
        {"after": ["<UKN>", "<BOS/EOS>", "<PAD>"], "start": [12], "end": [12], "pad": 13},
        {"before": ["[E]"], "after": ["[B]", "[P]"], "start": [12], "end": [0], "pad": 13},
        {"before": ["</s>"], "end": [0], "pad": 5, "has_length": False},
    ],
)
def test_an_encoder_in_paddleocrs_style(words, layout):
    dataset = dataset_with(words, {"EncodesInPaddleOCRsStyle": layout})
    assert find_decoder(dataset).text_of(dataset.make_sample(30, Context(0))) == "w30"


@pytest.mark.parametrize("encoder", ["CTCLabelEncode", "MultiLabelEncode", "NRTRLabelEncode"])
def test_a_built_in_encoder(words, encoder):
    dataset = dataset_with(words, encoder)
    decoder = find_decoder(dataset)
    assert decoder.text_of(dataset.make_sample(30, Context(0))) == "w30"
    assert decoder.text_of({"label": "not yet encoded"}) is None


def test_an_encoder_that_we_cannot_read_gets_no_decoder(words):
    assert find_decoder(dataset_with(words, "EncodesInSecret")) is None
