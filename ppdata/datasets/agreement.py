"""Checking that the datasets of a mix can share a batch."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from ppdata.base.errors import ConfigError
from ppdata.base.text_files import read_text
from ppdata.datasets.base import Dataset
from ppdata.imaug.cls.orientation import ClsLabelEncode
from ppdata.imaug.common.encoder import Encoder
from ppdata.imaug.formula.subwords import LatexOCRTokens, UniMERNetLabelEncode


class _Aspect(NamedTuple):
    """Something that all datasets of a mix must have in common."""

    name: str
    fix: str


_FIELDS = _Aspect("fields", "Give both the same keep_keys, in the same order.")
_SPECIAL_TOKENS = _Aspect("special tokens", "Give both the same label encoder, with the same settings.")
_DICTIONARY = _Aspect("dictionaries", "Set character_dict_path and use_space_char once, in Global.")
_CLASSES = _Aspect("classes", "Set label_list once, in Global.")
_TOKENIZER = _Aspect("tokenizers", "Set rec_char_dict_path once, in Global.")
_MAX_ITEMS_SHOWN = 12


def check_datasets_agree(datasets: Sequence[Dataset], where: str) -> None:
    """Refuse to mix datasets if a field of a batch, or an index in a label, would mean different things in them.

    A user's dataset or operator may not tell us these things. What is unknown is not compared.
    """
    first_seen: dict[_Aspect, tuple[int, list[object]]] = {}
    for number, dataset in enumerate(datasets):
        for aspect, items in _aspects_of(dataset).items():
            first_number, first_items = first_seen.setdefault(aspect, (number, items))
            if items != first_items:
                first_name = f"{where}.{first_number} ({datasets[first_number].sources[0].name})"
                name = f"{where}.{number} ({dataset.sources[0].name})"
                raise ConfigError(
                    f"{first_name} and {name} cannot be mixed, because their {aspect.name} differ: "
                    f"{_describe_difference(first_items, items)}. {aspect.fix}"
                )


def _aspects_of(dataset: Dataset) -> dict[_Aspect, list[object]]:
    aspects: dict[_Aspect, list[object]] = {}
    if dataset.ops and hasattr(dataset.ops[-1], "keep_keys"):
        aspects[_FIELDS] = list(dataset.ops[-1].keep_keys)
    for operator in dataset.ops:
        if isinstance(operator, Encoder):
            aspects[_SPECIAL_TOKENS] = _special_tokens_of(operator)
            aspects[_DICTIONARY] = list(operator.character)
        elif isinstance(operator, ClsLabelEncode):
            aspects[_CLASSES] = list(operator.class_names)
        elif isinstance(operator, LatexOCRTokens | UniMERNetLabelEncode):
            aspects[_TOKENIZER] = _tokens_of(operator)
        elif isinstance(getattr(operator, "character", None), list | tuple | str):
            # Another class may list its special tokens in another way, so it is compared only with its own kind.
            aspect = _DICTIONARY._replace(name=f"dictionaries in {type(operator).__name__}")
            aspects[aspect] = list(operator.character)  # type: ignore[attr-defined]
    has_encoder = any(hasattr(operator, "character") for operator in dataset.ops)
    if not has_encoder and "character" in dataset.info_dict:  # A user's dataset may declare its tokens.
        aspects[_DICTIONARY] = list(dataset.info_dict["character"])
    return aspects


def _special_tokens_of(encoder: Encoder) -> list[object]:
    """Two encoders with equal lists of tokens can still start, end or pad a label in different ways."""
    layout = encoder.layout
    roles = {
        "start": layout.start,
        "end": layout.end,
        "padding": layout.pad,
        "ignore_index": getattr(encoder, "ignore_index", None),
        "gtc_encode": getattr(encoder, "gtc_encode", None),
    }
    return [f"{role}: {token}" for role, token in roles.items() if token is not None]


def _tokens_of(encoder: LatexOCRTokens | UniMERNetLabelEncode) -> list[object]:
    path = encoder.rec_char_dict_path
    if path.is_dir():
        path = path / "tokenizer.json"
    vocabulary = json.loads(read_text(path))["model"]["vocab"]
    # Most kinds of tokenizer map each token to its index. The others list their tokens in order.
    if isinstance(vocabulary, dict):
        return sorted(vocabulary, key=lambda token: vocabulary[token])
    return vocabulary


def _describe_difference(first: list[object], second: list[object]) -> str:
    if max(len(first), len(second)) <= _MAX_ITEMS_SHOWN:
        return f"the first has {first}, and the second has {second}"
    pairs = list(zip_longest(map(repr, first), map(repr, second), fillvalue="missing"))
    differing = [index for index, (one, other) in enumerate(pairs) if one != other]
    index = differing[0]
    first_item, second_item = pairs[index]
    return (
        f"they have {len(first)} and {len(second)} entries, "
        f"and index {index} is {first_item} in the first and {second_item} in the second"
    )
