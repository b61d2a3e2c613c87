"""Turning an encoded label back into text. `check` compares that text with the label, and `preview` shows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.random_keys import global_generators_preserved
from ppdata.datasets.base import Dataset
from ppdata.imaug.base import Operator
from ppdata.imaug.cls.orientation import ClsLabelEncode
from ppdata.imaug.common.encoder import Encoder
from ppdata.imaug.user_operators import UserOperator

LABEL_KEYS = ("label_ctc", "label", "structure")  # a sample's label is under the first one that it has

# These are the names of special tokens in lower case, without their brackets.
_START_TOKENS = {"sos", "bos", "start", "go", "s", "b"}
_END_TOKENS = {"eos", "bos/eos", "end", "/s", "e"}
_PADDING_TOKENS = {"blank", "pad", "padding", "p"}
_BORDER_TOKENS = _START_TOKENS | _END_TOKENS | _PADDING_TOKENS
_MAX_OFFSET = 4  # an encoder may put this many special tokens before its entries, and not list them
_TEST_LABEL_LENGTH = 2
_TEST_IMAGE_SHAPE = (32, 100, 3)


@dataclass
class Decoder:
    """Reads the labels that one encoder writes. `encoder` is the operator as the config made it."""

    encoder: Any

    def text_of(self, sample: Mapping[str, Any]) -> str | None:
        """The text of the sample's encoded label. It is None if the sample has no label that is encoded."""
        label = label_of(sample)
        if not _is_encoded(label):
            return None
        return self._decode(np.asarray(label), sample.get("length"))

    def _decode(self, row: np.ndarray, length: Any) -> str:
        return str(self.encoder.decode(row))


class _ClassDecoder(Decoder):
    def _decode(self, row: np.ndarray, length: Any) -> str:
        return str(self.encoder.class_names[int(row)])


@dataclass
class _ListDecoder(Decoder):
    """For an encoder in PaddleOCR's style, which only lists its tokens in `character`."""

    offset: int  # what the encoder adds to a token's index in that list
    separator: str

    def _decode(self, row: np.ndarray, length: Any) -> str:
        tokens = self.encoder.character
        pieces = []
        for position, token_id in enumerate(row.ravel().tolist()):
            index = int(token_id) - self.offset
            is_entry = 0 <= index < len(tokens) and not _is_border_token(tokens[index])
            if is_entry:
                pieces.append(tokens[index])
            elif position > 0:  # Only the start token comes before the text.
                break
        if length is not None and np.size(length) == 1:
            pieces = pieces[: int(np.ravel(length)[0])]  # the padding may be the index of an entry
        return self.separator.join(pieces)


def find_decoder(dataset: Dataset) -> Decoder | None:
    """A decoder for the dataset's labels. It is None if the chain has no encoder, or one that we cannot read.

    This may run a user's encoder on a test label. So call it once for each dataset, and not for each sample.
    """
    for step in dataset.chain.operators:
        operator = step.operator if isinstance(step, UserOperator) else step
        if isinstance(operator, ClsLabelEncode):
            return _ClassDecoder(operator)
        if isinstance(operator, Encoder):
            return Decoder(operator)
        if isinstance(step, UserOperator):
            if decoder := _decoder_that_passes_a_test(step):
                return decoder
        elif hasattr(operator, "decode"):  # the encoders of formulas have a tokenizer, and so are no `Encoder`
            return Decoder(operator)
    return None


def label_of(sample: Mapping[str, Any]) -> Any:
    """The sample's label, encoded or not. It is None if the sample has none."""
    for key in LABEL_KEYS:
        if key in sample:
            return sample[key]
    return None


def _is_encoded(label: object) -> bool:
    if isinstance(label, list | tuple):
        return all(isinstance(token, int | np.integer) for token in label)
    if isinstance(label, np.ndarray):
        return np.issubdtype(label.dtype, np.number)
    return isinstance(label, int | np.integer)


def _is_border_token(token: str) -> bool:
    """Whether this special token starts, ends or pads a label."""
    return len(token) > 1 and token.lower().strip("<>[]") in _BORDER_TOKENS


def _decoder_that_passes_a_test(step: UserOperator) -> Decoder | None:
    """We cannot know how a user's encoder numbers its tokens. So we encode a label, and see which way reads it back."""
    encoder = step.operator
    if not hasattr(encoder, "character") and not hasattr(encoder, "decode"):
        return None
    pieces = _pieces_for_a_test(getattr(encoder, "character", None))
    for separator in ("", " "):
        label = separator.join(pieces)
        for decoder in _possible_decoders(encoder, separator):
            if _reads_back(step, decoder, label):
                return decoder
    return None


def _pieces_for_a_test(tokens: Sequence[object] | None) -> list[str]:
    """Different characters that the encoder knows, and that stay the same in lower case."""
    characters = [token for token in ("12" if tokens is None else tokens) if isinstance(token, str) and len(token) == 1]
    plain_characters = [character for character in characters if character.isalnum() and not character.isupper()]
    return list(dict.fromkeys(plain_characters))[:_TEST_LABEL_LENGTH]


def _possible_decoders(encoder: object, separator: str) -> Iterator[Decoder]:
    if hasattr(encoder, "decode"):
        yield Decoder(encoder)
    if hasattr(encoder, "character"):
        for offset in range(_MAX_OFFSET + 1):
            yield _ListDecoder(encoder, offset, separator)


def _reads_back(step: Operator, decoder: Decoder, label: str) -> bool:
    sample: Any = {"label": label, "image": np.zeros(_TEST_IMAGE_SHAPE, np.uint8)}
    try:
        with global_generators_preserved():
            encoded = step.apply(sample, Context(0))
        return bool(label) and isinstance(encoded, dict) and decoder.text_of(encoded) == label
    except Exception:  # A user's code may need more than our test sample has, and may then raise anything.
        return False
