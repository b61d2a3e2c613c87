"""Joining words into longer lines."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.rec.labels import LabelEncoder

_MAX_CHANNELS = 4


@register_operator.add_built_in
@options
class RecConAug(Operator):
    """Append up to `ext_data_num` extra samples, while the line stays within the shape's ratio and the label's length.

    `image_shape` is [height, width, channels], which is not the order that `RecResizeImg` uses.
    """

    needs = (DECODED, "label")
    only_augments = True

    prob: Proportion = 0.5
    image_shape: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 320, 3)
    max_text_length: PositiveInt = 25
    ext_data_num: NonNegativeInt = 1

    def __post_init__(self) -> None:
        self._is_encodable: Callable[[str], bool] = bool
        self._given_shape = self.image_shape
        first, second, third = self.image_shape
        has_channels_first = first <= _MAX_CHANNELS and third > _MAX_CHANNELS
        if has_channels_first:
            self.image_shape = second, third, first

    def prepare(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        # An error from the constructor would hand these settings to a checkout's operator, which has the same fault.
        if self.image_shape != self._given_shape:
            error = ConfigError(
                f"RecConAug.image_shape is [height, width, channels], so {list(self._given_shape)} would make lines "
                f"with a height of {self._given_shape[0]}. Write {list(self.image_shape)} under RecConAug, "
                "and do not set image_shape in Global."
            )
            surroundings.refuse_or_warn(error, f"It is read as {list(self.image_shape)}.")
        self._is_encodable = next((op.accepts for op in later_operators if isinstance(op, LabelEncoder)), bool)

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
            partner = context.draw_extra_sample(context.rng)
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
