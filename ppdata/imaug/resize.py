"""Fitting a text line to the model's input."""

from math import ceil
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.context import Context, Sample
from ppdata.errors import ConfigError
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.deferred import Normalized
from ppdata.options import options
from ppdata.registry import register_operator

# From [0, 255] to [-1, 1], by channel count.
_LEVELS = {channels: np.array([[2 / 255] * channels, [-1] * channels], np.float32) for channels in (1, 3)}


def fit_line(data: Sample, image: np.ndarray, channels: int, height: int, width: int, padding: bool) -> Sample:
    """Resize to `height`, keeping the ratio if `padding` and it fits, then normalise and pad to `width`."""
    shape = image.shape
    found_channels = shape[2] if len(shape) == 3 else 1
    if found_channels not in _LEVELS:
        raise ConfigError(
            f"A text line must be HxWx3 or HxW to be resized, but has shape {shape}. "
            "Resize it once, before ToCHWImage, and leave DecodeImage's channel_first off."
        )
    used_width = min(width, ceil(height * (shape[1] / shape[0]))) if padding else width
    image = cv2.resize(image, (used_width, height))
    if found_channels != channels:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR)
    data["image"] = Normalized(image[..., None] if channels == 1 else image, _LEVELS[channels], (height, width))
    data["valid_ratio"] = used_width / width
    return data


class LineResizer(Operator):
    needs = (DECODED,)
    makes = ("valid_ratio",)


@register_operator.add_builtin
@options
class SVTRRecResizeImg(LineResizer):
    """Resize to `image_shape` (C, H, W) and scale to [-1, 1]."""

    image_shape: tuple[Literal[1, 3], PositiveInt, PositiveInt]
    padding: bool = True

    def apply(self, data: Sample, context: Context) -> Sample:
        channels, height, width = self.image_shape
        return fit_line(data, image_of(data), channels, height, width, self.padding)


@register_operator.add_builtin
@options
class RecResizeImg(SVTRRecResizeImg):
    """As `SVTRRecResizeImg`, but in `eval_mode`, or `infer_mode` with a dictionary, a long line widens the output."""

    eval_mode: bool = False
    infer_mode: bool = False
    character_dict_path: Any = True  # never read: only whether it is None matters

    def apply(self, data: Sample, context: Context) -> Sample:
        image = image_of(data)
        channels, height, width = self.image_shape
        widens = self.eval_mode or (self.infer_mode and self.character_dict_path is not None)
        if widens:
            width = int(height * max(width / height, image.shape[1] / image.shape[0]))
        return fit_line(data, image, channels, height, width, self.padding or widens)


@register_operator.add_builtin
@options
class ClsResizeImg(LineResizer):
    """Resize to `image_shape` (C, H, W), keeping the ratio and padding, and scale to [-1, 1]."""

    image_shape: tuple[Literal[1, 3], PositiveInt, PositiveInt]

    def apply(self, data: Sample, context: Context) -> Sample:
        return fit_line(data, image_of(data), *self.image_shape, padding=True)


class FitBatchShape(LineResizer):
    """The resize of a multi-scale batch, whose shape the plan chooses."""

    def apply(self, data: Sample, context: Context) -> Sample:
        assert context.shape is not None
        height, width = context.shape
        return fit_line(data, image_of(data), 3, height, width, padding=True)
