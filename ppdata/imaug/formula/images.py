"""The channels, levels and padding of a formula's image, for CAN, LaTeX-OCR, UniMERNet and PP-FormulaNet."""

from typing import ClassVar

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of, image_of
from ppdata.imaug.rec.resize import make_normalization
from ppdata.pixels.lazy.arrays import EqualChannels, LazyArray, NormalizedImage

_UNIMERNET_LEVELS = make_normalization(1 / 255, mean=0.7931, std=0.1738)
_BGR_WEIGHTS = np.array([0.114, 0.587, 0.299], np.float32)  # how much blue, green and red add to gray


def gray_or_color_of(sample: Sample, operator: Operator) -> np.ndarray:
    """The sample's uint8 pixels. They are HxW if the image is known to be gray, which is a third of the work."""
    image = sample["image"]
    if isinstance(image, EqualChannels) and isinstance(image.channel, np.ndarray):
        return image.channel
    return color_image_of(sample, operator)


def as_gray(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def normalized_for_unimernet(image: np.ndarray) -> LazyArray:
    """The image is HxW or HxWx3. The result always has three channels."""
    if image.ndim == 3:
        return NormalizedImage(image, _UNIMERNET_LEVELS[3], channels_first=False)
    return EqualChannels(NormalizedImage(image[..., np.newaxis], _UNIMERNET_LEVELS[1], channels_first=False))


@register_operator.add_built_in
@options
class GrayImageChannelFormat(Operator):
    """Turn a BGR image into one gray channel, with the channel first, as CAN takes it.

    Reads: image (HxWx3, usually normalized to the range from 0 to 1).
    Writes: image (1xHxW), src_image (the image as it was before).

    Settings:
        inverse: whether each value is replaced by its distance from 1. Then black ink on white becomes white on black.
    """

    needs = (DECODED,)
    makes = ("src_image",)

    inverse: bool = False

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample["image"]
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            # One pass over the pixels both normalizes them and mixes their channels.
            gains, biases = image.levels * _BGR_WEIGHTS
            weights_and_bias = np.append(gains, biases.sum())
            gray = cv2.transform(image.image.astype(np.float32), weights_and_bias[None])
        else:
            gray = cv2.cvtColor(image_of(sample), cv2.COLOR_BGR2GRAY)
        if self.inverse:
            np.subtract(gray, 1, out=gray)
            np.abs(gray, out=gray)
        sample["src_image"] = image
        sample["image"] = gray[None]
        return sample


@register_operator.add_built_in
@options
class LatexTestTransform(Operator):
    """Make an image gray for the evaluation of LaTeX-OCR. It keeps three channels, which become equal.

    Reads: image (uint8, HxWx3, RGB).
    Writes: image (uint8, HxWx3).
    """

    needs = (DECODED,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample["image"] = EqualChannels(as_gray(gray_or_color_of(sample, self)))
        return sample


@register_operator.add_built_in
class UniMERNetTestTransform(LatexTestTransform):
    """Make an image gray and normalize it, for the evaluation of UniMERNet and PP-FormulaNet.

    Each of the three equal channels becomes (level / 255 - 0.7931) / 0.1738.

    Reads: image (uint8, HxWx3, RGB).
    Writes: image (float32, HxWx3).
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample["image"] = normalized_for_unimernet(as_gray(gray_or_color_of(sample, self)))
        return sample


@register_operator.add_built_in
@options
class LatexImageFormat(Operator):
    """Keep only the first channel, and pad the height and the width to multiples of 16.

    The padding has the value 1, and lies below and on the right. An image of 40x100x3 becomes 1x48x112.

    Reads: image (HxWxC, normalized).
    Writes: image (1xHxW).
    """

    needs = (DECODED,)
    _side_multiple: ClassVar[int] = 16

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample["image"]
        height, width = image.shape[:2]
        rows_to_add = -height % self._side_multiple
        columns_to_add = -width % self._side_multiple
        if isinstance(image, EqualChannels):
            image = image.channel
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            first_channel = image.image
            if first_channel.shape[2] > 1:
                first_channel = cv2.extractChannel(first_channel, 0)[..., None]
            first_levels = image.levels[:, :1].copy()
            padded_size = height + rows_to_add, width + columns_to_add
            sample["image"] = NormalizedImage(first_channel, first_levels, padded_size, fill=1)
        else:
            first_channel = image_of(sample)[..., 0]
            padded = np.pad(first_channel, [(0, rows_to_add), (0, columns_to_add)], constant_values=1)
            sample["image"] = padded[None]
        return sample


@register_operator.add_built_in
class UniMERNetImageFormat(LatexImageFormat):
    """Keep only the first channel, and pad the height and the width to multiples of 32.

    The padding has the value 1, and lies below and on the right. An image of 40x100x3 becomes 1x64x128.

    Reads: image (HxWxC, normalized).
    Writes: image (1xHxW).
    """

    _side_multiple = 32
