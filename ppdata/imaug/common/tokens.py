"""Encoders that give a list of token ids of any length. A collator later pads the lists of a batch."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.common.encoder import Encoder, too_long_error
from ppdata.text.dictionary import Charset, read_dictionary
from ppdata.text.vocabulary import Layout

_LAYOUT_WITH_UNKNOWN = Layout(
    before=("<pad>", "<start>", "<end>", "<unk>"), start="<start>", end="<end>", unknown="<unk>"
)
_CODE_TOKEN = re.compile(
    r"""
      [+-]? \d* \. \d+ (?: [eE] [+-]? \d+ )?  # a number with decimals, such as -1.5 or .5e3
    | [+-]? \d+ [eE] [+-]? \d+                # a number with only an exponent, such as 1e-3
    | [^\W\d]+                                # letters and underscores
    | \d+                                     # digits
    | .                                       # any other single character, even a line break
    """,
    re.VERBOSE | re.DOTALL,
)
_MAX_RECIPE_STEPS = 20


@options
class TokenEncoder(Encoder):
    """Replaces `label` by a list of token ids. A label is cut at whitespace, unless a subclass changes `entries_in`."""

    separator: ClassVar[str] = " "
    saves_json: ClassVar[bool] = False  # whether a new dictionary is written as JSON, which can hold line breaks

    def __post_init__(self) -> None:
        if self.character_dict_path is None:
            raise ValueError("this encoder needs a dictionary. Set Global.character_dict_path.")
        entries = read_dictionary(self.character_dict_path, self.encoding)
        self._set_dictionary(Charset(entries))

    @classmethod
    def entries_in(cls, label: Any, settings: dict[str, Any]) -> Sequence[str]:
        return label.split() if isinstance(label, str) else list(label)

    def apply(self, sample: Sample, context: Context) -> Sample:
        tokens = self.entries_in(sample["label"], {})
        indices = self._look_up(tokens, context)
        sample["label"] = self.vocabulary.sequence(indices)
        return sample


@register_operator.add_built_in
@options
class CANLabelEncode(TokenEncoder):
    """Encode a formula for CAN.

    The label's tokens are separated by whitespace. A token's id is its line in the dictionary, counted from 0.
    If the dictionary has the entry `eos`, its id is added at the end.
    With the dictionary a, b, c, "c a b" becomes [2, 0, 1].

    Reads: label (str, or a list of tokens).
    Writes: label (a list of ints).

    Settings:
        lower: has no effect, as in PaddleOCR.
        max_text_length: has no effect, as in PaddleOCR.
    """

    layout = Layout()

    lower: Any = None
    max_text_length: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._end_ids, _ = self.charset.look_up(["eos"])  # This is empty if the dictionary lacks `eos`.

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample = super().apply(sample, context)
        sample["label"] += self._end_ids
        return sample


@register_operator.add_built_in
class BTTRLabelEncode(TokenEncoder):
    """Encode a formula for BTTR.

    The label's tokens are separated by whitespace. The dictionary's first entry is 3, because the model itself adds
    0 as padding, 1 as the start and 2 as the end.
    With the dictionary a, b, c, "c a b" becomes [5, 3, 4].

    Reads: label (str, or a list of tokens).
    Writes: label (a list of ints).
    """

    layout = Layout(before=("<pad>", "<sos>", "<eos>"))


@register_operator.add_built_in
@options
class CodeLabelEncode(TokenEncoder):
    """Encode source code, so that its tokens can be joined to the same code again.

    A token is a number with decimals or an exponent, a run of letters and underscores, a run of digits, or any other
    single character. Spaces and line breaks are tokens too.
    Index 0 is the padding, 1 the start, 2 the end and 3 an unknown token, so the dictionary's first entry is 4.
    With the dictionary a, b, c, "c+a" becomes [1, 6, 3, 4, 2].

    Reads: label (str).
    Writes: label (a list of ints).

    Settings:
        max_text_length: the longest label, in tokens, without the start and the end. A longer label makes a bad sample.
            Without it, there is no limit.
    """

    layout = _LAYOUT_WITH_UNKNOWN
    separator = ""
    saves_json = True

    max_text_length: PositiveInt | None = None

    @classmethod
    def entries_in(cls, label: str, settings: dict[str, Any]) -> Sequence[str]:
        return _CODE_TOKEN.findall(label)

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        if self.max_text_length is not None and length > self.max_text_length:
            raise too_long_error("".join(label), length, self.max_text_length)


@register_operator.add_built_in
class RecipeEncode(TokenEncoder):
    """Encode the ingredients, the cooking steps and the class of a Recipe1M sample.

    The label is a list of ingredient names. Each name is changed to lowercase, and becomes one token.
    Index 0 is the padding, 1 the start, 2 the end and 3 an unknown name, so the dictionary's first entry is 4.
    With the dictionary a, b, c, ["C", "a"] becomes [1, 6, 4, 2].
    Its multi_hot is [0, 0, 0, 0, 1, 0, 1], with a 1 for each known ingredient.
    Only the first 20 cooking steps are kept. A shorter recipe is padded with zeros.

    Reads: label (a list of str), ingrs (ingredient ids, padded with 0), intrs (a vector for each step), classes (int).
    Writes: label (a list of ints), multi_hot (float32, one for each token), instructions (float32, 20 vectors),
        instruction_count (int), ingredients (ingrs as int64), ingredient_count (int), class (classes minus 1).
    """

    needs = ("label", "ingrs", "intrs", "classes")
    makes = ("instructions", "instruction_count", "ingredients", "ingredient_count", "class", "multi_hot")
    layout = _LAYOUT_WITH_UNKNOWN
    separator = ", "
    saves_json = True

    @classmethod
    def entries_in(cls, label: Sequence[str], settings: dict[str, Any]) -> Sequence[str]:
        return [name.lower() for name in label]

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample = super().apply(sample, context)

        steps = sample["intrs"][:_MAX_RECIPE_STEPS]
        padded_steps = np.zeros((_MAX_RECIPE_STEPS, steps.shape[1]), np.float32)
        padded_steps[: len(steps)] = steps

        known_ids = [token_id for token_id in sample["label"] if token_id >= self.vocabulary.offset]
        multi_hot = np.zeros(len(self.character), np.float32)
        multi_hot[known_ids] = 1

        # The ingredient ids are padded with zeros, so the last one that is not zero ends the list.
        last_position = int(np.flatnonzero(sample["ingrs"]).max(initial=-1))

        sample["instructions"] = padded_steps
        sample["multi_hot"] = multi_hot
        sample["instruction_count"] = len(steps)
        sample["class"] = sample["classes"] - 1  # Recipe1M counts its classes from 1.
        sample["ingredients"] = sample["ingrs"].astype(np.int64)
        sample["ingredient_count"] = last_position + 1
        return sample
