"""Encoders for recognizers that also learn a second task, such as counting characters. They write its targets too."""

from collections import Counter
from collections.abc import Collection, Sequence
from random import Random

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.rec.labels import ABINET_LAYOUT, ATTENTION_LAYOUT, CTC_LAYOUT, LabelEncoder

_CPPD_COUNTED_TOKENS = 37  # With `ch`, CPPD counts this many tokens for each label. One of them is the end token.


@register_operator.add_built_in
class RFLLabelEncode(LabelEncoder):
    """Encode a text for RFL, which also learns to count characters.

    Index 0 is the start and also the padding, so the dictionary's first entry is 1. The last index is the end.
    With the dictionary a, b, c and max_text_length 6, "caa" becomes [0, 3, 1, 1, 4, 0].
    Its cnt_label is [0, 2, 0, 1, 0], because index 1 occurs twice and index 3 once. Special tokens are not counted.
    A label with more than max_text_length - 2 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64), cnt_label (float64, one count for each index).
    """

    makes = ("length", "cnt_label")
    layout = ATTENTION_LAYOUT

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        row = self.vocabulary.row(indices)
        character_ids = row[1 : len(indices) + 1]  # without the start, the end and the padding
        sample["label"] = row
        sample["cnt_label"] = np.bincount(character_ids, minlength=len(self.character)).astype(np.float64)


@register_operator.add_built_in
class VLLabelEncode(LabelEncoder):
    """Encode a text for VisionLAN, which also learns to read a word in which one character is hidden.

    Index 0 is the padding, so the dictionary's first entry is 1.
    With the dictionary a, b, c and max_text_length 4, "cab" becomes [3, 1, 2, 0].
    The hidden character is chosen at random, even in evaluation. If it is the "a", then label_id is 1, label_sub is
    [1, 0, 0, 0], and label_res is [3, 2, 0, 0].
    A label with more than max_text_length characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64), label_id (int, the hidden character's position),
        label_sub and length_sub (for the hidden character), label_res and length_res (for the other characters).
    """

    makes = ("length", "label_res", "label_sub", "label_id", "length_res", "length_sub")
    layout = CTC_LAYOUT

    def __post_init__(self) -> None:
        super().__post_init__()
        self.character = self.charset.entries  # For this encoder, PaddleOCR does not list the padding as a token.

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        text = sample["label"]
        position = context.rng.randrange(len(text))
        hidden_indices, _ = self.charset.look_up(text[position])
        other_indices, _ = self.charset.look_up(text[:position] + text[position + 1 :])
        sample["label_id"] = position
        sample["label_res"] = self.vocabulary.row(other_indices)
        sample["length_res"] = np.array(len(other_indices), np.int64)
        sample["label_sub"] = self.vocabulary.row(hidden_indices)
        sample["length_sub"] = np.array(len(hidden_indices), np.int64)
        super()._write_labels(sample, indices, context)


@register_operator.add_built_in
@options
class CPPDLabelEncode(LabelEncoder):
    """Encode a text for CPPD, which also learns to count characters and to tell which places are used.

    Index 0 is the end, so the dictionary's first entry is 1. The padding is ignore_index.
    With the dictionary a, b, c and max_text_length 4, "caa" becomes [3, 1, 1, 0, 100].
    Its label_node is [1, 2, 0, 1, 1, 1, 1, 1, 0]. The first four numbers say how often each index occurs. The other
    five have a 1 for each place of the row that is not padding.
    A label with more than max_text_length - 1 characters makes a bad sample. With ch, one more character is allowed.

    Reads: label (str).
    Writes: label (int64, max_text_length + 1), length (int64), label_node (ints), label_index (37 ints, only with ch).

    Settings:
        ch: for a large dictionary, such as a Chinese one. Then label_node counts only 37 indices, which label_index
            lists: those in the label, and others chosen at random. A label may have 36 different characters.
        ignore_index: the number that pads a row. It should be the one that the loss ignores.
    """

    makes = ("length", "label_node")
    layout = ABINET_LAYOUT

    ch: bool = False
    ignore_index: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.ch:
            return
        self._capacity += 1  # With `ch`, PaddleOCR also accepts a label of exactly `max_text_length` characters.
        if len(self.character) < _CPPD_COUNTED_TOKENS:
            raise ValueError(
                f"ch needs a dictionary of at least {_CPPD_COUNTED_TOKENS - 1} entries, "
                f"but this one has {len(self.charset.entries)}. Set ch to false."
            )

    def made_keys(self) -> Sequence[str]:
        return (*self.makes, "label_index") if self.ch else self.makes

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        counts_by_id = Counter(self.vocabulary.sequence(indices))
        counted_ids: Sequence[int] = range(len(self.character))
        if self.ch:
            if len(counts_by_id) > _CPPD_COUNTED_TOKENS:
                fix = f"CPPD takes {_CPPD_COUNTED_TOKENS - 1} different characters."
                raise BadSample("label too varied", f"{sample['label']!r:.200}", fix)
            counted_ids = self._choose_counted_ids(counts_by_id, context.rng)
            sample["label_index"] = np.array(counted_ids, np.int64)
        counts = [counts_by_id.get(token_id, 0) for token_id in counted_ids]
        used_places = [1] * (len(indices) + 1)  # The end token uses a place too.
        padded_places = [0] * (self.max_text_length - len(indices))
        sample["label_node"] = np.array(counts + used_places + padded_places, np.int64)
        super()._write_labels(sample, indices, context)

    def _choose_counted_ids(self, ids_in_label: Collection[int], rng: Random) -> list[int]:
        """All ids in the label, and as many random other ids as CPPD needs, in rising order."""
        random_ids = rng.sample(range(len(self.character)), _CPPD_COUNTED_TOKENS)
        other_ids = [token_id for token_id in random_ids if token_id not in ids_in_label]
        missing_count = _CPPD_COUNTED_TOKENS - len(ids_in_label)
        return sorted([*ids_in_label, *other_ids[:missing_count]])
