"""Joining words into longer lines."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ppdata.context import Context, Sample
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.labels import LabelEncoder
from ppdata.options import Proportion, options
from ppdata.registry import register_operator


@register_operator.add_builtin
@options
class RecConAug(Operator):
    """Append up to `ext_data_num` partners, while the line stays within the shape's ratio and the label's length."""

    needs = (DECODED, "label")
    only_augments = True

    prob: Proportion = 0.5
    image_shape: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 320, 3)
    max_text_length: PositiveInt = 25
    ext_data_num: NonNegativeInt = 1

    def __post_init__(self) -> None:
        self._is_encodable: Callable[[str], bool] = bool

    def link(self, later: Sequence[object]) -> None:
        self._is_encodable = next((op.accepts for op in later if isinstance(op, LabelEncoder)), bool)

    def apply(self, data: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob:
            return data
        label = data["label"]
        # Joining must neither spoil a good sample nor hide a bad one.
        if not self._is_encodable(label):
            return data
        height, max_width, _ = self.image_shape
        pieces = [image_of(data)]
        width = _width_at(pieces[0], height)
        for _ in range(self.ext_data_num):
            partner = context.draw_partner(context.rng)
            if partner is None:
                break
            piece, joined = image_of(partner), label + partner["label"]
            width += _width_at(piece, height)
            if width > max_width or len(joined) > self.max_text_length:
                break
            if not (self._is_encodable(partner["label"]) and self._is_encodable(joined)):
                break
            pieces.append(piece)
            label = joined
        if len(pieces) > 1:
            resized = [cv2.resize(piece, (max(1, round(_width_at(piece, height))), height)) for piece in pieces]
            data["image"], data["label"] = np.concatenate(resized, axis=1), label
        return data


def _width_at(image: np.ndarray, height: int) -> float:
    return float(image.shape[1] / image.shape[0] * height)
