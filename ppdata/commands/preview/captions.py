"""The text under a sample's picture."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppdata.commands.preview.pictures import image_size, map_keys
from ppdata.datasets.base import Dataset
from ppdata.imaug.base import Operator
from ppdata.imaug.cls.orientation import ClsLabelEncode
from ppdata.imaug.common.encoder import Encoder

_LABEL_KEYS = ("label_ctc", "label", "structure")  # the first one that a sample has is shown


def caption_of(dataset: Dataset, sample: Mapping[str, Any]) -> str:
    """For a page, the number of its polygons and the names of its maps. For any other sample, its label as text."""
    if "polys" in sample:
        return _describe_page(sample)
    for key in _LABEL_KEYS:
        if key in sample:
            return _label_as_text(dataset, sample[key], sample.get("length"))
    return ""


def _describe_page(sample: Mapping[str, Any]) -> str:
    ignored_count = np.count_nonzero(sample.get("ignore_tags", ()))
    counts = f"polygons: {len(sample['polys'])}, ignored (red): {ignored_count}"
    return " | ".join([counts, *map_keys(sample, image_size(sample))])


def _label_as_text(dataset: Dataset, label: Any, length: np.ndarray | int | None) -> str:
    if isinstance(label, str):
        return label
    if isinstance(label, list) and all(isinstance(token, str) for token in label):
        return " ".join(label)
    for operator in dataset.ops:
        if isinstance(operator, ClsLabelEncode):
            return operator.class_names[label]
        if hasattr(operator, "decode") and _is_label_encoder(operator):
            return str(operator.decode(label))
    characters = dataset.describe().get("character")
    if characters and length is not None:
        # This is a checkout's encoder. We know its dictionary, but not which entries are special tokens.
        indices = np.asarray(label)[: int(length)]
        return "".join(characters[index] for index in indices if index < len(characters))
    return str(np.asarray(label).tolist())


def _is_label_encoder(operator: object) -> bool:
    """Another operator may have a method `decode` too, for example for images."""
    if isinstance(operator, Encoder):
        return True
    # The encoders of formulas have a tokenizer instead of a dictionary, and so they are not an `Encoder`.
    return isinstance(operator, Operator) and "label" in operator.needed_keys()
