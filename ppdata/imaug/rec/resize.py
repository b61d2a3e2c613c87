"""Fitting a text line to a model's input: the code that all such operators share, and the most common operators.

Models differ only in padding, channels, interpolation and normalization, so `fit_line` does the work for all of them.
"""

from collections.abc import Sequence
from math import ceil
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.common.output import IMAGENET_LEVELS, levels_for
from ppdata.pixels.kernels.resize import resize_into
from ppdata.pixels.lazy.arrays import NormalizedImage

LineShape = tuple[Literal[1, 3], PositiveInt, PositiveInt]  # channels, height, width
# A way to normalize an image. For each number of channels, it has the result of `levels_for`.
Normalization = dict[int, np.ndarray]


def make_normalization(scale: float, mean: float = 0, std: float = 1) -> Normalization:
    """Describe `(value * scale - mean) / std`, with the same numbers for every channel."""
    return {channels: levels_for(scale, [mean] * channels, [std] * channels) for channels in (1, 3)}


MINUS_ONE_TO_ONE = make_normalization(1 / 255, mean=0.5, std=0.5)
ZERO_TO_ONE = make_normalization(1 / 255)
_AS_FOR_IMAGENET = {3: IMAGENET_LEVELS}


def fit_line(
    image: np.ndarray,
    shape: Sequence[int],
    used_width: int,
    normalization: Normalization = MINUS_ONE_TO_ONE,
    interpolation: int = cv2.INTER_LINEAR,
    fill: float = 0,
) -> NormalizedImage:
    """Make a lazy float32 image whose shape is (channels, height, width).

    The line is resized to that height and to `used_width`, and is normalized. The columns to its right get `fill`.
    """
    channels, height, width = shape
    source_channels = image.shape[2] if image.ndim == 3 else 1
    if source_channels not in (1, 3):
        raise ConfigError(
            f"A text line must be HxWx3 or HxW to be resized, but has shape {image.shape}. "
            "Resize it once, before ToCHWImage, and leave DecodeImage's channel_first off."
        )
    # NormalizedImage can do a linear resize later, while it writes into the batch. Other resizes must happen now.
    # So must one before a change of channels, since PaddleOCR resizes first, and the order affects the rounding.
    changes_channels = source_channels != channels
    if changes_channels or interpolation != cv2.INTER_LINEAR:
        image = cv2.resize(image, (used_width, height), interpolation=interpolation)
    if changes_channels:
        conversion = cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR
        image = cv2.cvtColor(image, conversion)
    if image.ndim == 2:
        image = image[..., np.newaxis]
    padded_size = (height, width)
    used_size = (height, used_width)
    return NormalizedImage(image, normalization[channels], padded_size, fill, True, used_size)


def natural_width(image: np.ndarray, height: int) -> int:
    """The width that keeps the image's aspect ratio at this height, rounded up."""
    aspect_ratio = image.shape[1] / len(image)
    return ceil(height * aspect_ratio)


class LineResizer(Operator):
    """The base class of the operators that both resize and normalize a text line."""

    needs = (DECODED,)
    makes: ClassVar[Sequence[str]] = ("valid_ratio",)
    kernels = (resize_into,)

    def _write_line(
        self,
        sample: Sample,
        image: np.ndarray,
        shape: Sequence[int],
        padding: bool,
        normalization: Normalization = MINUS_ONE_TO_ONE,
        interpolation: int = cv2.INTER_LINEAR,
    ) -> Sample:
        """Fit `image` to `shape`, which is (channels, height, width), and write `image` and `valid_ratio`.

        With `padding`, the line keeps its aspect ratio unless it is too wide. Without it, the line fills the width.
        """
        _, height, width = shape
        used_width = min(width, natural_width(image, height)) if padding else width
        sample["image"] = fit_line(image, shape, used_width, normalization, interpolation)
        sample["valid_ratio"] = used_width / width
        return sample


class FitBatchShape(LineResizer):
    """Resizes a line to the shape that the plan chose for its multi-scale batch. The chain adds this by itself."""

    def apply(self, sample: Sample, context: Context) -> Sample:
        assert context.shape is not None
        height, width = context.shape
        return self._write_line(sample, image_of(sample), (3, height, width), padding=True)


