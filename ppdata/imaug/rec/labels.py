"""Text to rows of a fixed length."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.common.encoder import Encoder, decode_rows, too_long
from ppdata.pixels.lazy.arrays import Histogram
from ppdata.text.dictionary import DEFAULT_ENTRIES, Charset, LabelSplit, read_dictionary
from ppdata.text.graphemes import graphemes
from ppdata.text.vocabulary import IGNORED, Layout, Vocabulary

_CTC = Layout(("blank",), pad="blank")
_ATTENTION = Layout(("sos",), ("eos",), pad="sos", start="sos", end="eos", reserved=2)
_SAR = Layout((), ("<UKN>", "<BOS/EOS>", "<PAD>"), pad="<PAD>", start="<BOS/EOS>", end="<BOS/EOS>", reserved=2)
_ABINET = Layout(("</s>",), pad=IGNORED, end="</s>", extra=1, reserved=1)


@options
class LabelEncoder(Encoder):
    """Replace `label` by a padded int64 row, and add its `length` without special tokens."""

    makes: ClassVar[Sequence[str]] = ("length",)

    max_text_length: PositiveInt
    use_space_char: bool = False
    label_split: LabelSplit = "chars"

    def __post_init__(self) -> None:
        self._warnings: list[str] = []
        path = self.character_dict_path
        entries = read_dictionary(path, self.encoding) + [" "] * self.use_space_char if path else DEFAULT_ENTRIES
        charset = Charset(entries, getattr(self, "lower", path is None), self.label_split)
        if unreachable := charset.unreachable():
            problem = f"{path}: label_split: {self.label_split} can never give {len(unreachable)} entries"
            fix = f"such as {unreachable[:5]}. To use them, set Global.label_split to graphemes or longest."
            fix += " If line 1 is a header, remove it: it shifts every index." * (
                entries[0] in unreachable[:1] == unreachable
            )
            fix += " Spaces after a character count as part of its entry." * unreachable[0].endswith(" ")
            if len(unreachable) == sum(bool(entry.strip()) for entry in entries):
                raise DataError(f"{problem}, which is all of them, {fix}")
            self._warnings.append(f"{problem} of several characters, {fix}")
        self._use(charset, self.max_text_length, getattr(self, "ignore_index", 0))
        self._capacity = self.vocabulary.capacity

    def prepare(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        for warning in self._warnings:
            surroundings.logger.warning(warning)

    @classmethod
    def entries_in(cls, label: str, settings: dict[str, Any]) -> Sequence[str]:
        label = label.lower() if settings.get("lower", getattr(cls, "lower", False)) else label
        entries = list(label) if settings.get("label_split", "chars") == "chars" else graphemes(label)
        left_out = ("\n", "\r", "\r\n", " " if settings.get("use_space_char") else "")
        return [entry for entry in entries if entry not in left_out]

    def apply(self, data: Sample, context: Context) -> Sample:
        indices = self._look_up(data["label"], context)
        data["length"] = np.array(len(indices), np.int64)
        self._store(data, indices, context)
        return data

    def accepts(self, text: str) -> bool:
        try:
            self._look_up(text, None)
        except (BadSample, DataError):
            return False
        return True

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        data["label"] = self.vocabulary.row(indices)

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        limit = self.max_text_length
        if length > limit or encoded_length > self._capacity:
            raise too_long(label, max(length, encoded_length + limit - self._capacity), limit)


@register_operator.add_built_in
@options
class CTCLabelEncode(LabelEncoder):
    """0 is the blank, and pads. `label_ace` counts each index in the row."""

    makes = ("length", "label_ace")
    layout = _CTC

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        data["label"] = row = self.vocabulary.row(indices)
        data["label_ace"] = Histogram(row, len(self.character))


@register_operator.add_built_in
class NRTRLabelEncode(LabelEncoder):
    """0 pads, 2 starts and 3 ends."""

    layout = Layout(("blank", "<unk>", "<s>", "</s>"), pad="blank", start="<s>", end="</s>", reserved=2)


@register_operator.add_built_in
class SARLabelEncode(LabelEncoder):
    """The last index pads, and the one before it both starts and ends."""

    layout = _SAR


@register_operator.add_built_in
@options
class MultiLabelEncode(LabelEncoder):
    """Rows for two heads: `label_ctc`, and `label_gtc` as `gtc_encode` makes it or else `label_sar`."""

    layout = _CTC

    gtc_encode: Literal["NRTRLabelEncode", "SARLabelEncode", "CTCLabelEncode", "AttnLabelEncode"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        guide: Any = register_operator.built_in[self.gtc_encode or "SARLabelEncode"]
        self._guide = Vocabulary(self.charset.entries, guide.layout, self.max_text_length)
        self._guide_key = "label_gtc" if self.gtc_encode else "label_sar"
        self._capacity = self._guide.capacity

    def made_keys(self) -> Sequence[str]:
        return ("length", "label_ctc", self._guide_key)

    def decode_gtc(self, indices: Any) -> Any:
        """As `decode`, for `label_gtc` or `label_sar`."""
        return decode_rows(self._guide, indices)

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        data["label_ctc"] = self.vocabulary.row(indices)
        data[self._guide_key] = self._guide.row(indices)


@register_operator.add_built_in
class AttnLabelEncode(LabelEncoder):
    """0 starts and pads, and the last index ends."""

    layout = _ATTENTION


@register_operator.add_built_in
class RFLLabelEncode(LabelEncoder):
    """As `AttnLabelEncode`. `cnt_label` counts each character."""

    makes = ("length", "cnt_label")
    layout = _ATTENTION

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        data["label"] = row = self.vocabulary.row(indices)
        data["cnt_label"] = np.bincount(row[1 : len(indices) + 1], minlength=len(self.character)).astype(np.float64)


@register_operator.add_built_in
@options
class SRNLabelEncode(LabelEncoder):
    """The last index pads."""

    layout = Layout((), ("sos", "eos"), pad="eos")

    max_text_length: PositiveInt = 25


@register_operator.add_built_in
@options
class SATRNLabelEncode(LabelEncoder):
    """As `SARLabelEncode`, but an unknown character has a token, and a long label is cut."""

    layout = _SAR._replace(unknown="<UKN>")

    lower: bool = False

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        pass

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        if len(indices) > self._capacity:
            problem = too_long(data["label"], len(indices) + 2, self.max_text_length)
            context.notes += (Note("labels cut short", f"cut short: {problem.detail}", problem.fix),)
        super()._store(data, indices, context)


@register_operator.add_built_in
class PRENLabelEncode(LabelEncoder):
    """0 pads, 1 ends, and 2 is an unknown character."""

    layout = Layout(("<PAD>", "<EOS>", "<UNK>"), pad="<PAD>", end="<EOS>", unknown="<UNK>", reserved=1)


@register_operator.add_built_in
class ParseQLabelEncode(LabelEncoder):
    """0 ends, and the last two indices start and pad."""

    layout = Layout(("[E]",), ("[B]", "[P]"), pad="[P]", start="[B]", end="[E]", reserved=3)


@register_operator.add_built_in
@options
class ViTSTRLabelEncode(LabelEncoder):
    """`ignore_index` starts and pads, and 1 ends."""

    layout = Layout(("<s>", "</s>"), pad=IGNORED, start=IGNORED, end="</s>", extra=2, reserved=1)

    ignore_index: int = 0


@register_operator.add_built_in
@options
class ABINetLabelEncode(LabelEncoder):
    """0 ends, and `ignore_index` pads."""

    layout = _ABINET

    ignore_index: int = 100


@register_operator.add_built_in
@options
class SPINLabelEncode(LabelEncoder):
    """0 starts and pads, and 1 ends. Labels are lower-cased."""

    layout = Layout(("sos", "eos"), pad="sos", start="sos", end="eos", extra=2)

    lower: bool = True


@register_operator.add_built_in
class VLLabelEncode(LabelEncoder):
    """Also hides the character at a random `label_id`: `label_sub` has it, and `label_res` has the rest."""

    makes = ("length", "label_res", "label_sub", "label_id", "length_res", "length_sub")
    layout = _CTC

    def __post_init__(self) -> None:
        super().__post_init__()
        self.character = self.charset.entries  # PaddleOCR does not count the padding

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        text = data["label"]
        data["label_id"] = at = context.rng.randrange(len(text))
        for name, part in ("res", text[:at] + text[at + 1 :]), ("sub", text[at]):
            known, _ = self.charset.look_up(part)
            data[f"label_{name}"], data[f"length_{name}"] = self.vocabulary.row(known), np.array(len(known), np.int64)
        super()._store(data, indices, context)


@register_operator.add_built_in
@options
class CPPDLabelEncode(LabelEncoder):
    """As `ABINetLabelEncode`. `label_node` counts each token (with `ch`, those in `label_index`) and marks places."""

    makes = ("length", "label_node", "label_index")
    layout = _ABINET
    _NODES: ClassVar[int] = 37

    ch: bool = False
    ignore_index: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        self._capacity += self.ch
        if self.ch and len(self.character) < self._NODES:
            raise ValueError(f"ch needs a dictionary of at least {self._NODES - 1} entries.")

    def _store(self, data: Sample, indices: list[int], context: Context) -> None:
        counts = Counter(self.vocabulary.sequence(indices))
        nodes: Sequence[int] = range(len(self.character))
        if self.ch:
            if len(counts) > self._NODES:
                raise BadSample("label too varied", f"{data['label']!r:.200}", "CPPD takes 36 different characters.")
            others = [node for node in context.rng.sample(nodes, self._NODES) if node not in counts]
            nodes = sorted([*counts, *others][: self._NODES])
            data["label_index"] = np.array(nodes)
        places = [1] * (len(indices) + 1) + [0] * (self.max_text_length - len(indices))
        data["label_node"] = np.array([counts.get(node, 0) for node in nodes] + places)
        super()._store(data, indices, context)
