"""Text to indices and back. Encoders differ only in their special tokens, which a `Layout` lists."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import PositiveInt

from ppdata.context import Context, Sample
from ppdata.errors import BadSample, DataError
from ppdata.imaug.base import Operator
from ppdata.imaug.charset import Charset
from ppdata.imaug.deferred import Histogram
from ppdata.options import options
from ppdata.paths import ConfigPath
from ppdata.registry import register_operator
from ppdata.textfile import DEFAULT_ENCODING, Encoding


class Layout(NamedTuple):
    """Special tokens before and after the dictionary's entries, and which of them pad, start and end a row."""

    before: tuple[str, ...]
    after: tuple[str, ...]
    pad: str
    start: tuple[str, ...] = ()
    end: tuple[str, ...] = ()


CTC = Layout(("blank",), (), pad="blank")
NRTR = Layout(("blank", "<unk>", "<s>", "</s>"), (), pad="blank", start=("<s>",), end=("</s>",))
SAR = Layout((), ("<UKN>", "<BOS/EOS>", "<PAD>"), pad="<PAD>", start=("<BOS/EOS>",), end=("<BOS/EOS>",))


class Vocabulary:
    """A dictionary with a layout's special tokens, for rows of a fixed length."""

    def __init__(self, entries: list[str], layout: Layout, row_length: int) -> None:
        self.tokens = [*layout.before, *entries, *layout.after]
        self._entries = range(len(layout.before), len(layout.before) + len(entries))
        special = {token: at for at, token in enumerate(layout.before)}
        special |= {token: at for at, token in enumerate(layout.after, self._entries.stop)}
        self._start, self._end = [special[token] for token in layout.start], [special[token] for token in layout.end]
        self.capacity = row_length - len(self._start) - len(self._end)
        self._padding = np.full(row_length, special[layout.pad], np.int64)

    def row(self, indices: list[int]) -> np.ndarray:
        offset = self._entries.start
        tokens = self._start + [index + offset for index in indices] + self._end
        row = self._padding.copy()
        row[: len(tokens)] = tokens
        return row

    def text(self, row: Iterable[int]) -> str:
        characters = []
        for at, token in enumerate(row):
            if token in self._entries:
                characters.append(self.tokens[token])
            elif token in self._end and not (at == 0 and token in self._start):
                break
        return "".join(characters)


@options
class LabelEncoder(Operator):
    """Replace `label` by a padded int64 row of `max_text_length`, and add its `length` without special tokens."""

    needs = ("label",)
    makes: ClassVar[Sequence[str]] = ("length",)
    layout: ClassVar[Layout]

    max_text_length: PositiveInt
    character_dict_path: ConfigPath | None = None
    use_space_char: bool = False
    unknown_chars: Literal["strip", "skip", "error"] = "strip"
    encoding: Encoding = DEFAULT_ENCODING

    def __post_init__(self) -> None:
        self._charset = Charset(self.character_dict_path, self.use_space_char, self.encoding)
        self._vocabulary = Vocabulary(self._charset.entries, self.layout, self.max_text_length)
        self._capacity = self._vocabulary.capacity
        self.character = self._vocabulary.tokens

    def apply(self, data: Sample, context: Context) -> Sample:
        indices, context.stripped = self._look_up(data["label"])
        data["length"] = np.array(len(indices), np.int64)
        self._store(data, indices)
        return data

    def accepts(self, text: str) -> bool:
        try:
            self._look_up(text)
        except (BadSample, DataError):
            return False
        return True

    def decode(self, indices: Any, merge_repeats: bool = False) -> Any:
        """The text of a row, or a list of texts for a batch. Set `merge_repeats` for a CTC model's output."""
        rows = np.asarray(indices)
        if rows.ndim > 1:
            return [self.decode(row, merge_repeats) for row in rows]
        tokens = rows.tolist()
        return self._vocabulary.text((token for token, _ in groupby(tokens)) if merge_repeats else tokens)

    def _store(self, data: Sample, indices: list[int]) -> None:
        data["label"] = self._vocabulary.row(indices)

    def _look_up(self, text: str) -> tuple[list[int], str]:
        if not text:
            raise BadSample("empty label", fix="Give the image a label, or remove the sample.")
        indices, unknown = self._charset.look_up(text)
        length = len(indices) + len(unknown)
        if length > self.max_text_length or len(indices) > self._capacity:
            needed = max(length, len(indices) + self.max_text_length - self._capacity)
            fix = f"Raise Global.max_text_length, which is {self.max_text_length}."
            raise BadSample("label too long", f"{text!r:.200} needs {needed} places", fix)
        if unknown and (self.unknown_chars != "strip" or not indices):
            problem = BadSample("characters outside the dictionary", f"{unknown!r} in {text!r}", UNKNOWN_CHARS_FIX)
            raise DataError(str(problem)) if self.unknown_chars == "error" else problem
        return indices, unknown


UNKNOWN_CHARS_FIX = "Add them to the file at Global.character_dict_path; for spaces, also set Global.use_space_char."


@register_operator.add_builtin
@options
class CTCLabelEncode(LabelEncoder):
    """Index 0 is the blank, and pads. `label_ace` counts each index in the row."""

    makes = ("length", "label_ace")
    layout = CTC

    def _store(self, data: Sample, indices: list[int]) -> None:
        data["label"] = row = self._vocabulary.row(indices)
        data["label_ace"] = Histogram(row, len(self.character))


@register_operator.add_builtin
@options
class NRTRLabelEncode(LabelEncoder):
    """0 pads, 2 starts and 3 ends."""

    layout = NRTR


@register_operator.add_builtin
@options
class SARLabelEncode(LabelEncoder):
    """The last index pads, and the one before it both starts and ends."""

    layout = SAR


@register_operator.add_builtin
@options
class MultiLabelEncode(LabelEncoder):
    """Rows for two heads: `label_ctc`, and `label_gtc` as `gtc_encode` makes it or else `label_sar`."""

    layout = CTC

    gtc_encode: Literal["NRTRLabelEncode", "SARLabelEncode", "CTCLabelEncode"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        guide: Any = register_operator.builtin[self.gtc_encode or "SARLabelEncode"]
        self._guide = Vocabulary(self._charset.entries, guide.layout, self.max_text_length)
        self._guide_key = "label_gtc" if self.gtc_encode else "label_sar"
        self._capacity = self._guide.capacity

    def made_keys(self) -> Sequence[str]:
        return ("length", "label_ctc", self._guide_key)

    def decode_gtc(self, indices: Any) -> Any:
        """As `decode`, for `label_gtc` or `label_sar`."""
        rows = np.asarray(indices)
        return [self.decode_gtc(row) for row in rows] if rows.ndim > 1 else self._guide.text(rows.tolist())

    def _store(self, data: Sample, indices: list[int]) -> None:
        data["label_ctc"] = self._vocabulary.row(indices)
        data[self._guide_key] = self._guide.row(indices)