@register_operator.add_built_in
@options
class SVTRRecResizeImg(LineResizer):
    """Resize a text line to a fixed shape, and scale its values to the range -1 to 1.

    With padding and image_shape [3, 32, 100], a line that is 16 high and 40 wide becomes 32 high and 80 wide.
    The other 20 columns are 0, and valid_ratio is 0.8.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, image_shape), valid_ratio (float, the share of the width that is not padding).

    Settings:
        image_shape: [channels, height, width] of the result. It has 1 or 3 channels.
        padding: whether a line keeps its aspect ratio, and is padded on the right. A line that is too wide is
            squeezed. Without padding, every line is stretched to the full width.
    """

    image_shape: LineShape
    padding: bool = True

    def apply(self, sample: Sample, context: Context) -> Sample:
        return self._write_line(sample, image_of(sample), self.image_shape, self.padding)


@register_operator.add_built_in
class ClsResizeImg(SVTRRecResizeImg):
    """Resize a text line for the direction classifier, and scale its values to the range -1 to 1.

    With padding and image_shape [3, 48, 192], a line that is 24 high and 48 wide becomes 48 high and 96 wide.
    The other 96 columns are 0, and valid_ratio is 0.5.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, image_shape), valid_ratio (float, the share of the width that is not padding).
    """


@register_operator.add_built_in
@options
class RecResizeImg(SVTRRecResizeImg):
    """Resize a text line for a recognizer, and scale its values to the range -1 to 1.

    With padding and image_shape [3, 48, 320], a line that is 24 high and 80 wide becomes 48 high and 160 wide.
    The other 160 columns are 0, and valid_ratio is 0.5.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, image_shape or wider), valid_ratio (float, the share of the width that is not padding).

    Settings:
        eval_mode: whether a line that is too wide makes the result wider, instead of being squeezed.
            Shorter lines are then always padded.
        infer_mode: has the effect of eval_mode, unless character_dict_path is null.
        character_dict_path: matters only to infer_mode, which asks whether it is null. The file is never read.
            If the key is missing, that counts as having a dictionary.
    """

    eval_mode: bool = False
    infer_mode: bool = False
    character_dict_path: Any = True  # As in PaddleOCR, a config without this key counts as having a dictionary.

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        may_widen = self.eval_mode or (self.infer_mode and self.character_dict_path is not None)
        if not may_widen:
            return self._write_line(sample, image, self.image_shape, self.padding)
        channels, height, min_width = self.image_shape
        aspect_ratio = max(min_width / height, image.shape[1] / image.shape[0])
        width = int(height * aspect_ratio)
        return self._write_line(sample, image, (channels, height, width), padding=True)


@register_operator.add_built_in
class VLRecResizeImg(RecResizeImg):
    """Stretch a text line to a fixed shape for VisionLAN, and scale its values to the range 0 to 1.

    Only image_shape has an effect. The other settings are accepted because PaddleOCR accepts them.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, image_shape), valid_ratio (always 1.0).
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        return self._write_line(sample, image_of(sample), self.image_shape, padding=False, normalization=ZERO_TO_ONE)


@register_operator.add_built_in
@options
class ABINetRecResizeImg(LineResizer):
    """Stretch a text line to a fixed shape for ABINet, and normalize it with ImageNet's mean and standard deviation.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, image_shape), valid_ratio (always 1.0).

    Settings:
        image_shape: [3, height, width] of the result.
    """

    image_shape: tuple[Literal[3], PositiveInt, PositiveInt]

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        return self._write_line(sample, image, self.image_shape, padding=False, normalization=_AS_FOR_IMAGENET)


@register_operator.add_built_in
@options
class PRENResizeImg(LineResizer):
    """Stretch a text line to a fixed size for PREN, and scale its values to the range -1 to 1.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, 3 x height x width), valid_ratio (always 1.0).

    Settings:
        image_shape: [height, width] of the result.
    """

    image_shape: tuple[PositiveInt, PositiveInt]

    def apply(self, sample: Sample, context: Context) -> Sample:
        height, width = self.image_shape
        return self._write_line(sample, image_of(sample), (3, height, width), padding=False)
