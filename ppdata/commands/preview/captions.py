"""The text under a sample's picture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppdata.commands.decoding import find_decoder, label_of
from ppdata.commands.preview.pictures import image_size
from ppdata.commands.preview.target_maps import map_keys
from ppdata.datasets.base import Dataset
from ppdata.datasets.label_order import may_have_ctc_head
from ppdata.imaug.rec.label_order import ReorderLabel, find_line_encoder, typed_text
from ppdata.imaug.rec.labels import LabelEncoder
from ppdata.text.direction import to_logical


class Captioner:
    """Writes the captions for one dataset.

    A caption is in typing order. Once it is drawn, it looks like the text in the image exactly if the model is taught
    the right order.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._decoder = find_decoder(dataset)
        self._encoder = find_line_encoder(dataset.ops)

    def caption_of(self, sample: Mapping[str, Any], steps_so_far: Sequence[str]) -> str:
        """For a page, the number of its polygons and the names of its maps. For any other sample, its label as text."""
        if "polys" in sample:
            return _describe_page(sample)
        label = label_of(sample)
        if label is None:
            return ""
        if isinstance(label, str):
            is_reordered = ReorderLabel.__name__ in steps_so_far
            return self._in_typing_order(label, is_reordered)
        if isinstance(label, list) and all(isinstance(token, str) for token in label):
            return " ".join(label)
        text = self._decoder.text_of(sample) if self._decoder else None
        if text is None:
            return str(np.asarray(label).tolist())
        # Our own encoders undo the reordering when they decode.
        return self._in_typing_order(text, is_reordered=not isinstance(self._encoder, LabelEncoder))

    def _in_typing_order(self, text: str, is_reordered: bool) -> str:
        label_order = self._dataset.label_order
        if label_order == "logical":
            return typed_text(self._dataset.ops, text) if is_reordered else text
        reads_from_the_left = self._encoder is not None and may_have_ctc_head(self._encoder)
        if label_order == "visual" or reads_from_the_left:
            return to_logical(text)
        return text


def _describe_page(sample: Mapping[str, Any]) -> str:
    ignored_count = np.count_nonzero(sample.get("ignore_tags", ()))
    counts = f"polygons: {len(sample['polys'])}, ignored (red): {ignored_count}"
    return " | ".join([counts, *map_keys(sample, image_size(sample))])
