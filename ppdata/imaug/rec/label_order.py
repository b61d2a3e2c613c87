"""The step that `label_order: logical` adds to a chain. It puts right-to-left labels into the order of the image."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from random import Random
from typing import Any

from ppdata.base.context import Context
from ppdata.base.options import options, parse
from ppdata.base.registry import is_ppdata_code
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator
from ppdata.imaug.rec.labels import LabelEncoder
from ppdata.text.bidi import may_need_reordering
from ppdata.text.direction import LabelOrder, to_logical, to_visual

# These encoders of PaddleOCR have a dictionary too, but their labels are not lines of text.
_ENCODERS_OF_OTHER_LABELS = ("E2E", "Table", "CAN")


@options
class _GlobalOrder:
    label_order: LabelOrder | None = None


class _VisualLabel(str):
    """A label that is already reordered. An extra sample may pass the step twice, and must change only once."""


class ReorderLabel(Operator):
    """Changes a label from the order of typing to the order in which it is drawn, from the left.

    It is a step of its own, so that it also serves the encoders of users and checkouts. It stands before `RecConAug`,
    because that joins images from left to right, which is right only for labels in the same order.
    """

    needs = ("label",)

    def __init__(self, encoder: object, reorders_extra_samples: bool) -> None:
        self._reorders_extra_samples = reorders_extra_samples
        self._charset = encoder.charset if isinstance(encoder, LabelEncoder) else None
        # If a letter and its marks are one entry of the dictionary, they must stay as they are.
        self._keeps_graphemes = isinstance(encoder, LabelEncoder) and encoder.label_split != "chars"

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample["label"] = self._reordered(sample["label"])
        if self._reorders_extra_samples:
            context.draw_extra_sample = partial(self._draw_reordered, context.draw_extra_sample)
            # Outside a loader, the next operator takes its extra samples from this key.
            if sample.get("ext_data"):
                sample["ext_data"] = [self._reordered_copy(extra_sample) for extra_sample in sample["ext_data"]]
        return sample

    def to_drawn(self, text: str) -> str:
        if not may_need_reordering(text):
            return text
        if self._charset is not None and not self._keeps_graphemes:
            # After the reversal, a mark no longer follows its letter. So they are matched with the dictionary now.
            text = self._charset.respell(text)
        return to_visual(text, self._keeps_graphemes)

    def to_typed(self, text: str) -> str:
        return to_logical(text, self._keeps_graphemes)

    def _reordered(self, label: Any) -> Any:
        if not isinstance(label, str) or isinstance(label, _VisualLabel) or not may_need_reordering(label):
            return label
        return _VisualLabel(self.to_drawn(label))

    def _draw_reordered(self, draw: Callable[[Random], Sample | None], rng: Random) -> Sample | None:
        extra_sample = draw(rng)
        return None if extra_sample is None else self._reordered_copy(extra_sample)

    def _reordered_copy(self, sample: Sample) -> Sample:
        """An extra sample is shared, so it must not be changed."""
        return {**sample, "label": self._reordered(sample["label"])}


def label_order_in(global_config: Mapping[str, Any]) -> LabelOrder | None:
    if global_config.get("label_order") is None:
        return None
    return parse(_GlobalOrder, {"label_order": global_config["label_order"]}, "Global").label_order


def find_line_encoder(operators: Iterable[object]) -> object | None:
    """The operator that encodes a line of text. A user's or a checkout's is known by its attribute `character`."""
    for operator in operators:
        if isinstance(operator, LabelEncoder):
            return operator
        is_users_encoder = hasattr(operator, "character") and not is_ppdata_code(type(operator))
        if is_users_encoder and not type(operator).__name__.startswith(_ENCODERS_OF_OTHER_LABELS):
            return operator
    return None


def add_reordering(operators: list[Any]) -> None:
    """Insert `ReorderLabel`, if the operators have an encoder for text lines and no such step yet."""
    encoder = find_line_encoder(operators)
    if encoder is None or _find_step(operators) is not None:
        return
    position = operators.index(encoder)
    mixing = [number for number in range(position) if getattr(operators[number], "ext_data_num", 0)]
    step = ReorderLabel(encoder, reorders_extra_samples=bool(mixing))
    operators.insert(min([position, *mixing]), step)
    if isinstance(encoder, LabelEncoder):
        encoder.restore_order = step.to_typed


def drawn_text(operators: Sequence[object], label: str) -> str:
    """The text that the encoder among these operators gets for a label."""
    step = _find_step(operators)
    return label if step is None else step.to_drawn(label)


def typed_text(operators: Sequence[object], text: str) -> str:
    """Undo `drawn_text`, so that the text is in the order of the dataset's labels."""
    step = _find_step(operators)
    return text if step is None else step.to_typed(text)


def _find_step(operators: Sequence[object]) -> ReorderLabel | None:
    return next((operator for operator in operators if isinstance(operator, ReorderLabel)), None)
