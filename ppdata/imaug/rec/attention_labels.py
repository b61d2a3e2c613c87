"""Encoders for recognizers that use attention. Each writes one row, and they differ mainly in their special tokens."""

from collections.abc import Sequence

from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.common.encoder import too_long_error
from ppdata.imaug.rec.labels import ABINET_LAYOUT, ATTENTION_LAYOUT, NRTR_LAYOUT, SAR_LAYOUT, LabelEncoder
from ppdata.text.vocabulary import IGNORED, Layout


@register_operator.add_built_in
class AttnLabelEncode(LabelEncoder):
    """Encode a text for an attention head.

    Index 0 is the start and also the padding, so the dictionary's first entry is 1. The last index is the end.
    With the dictionary a, b, c and max_text_length 6, "cab" becomes [0, 3, 1, 2, 4, 0].
    A label with more than max_text_length - 2 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).
    """

    layout = ATTENTION_LAYOUT


@register_operator.add_built_in
class NRTRLabelEncode(LabelEncoder):
    """Encode a text for an NRTR head.

    Index 0 is the padding, 1 is not used, 2 is the start and 3 is the end, so the dictionary's first entry is 4.
    With the dictionary a, b, c and max_text_length 6, "cab" becomes [2, 6, 4, 5, 3, 0].
    A label with more than max_text_length - 2 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).
    """

    layout = NRTR_LAYOUT


@register_operator.add_built_in
class SARLabelEncode(LabelEncoder):
    """Encode a text for a SAR head.

    The dictionary's first entry is 0. Three indices follow its last entry. The first is not used, the second is both
    the start and the end, and the third is the padding.
    With the dictionary a, b, c and max_text_length 6, "cab" becomes [4, 2, 0, 1, 4, 5].
    A label with more than max_text_length - 2 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).
    """

    layout = SAR_LAYOUT


@register_operator.add_built_in
@options
class SATRNLabelEncode(LabelEncoder):
    """Encode a text for SATRN.

    The dictionary's first entry is 0. Three indices follow its last entry. The first is an unknown character, the
    second is both the start and the end, and the third is the padding.
    With the dictionary a, b, c and max_text_length 6, "c?b" becomes [4, 2, 3, 1, 4, 5].
    A label with more than max_text_length - 2 characters is kept and reported. Its row is cut, and so has no end token.
    Its length still counts all characters.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).

    Settings:
        lower: whether labels are changed to lowercase.
    """

    layout = SAR_LAYOUT._replace(unknown="<UKN>")

    lower: bool = False

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        """No label is too long, because the row is cut."""

    def _write_labels(self, sample: Sample, indices: list[int], context: Context) -> None:
        if len(indices) > self._capacity:
            needed_places = len(indices) + self.layout.reserved_places
            problem = too_long_error(sample["label"], needed_places, self.max_text_length)
            context.notes += (Note("labels cut short", f"cut short: {problem.detail}", problem.fix),)
        super()._write_labels(sample, indices, context)


@register_operator.add_built_in
@options
class SRNLabelEncode(LabelEncoder):
    """Encode a text for SRN.

    The dictionary's first entry is 0. Two indices follow its last entry. The first is not used, and the second is the
    padding.
    With the dictionary a, b, c and max_text_length 4, "cab" becomes [2, 0, 1, 4].

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).

    Settings:
        max_text_length: the longest label, in characters. A longer label makes a bad sample.
    """

    layout = Layout(after=("sos", "eos"), pad="eos")

    max_text_length: PositiveInt = 25


@register_operator.add_built_in
class PRENLabelEncode(LabelEncoder):
    """Encode a text for PREN.

    Index 0 is the padding, 1 is the end and 2 is an unknown character, so the dictionary's first entry is 3.
    With the dictionary a, b, c and max_text_length 6, "c?b" becomes [5, 2, 4, 1, 0, 0].
    A label with more than max_text_length - 1 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).
    """

    layout = Layout(before=("<PAD>", "<EOS>", "<UNK>"), pad="<PAD>", end="<EOS>", unknown="<UNK>", reserved_places=1)


@register_operator.add_built_in
class ParseQLabelEncode(LabelEncoder):
    """Encode a text for PARSeq.

    Index 0 is the end, so the dictionary's first entry is 1. The start and then the padding follow its last entry.
    With the dictionary a, b, c and max_text_length 6, "cab" becomes [4, 3, 1, 2, 0, 5].
    A label with more than max_text_length - 3 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length), length (int64).
    """

    layout = Layout(before=("[E]",), after=("[B]", "[P]"), pad="[P]", start="[B]", end="[E]", reserved_places=3)


@register_operator.add_built_in
@options
class ViTSTRLabelEncode(LabelEncoder):
    """Encode a text for ViTSTR.

    The start and the padding are ignore_index. Index 1 is the end, and the dictionary's first entry is 2.
    With the dictionary a, b, c and max_text_length 4, "cab" becomes [0, 4, 2, 3, 1, 0].
    A label with more than max_text_length - 1 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length + 2), length (int64).

    Settings:
        ignore_index: the number that starts and pads a row. It should be the one that the loss ignores.
    """

    layout = Layout(before=("<s>", "</s>"), pad=IGNORED, start=IGNORED, end="</s>", extra_places=2, reserved_places=1)

    ignore_index: int = 0


@register_operator.add_built_in
@options
class ABINetLabelEncode(LabelEncoder):
    """Encode a text for ABINet.

    Index 0 is the end, so the dictionary's first entry is 1. The padding is ignore_index.
    With the dictionary a, b, c and max_text_length 4, "cab" becomes [3, 1, 2, 0, 100].
    A label with more than max_text_length - 1 characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length + 1), length (int64).

    Settings:
        ignore_index: the number that pads a row. It should be the one that the loss ignores.
    """

    layout = ABINET_LAYOUT

    ignore_index: int = 100


@register_operator.add_built_in
@options
class SPINLabelEncode(LabelEncoder):
    """Encode a text for SPIN.

    Index 0 is the start and also the padding, and 1 is the end, so the dictionary's first entry is 2.
    With the dictionary a, b, c and max_text_length 4, "Cab" becomes [0, 4, 2, 3, 1, 0].
    A label with more than max_text_length characters makes a bad sample.

    Reads: label (str).
    Writes: label (int64, max_text_length + 2), length (int64).

    Settings:
        lower: whether labels are changed to lowercase.
    """

    layout = Layout(before=("sos", "eos"), pad="sos", start="sos", end="eos", extra_places=2)

    lower: bool = True
