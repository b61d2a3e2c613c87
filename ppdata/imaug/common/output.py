"""The operators that usually end a chain: NormalizeImage, ToCHWImage and KeepKeys."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Fields, Sample
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.pixels.kernels.resize import resize_into
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.pixels.lazy.warped import WarpedImage

_IMAGENET_MEAN = [0.485, 0.456, 0.406]
_IMAGENET_STD = [0.229, 0.224, 0.225]


def levels_for(scale: float, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    """Rewrite `(value * scale - mean) / std` as `value * gain + bias`, which is faster to compute.

    The result is called "levels". Its first row has each channel's gain, and its second row has each channel's bias.
    """
    gains = scale / np.array(std)
    biases = -np.array(mean) / std
    return np.array([gains, biases], np.float32)


IMAGENET_LEVELS = levels_for(1 / 255, _IMAGENET_MEAN, _IMAGENET_STD)


def _parse_quotient(value: object) -> object:
    """Turn a text such as "1./255." into a number. PaddleOCR's configs write `scale` in that way."""
    if not isinstance(value, str):
        return value
    numerator, slash, denominator = value.partition("/")
    if not slash:
        denominator = "1"
    try:
        return float(Fraction(numerator) / Fraction(denominator))
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"expected a number or a quotient such as 1./255., but found {value!r}.") from None


@register_operator.add_built_in
@options
class NormalizeImage(Operator):
    """Turn each value of the image into (value * scale - mean) / std.

    With scale 1./255., mean 0.5 and std 0.5, the values 0 to 255 become -1 to 1.
    The axes keep their order. An HxW image gets an axis for its one channel.

    Reads: image.
    Writes: image (float32).

    Settings:
        scale: a number, or a quotient such as `1./255.`. Without it, the scale is 1/255.
        mean: one value for each channel. Without it, ImageNet's means are used: 0.485, 0.456 and 0.406.
        std: one standard deviation for each channel. Without it, ImageNet's are used: 0.229, 0.224 and 0.225.
        order: where the image has its channels now. Use `hwc` before ToCHWImage, and `chw` after it.
            An empty text means `hwc`.
    """

    needs = (DECODED,)
    kernels = (resize_into,)

    scale: Annotated[float | None, BeforeValidator(_parse_quotient)] = None
    mean: OneOrMore[float] | None = None
    std: OneOrMore[PositiveFloat] | None = None
    order: Literal["chw", "hwc", ""] = "chw"

    def __post_init__(self) -> None:
        mean = self.mean or _IMAGENET_MEAN
        std = self.std or _IMAGENET_STD
        if len(mean) != len(std):
            raise ValueError(f"mean has {len(mean)} values, but std has {len(std)}. Give both one for each channel.")
        scale = 1 / 255 if self.scale is None else self.scale
        self._levels = levels_for(scale, mean, std)
        self._channel_count = len(mean)

    def apply(self, sample: Sample, context: Context) -> Sample:
        if self.order == "chw":
            sample["image"] = self._normalize_chw(sample)
        else:
            sample["image"] = self._normalize_hwc(sample)
        return sample

    def _normalize_chw(self, sample: Sample) -> NormalizedImage:
        pixels = image_of(sample)
        if pixels.ndim == 2:
            pixels = pixels[np.newaxis]
        if pixels.ndim != 3 or pixels.shape[0] != self._channel_count:
            raise self._wrong_shape(pixels)
        # NormalizedImage always takes HxWxC pixels. `channels_first` describes what it gives.
        return NormalizedImage(pixels.transpose(1, 2, 0), self._levels, channels_first=True)

    def _normalize_hwc(self, sample: Sample) -> NormalizedImage:
        image = sample["image"]
        if isinstance(image, NormalizedImage) and image.is_plain_hwc and image.levels.shape == self._levels.shape:
            # An earlier normalization is still pending. Both can be done with one gain and one bias.
            gains, biases = self._levels
            combined_levels = image.levels * gains
            combined_levels[1] += biases
            return NormalizedImage(image.image, combined_levels, channels_first=False)

        # If only a resize is pending, it can be done in the same pass as the normalization.
        pixels = image.source_if_only_resized() if isinstance(image, WarpedImage) else None
        if pixels is None:
            pixels = image_of(sample)
            new_size = None
        else:
            new_size = image.shape[:2]
        if pixels.ndim == 2:
            pixels = pixels[..., np.newaxis]
        if pixels.ndim != 3 or pixels.shape[2] != self._channel_count:
            raise self._wrong_shape(pixels)
        return NormalizedImage(pixels, self._levels, channels_first=False, extent=new_size)

    def _wrong_shape(self, pixels: np.ndarray) -> ConfigError:
        return ConfigError(
            f"NormalizeImage has order: {self.order} and {self._channel_count} means, but the image has shape "
            f"{pixels.shape}. Give one mean for each channel. Before ToCHWImage, set order: hwc."
        )


@register_operator.add_built_in
@options
class ToCHWImage(Operator):
    """Move the image's channels from the last axis to the first, where models expect them.

    Reads: image (HxWxC).
    Writes: image (CxHxW).
    """

    needs = (DECODED,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample["image"]
        if isinstance(image, NormalizedImage) and not image.channels_first:
            sample["image"] = image.transposed()  # This keeps the image lazy.
        else:
            sample["image"] = image_of(sample).transpose(2, 0, 1)
        return sample


@register_operator.add_built_in
@options
class KeepKeys(Operator):
    """Choose the fields of a batch, and their order.

    With keep_keys [image, label], each batch is the list [images, labels]. No built-in operator may follow this one.

    Reads: the keys in keep_keys.
    Writes: a list of their values, which replaces the sample.

    Settings:
        keep_keys: the keys to keep, in the order that the model and the loss expect.
    """

    keep_keys: OneOrMore[str]

    def needed_keys(self) -> Sequence[str]:
        return self.keep_keys

    def apply(self, sample: Sample, context: Context) -> Fields:
        try:
            # `with_any_key` would satisfy mypy, but it would add a call for every sample.
            return [sample[key] for key in self.keep_keys]  # type: ignore[literal-required]
        except KeyError as error:
            raise ConfigError(f"KeepKeys: no operator made {error}. The sample has {', '.join(sample)}.") from None
