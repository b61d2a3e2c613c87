"""The base class of the encoders for text lines, and the encoders for models with a CTC head."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.common.encoder import Encoder, decode_rows, too_long_error
from ppdata.pixels.lazy.arrays import Histogram
from ppdata.text.dictionary import DEFAULT_ENTRIES, Charset, LabelSplit, read_dictionary
from ppdata.text.graphemes import graphemes
from ppdata.text.vocabulary import IGNORED, Layout, Vocabulary

# Each of these layouts is used by several encoders.
CTC_LAYOUT = Layout(before=("blank",), pad="blank")
NRTR_LAYOUT = Layout(before=("blank", "<unk>", "<s>", "</s>"), pad="blank", start="<s>", end="</s>", reserved_places=2)
SAR_LAYOUT = Layout(
    after=("<UKN>", "<BOS/EOS>", "<PAD>"), pad="<PAD>", start="<BOS/EOS>", end="<BOS/EOS>", reserved_places=2
)
ATTENTION_LAYOUT = Layout(before=("sos",), after=("eos",), pad="sos", start="sos", end="eos", reserved_places=2)
ABINET_LAYOUT = Layout(before=("</s>",), pad=IGNORED, end="</s>", extra_places=1, reserved_places=1)

_LAYOUTS_BY_GTC_ENCODE = {
    "NRTRLabelEncode": NRTR_LAYOUT,
    "SARLabelEncode": SAR_LAYOUT,
    "CTCLabelEncode": CTC_LAYOUT,
    "AttnLabelEncode": ATTENTION_LAYOUT,
}
_LINE_BREAKS = ("\n", "\r", "\r\n")


@options
class LabelEncoder(Encoder):
    """Replaces the text in `label` by a padded int64 row, and adds its `length`, which counts no start or end token.

    A subclass lists its special tokens in `layout`. To write more keys than `label`, it overrides `_write_labels`.

    Settings:
        max_text_length: the limit for a label's length, in characters. Some encoders need a few of these places for
            special tokens. The limit applies before unknown characters are removed.
        use_space_char: whether a space is added after the last entry of the dictionary's file.
        label_split: how a label is cut into entries. `chars` gives single characters. `graphemes` keeps a letter
            together with its marks. `longest` takes the longest entry that matches.
    """

    makes: ClassVar[Sequence[str]] = ("length",)

    max_text_length: PositiveInt
    use_space_char: bool = False
    label_split: LabelSplit = "chars"

    def __post_init__(self) -> None:
        # Only some subclasses have the settings `lower` and `ignore_index`.
        # The default dictionary has no capital letters, so its labels are changed to lowercase.
        has_default_dictionary = self.character_dict_path is None
        folds_case = getattr(self, "lower", has_default_dictionary)
        ignore_index = getattr(self, "ignore_index", 0)

        charset = Charset(self._read_entries(), folds_case, self.label_split)
        self._warning = self._check_for_unreachable_entries(charset)
        self._set_dictionary(charset, self.max_text_length, ignore_index)
        self._capacity = self.vocabulary.capacity  # the longest label that fits beside the special tokens
        # Under `label_order: logical`, this puts a decoded text back into the order of typing.
        self.restore_order: Callable[[str], str] | None = None

    def _read_entries(self) -> Sequence[str]:
        if self.character_dict_path is None:
            return DEFAULT_ENTRIES
        entries = read_dictionary(self.character_dict_path, self.encoding)
        if self.use_space_char:
            entries.append(" ")
        return entries

    def _check_for_unreachable_entries(self, charset: Charset) -> str | None:
        """Return a warning if no label can use some of the entries. If that is true of all entries, raise an error."""
        unreachable = charset.unreachable()
        if not unreachable:
            return None
        problem = (
            f"{self.character_dict_path}: label_split: {self.label_split} can never give {len(unreachable)} entries"
        )
        advice = f"such as {unreachable[:5]}. To use them, set Global.label_split to graphemes or longest."
        is_only_first_line = unreachable == [charset.entries[0]]
        if is_only_first_line:
            advice += " If line 1 is a header, remove it: it shifts every index."
        if unreachable[0].endswith(" "):
            advice += " Spaces after a character count as part of its entry."
        visible_entries = [entry for entry in charset.entries if entry.strip()]
        if len(unreachable) == len(visible_entries):
            raise DataError(f"{problem}, which is all of them, {advice}")
        return f"{problem} of several characters, {advice}"

    def look_ahead(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        if self._warning is not None:
            surroundings.logger.warning(self._warning)

    @classmethod
    def entries_in(cls, label: str, settings: dict[str, Any]) -> Sequence[str]:
        lower_by_default = getattr(cls, "lower", False)
        if settings.get("lower", lower_by_default):
            label = label.lower()
        is_by_character = settings.get("label_split", "chars") == "chars"
        pieces = list(label) if is_by_character else graphemes(label)
        # A dictionary's file cannot hold a line break, and `use_space_char` adds the space by itself.
        left_out = (*_LINE_BREAKS, " ") if settings.get("use_space_char") else _LINE_BREAKS
        return [piece for piece in pieces if piece not in left_out]

    def apply(self, sample: Sample, context: Context) -> Sample:
        indices = self._look_up(sample["label"], context)
        sample["length"] = np.array(len(indices), np.int64)
        self._write_labels(sample, indices, context)
        return sample

    def decode(self, indices: ArrayLike, merge_repeats: bool = False) -> Any:
        return self._in_order_of_labels(super().decode(indices, merge_repeats))

    def _in_order_of_labels(self, decoded: Any) -> Any:
        """`decoded` is a text, or a list of texts."""
        if self.restore_order is None:
            return decoded
        if isinstance(decoded, str):
            return self.restore_order(decoded)
        return [self._in_order_of_labels(text) for text in decoded]

    def accepts(self, text: str) -> bool:
        """Whether a sample with this label would be encoded, and not rejected."""
        try:
            self._look_up(text, None)
        except (BadSample, DataError):
            return False
        return True

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        """`indices` are the label's indices in the dictionary. The sample's `label` still holds the text."""
        sample["label"] = self.vocabulary.row(indices)

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        if length > self.max_text_length or encoded_length > self._capacity:
            reserved_places = self.max_text_length - self._capacity
            needed_places = max(length, encoded_length + reserved_places)
            raise too_long_error(label, needed_places, self.max_text_length)


@register_operator.add_built_in
@options
class CTCLabelEncode(LabelEncoder):
    """Encode a text for a CTC head.

    Index 0 is the CTC blank and also the padding, so the dictionary's first entry is 1.
    With the dictionary a, b, c and max_text_length 4, "cab" becomes [3, 1, 2, 0].
    A label with more than max_text_length characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64), label_ace (int64, how often each index occurs in label).
    """

    makes = ("length", "label_ace")
    layout = CTC_LAYOUT

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        row = self.vocabulary.row(indices)
        sample["label"] = row
        sample["label_ace"] = Histogram(row, len(self.character))


@register_operator.add_built_in
@options
class MultiLabelEncode(LabelEncoder):
    """Encode a text twice, for a model that has a CTC head and a second head that guides its training.

    The first row is the one that CTCLabelEncode makes. The key label keeps its text.
    With the dictionary a, b, c and max_text_length 6, "cab" gives label_ctc [3, 1, 2, 0, 0, 0].
    Its label_sar is [4, 2, 0, 1, 4, 5].
    The label must fit into both rows. With SAR's or NRTR's row, it may have max_text_length - 2 characters.

    Reads: label (str).
    Writes: label_ctc (int64, max_text_length), label_sar or label_gtc (int64, max_text_length), length (int64).

    Settings:
        gtc_encode: the name of the encoder whose row the second head needs. That row is written to label_gtc.
            Without this setting, SARLabelEncode's row is written to label_sar.
    """

    layout = CTC_LAYOUT

    gtc_encode: Literal["NRTRLabelEncode", "SARLabelEncode", "CTCLabelEncode", "AttnLabelEncode"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._second_key: Literal["label_sar", "label_gtc"]
        if self.gtc_encode is None:
            self._second_key = "label_sar"
            second_layout = SAR_LAYOUT
        else:
            self._second_key = "label_gtc"
            second_layout = _LAYOUTS_BY_GTC_ENCODE[self.gtc_encode]
        self._second_vocabulary = Vocabulary(self.charset.entries, second_layout, self.max_text_length)
        self._capacity = self._second_vocabulary.capacity

    def made_keys(self) -> Sequence[str]:
        return ("length", "label_ctc", self._second_key)

    def decode_gtc(self, indices: ArrayLike) -> Any:
        """Return the text of a row of `label_gtc` or `label_sar`, or a list of texts for a batch."""
        return self._in_order_of_labels(decode_rows(self._second_vocabulary, indices))

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        sample["label_ctc"] = self.vocabulary.row(indices)
        sample[self._second_key] = self._second_vocabulary.row(indices)
