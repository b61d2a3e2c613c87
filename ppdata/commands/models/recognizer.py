"""A CTC recognizer, whatever format it was stored in."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ppdata.base.errors import BadSample, ConfigError
from ppdata.commands.check.edges import is_gray_or_color_image
from ppdata.commands.models.line_input import LineInput
from ppdata.commands.models.tables import with_space_if_needed
from ppdata.pixels.codecs.decode import ColorMode, decode_image
from ppdata.text.bidi import has_right_to_left_letter
from ppdata.text.direction import LabelOrder, to_logical, to_visual

# It takes a batch of lines, and gives an array of the shape [batch, columns, classes].
Network: TypeAlias = Callable[[np.ndarray], np.ndarray]

BLANK = 0  # CTC's first class. So the class of an entry is its index in the dictionary plus 1.


class Reading(NamedTuple):
    text: str  # in the order in which it is drawn, from the left
    confidence: float  # the mean probability of its characters, as in PaddleOCR; 0 for an empty text
    probabilities: np.ndarray  # [columns, classes]. This can have 30 MB, so do not keep many readings.


class Recognizer:
    """Reads one line at a time. So a reading does not depend on the widths of other lines, as it would in a batch."""

    def __init__(self, name: str, network: Network, listed_entries: Sequence[str], line_input: LineInput) -> None:
        self.name = name
        self.line_input = line_input
        self._network = network
        class_count = self._run(np.zeros((1, *line_input.image_shape), np.float32)).shape[-1]
        self.entries = with_space_if_needed(listed_entries, class_count - 1, name)
        self._keeps_graphemes = any(len(entry) > 1 and has_right_to_left_letter(entry) for entry in self.entries)

    def decode(self, image: object, mode: ColorMode | None = None) -> np.ndarray:
        """`image` is the bytes of a file. A user's format may also give pixels. `mode` defaults to the model's."""
        if isinstance(image, bytes):
            return decode_image(image, mode or self.line_input.img_mode)
        if isinstance(image, np.ndarray) and is_gray_or_color_image(image):
            return image
        raise BadSample("no image", f"the record's image is a {type(image).__name__}", "Give the bytes of a file.")

    def read(self, image: np.ndarray) -> Reading:
        probabilities = self._run(self.line_input.prepare(image))
        classes = probabilities.argmax(axis=1)
        is_new = np.diff(classes, prepend=BLANK) != 0
        columns = np.flatnonzero(is_new & (classes != BLANK))
        text = "".join(self.entries[number - 1] for number in classes[columns])
        confidence = float(probabilities[columns, classes[columns]].mean()) if len(columns) else 0.0
        return Reading(text, confidence, probabilities)

    def in_order(self, drawn_text: str, order: LabelOrder) -> str:
        return to_logical(drawn_text, self._keeps_graphemes) if order == "logical" else drawn_text

    def as_drawn(self, label: str, order: LabelOrder) -> str:
        """Undo `in_order`."""
        return to_visual(label, self._keeps_graphemes) if order == "logical" else label

    def _run(self, batch: np.ndarray) -> np.ndarray:
        try:
            output = self._network(batch)
        except Exception as error:  # Each runtime has its own types.
            raise ConfigError(
                f"{self.name} failed on an input of the shape {list(batch.shape)}. Check that it is a text recognizer, "
                f"and give its input's shape as --image-shape.\n{str(error).strip():.1000}"
            ) from None
        if output.ndim != 3:
            raise ConfigError(
                f"{self.name} is no CTC recognizer, because its output has the shape {list(output.shape)}. "
                "It may be a detector or a classifier. PP-OCR's recognizers have `rec` in their names."
            )
        scores = output[0].astype(np.float32, copy=False)
        sums = scores.sum(axis=1)
        if not np.isfinite(sums).all():
            raise ConfigError(f"{self.name} gives numbers that are not finite. Its weights are damaged.")
        are_probabilities = scores.min() >= 0 and np.allclose(sums, 1, atol=0.01)
        return scores if are_probabilities else _softmax(scores)


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
