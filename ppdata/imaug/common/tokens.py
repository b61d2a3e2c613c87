"""Labels as lists of tokens of any length, which a collator pads."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.common.encoder import Encoder, too_long
from ppdata.text.dictionary import Charset, read_dictionary
from ppdata.text.vocabulary import Layout

_WITH_UNKNOWN = Layout(("<pad>", "<start>", "<end>", "<unk>"), start="<start>", end="<end>", unknown="<unk>")
_CODE_TOKEN = re.compile(r"[+-]?(?:\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)|[^\W\d]+|\d+|.", re.DOTALL)
_RECIPE_STEPS = 20


@options
class TokenEncoder(Encoder):
    """Tokens are separated by whitespace, unless a subclass says otherwise."""

    separator: ClassVar[str] = " "
    saves_json: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.character_dict_path is None:
            raise ValueError("set Global.character_dict_path.")
        self._use(Charset(read_dictionary(self.character_dict_path, self.encoding)))

    @classmethod
    def entries_in(cls, label: Any, settings: dict[str, Any]) -> Sequence[str]:
        return label.split() if isinstance(label, str) else list(label)

    def apply(self, data: Sample, context: Context) -> Sample:
        data["label"] = self.vocabulary.sequence(self._look_up(self.entries_in(data["label"], {}), context))
        return data


@register_operator.add_built_in
@options
class CANLabelEncode(TokenEncoder):
    """A token's id is its line in the dictionary, from 0. `eos` is appended if the dictionary has it."""

    layout = Layout()

    lower: Any = None  # these two change nothing in PaddleOCR either
    max_text_length: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._end, _ = self.charset.look_up(["eos"])

    def apply(self, data: Sample, context: Context) -> Sample:
        super().apply(data, context)["label"] += self._end
        return data


@register_operator.add_built_in
class BTTRLabelEncode(TokenEncoder):
    """Ids follow pad 0, start 1 and end 2, which the model adds itself."""

    layout = Layout(("<pad>", "<sos>", "<eos>"))


@register_operator.add_built_in
@options
class CodeLabelEncode(TokenEncoder):
    """Tokens that join to the code again, between start 1 and end 2. 0 pads, and 3 is unknown."""

    layout = _WITH_UNKNOWN
    separator = ""
    saves_json = True

    max_text_length: PositiveInt | None = None  # in tokens

    @classmethod
    def entries_in(cls, label: str, settings: dict[str, Any]) -> Sequence[str]:
        return _CODE_TOKEN.findall(label)

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        if self.max_text_length and length > self.max_text_length:
            raise too_long("".join(label), length, self.max_text_length)


@register_operator.add_built_in
class RecipeEncode(TokenEncoder):
    """The fields of a Recipe1M sample. `label`, its ingredients' names, becomes a caption with one token a name."""

    needs = ("label", "ingrs", "intrs", "classes")
    makes = ("instructions", "instruction_count", "ingredients", "ingredient_count", "class", "multi_hot")
    layout = _WITH_UNKNOWN
    separator = ", "
    saves_json = True

    @classmethod
    def entries_in(cls, label: Sequence[str], settings: dict[str, Any]) -> Sequence[str]:
        return [name.lower() for name in label]

    def apply(self, data: Sample, context: Context) -> Sample:
        super().apply(data, context)
        steps = data["intrs"][:_RECIPE_STEPS]
        data["instructions"] = np.zeros((_RECIPE_STEPS, steps.shape[1]), np.float32)
        data["instructions"][: len(steps)] = steps
        data["multi_hot"] = np.zeros(len(self.character), np.float32)
        data["multi_hot"][[token for token in data["label"] if token >= self.vocabulary.offset]] = 1
        data["instruction_count"], data["class"] = len(steps), data["classes"] - 1
        data["ingredients"] = data["ingrs"].astype(np.int64)
        data["ingredient_count"] = int(np.flatnonzero(data["ingrs"]).max(initial=-1)) + 1
        return data
