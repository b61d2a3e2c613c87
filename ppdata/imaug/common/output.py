"""The last steps of a chain."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.pixels.lazy.warped import WarpedImage

_IMAGENET_MEAN, _IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def levels_for(scale: float, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    """The gain and the bias of (value x scale - mean) / std, by channel."""
    return np.array([scale / np.array(std), -np.array(mean) / std], np.float32)


IMAGENET_LEVELS = levels_for(1 / 255, _IMAGENET_MEAN, _IMAGENET_STD)


def _parse_quotient(value: object) -> object:
    if not isinstance(value, str):
        return value
    numerator, slash, denominator = value.partition("/")
    try:
        return float(Fraction(numerator) / Fraction(denominator if slash else 1))
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"expected a number or a quotient such as 1./255., but found {value!r}.") from None


@register_operator.add_built_in
@options
class NormalizeImage(Operator):
    """(image x scale - mean) / std, as float32. `order` says where the image has its channels."""

    needs = (DECODED,)

    scale: Annotated[float | None, BeforeValidator(_parse_quotient)] = None
    mean: OneOrMore[float] | None = None
    std: OneOrMore[PositiveFloat] | None = None
    order: Literal["chw", "hwc", ""] = "chw"

    def __post_init__(self) -> None:
        mean, std = self.mean or _IMAGENET_MEAN, self.std or _IMAGENET_STD
        if len(mean) != len(std):
            raise ValueError(f"mean has {len(mean)} values, but std has {len(std)}.")
        scale = 1 / 255 if self.scale is None else self.scale
        self._levels = levels_for(scale, mean, std)

    def apply(self, data: Sample, context: Context) -> Sample:
        image, channels_first = data["image"], self.order == "chw"
        if (
            isinstance(image, NormalizedImage)
            and image.is_plain_hwc
            and image.levels.shape == self._levels.shape
            and not channels_first
        ):
            levels = image.levels * self._levels[0]
            levels[1] += self._levels[1]
            data["image"] = NormalizedImage(image.image, levels, channels_first=False)
            return data
        source = image.source_if_only_resized() if isinstance(image, WarpedImage) and not channels_first else None
        image, extent = (image_of(data), None) if source is None else (source, image.shape[:2])
        if image.ndim == 2:
            image = image[None] if channels_first else image[..., None]
        if image.ndim != 3 or image.shape[0 if channels_first else 2] != self._levels.shape[1]:
            raise ConfigError(
                f"NormalizeImage has order: {self.order} and {self._levels.shape[1]} means, but the image has shape "
                f"{image.shape}. Before ToCHWImage, set order: hwc."
            )
        if channels_first:
            image = image.transpose(1, 2, 0)
        data["image"] = NormalizedImage(image, self._levels, channels_first=channels_first, extent=extent)
        return data


@register_operator.add_built_in
@options
class ToCHWImage(Operator):
    """Move the channels from the last axis to the first."""

    needs = (DECODED,)

    def apply(self, data: Sample, context: Context) -> Sample:
        image = data["image"]
        is_pending = isinstance(image, NormalizedImage) and not image.channels_first
        data["image"] = image.transposed() if is_pending else image_of(data).transpose(2, 0, 1)
        return data


@register_operator.add_built_in
@options
class KeepKeys(Operator):
    """Turn the sample into the list of the batch's fields."""

    keep_keys: OneOrMore[str]

    def needed_keys(self) -> Sequence[str]:
        return self.keep_keys

    def apply(self, data: Sample, context: Context) -> list[Any]:
        try:
            return [data[key] for key in self.keep_keys]
        except KeyError as error:
            raise ConfigError(f"KeepKeys: no operator made {error}. The sample has {', '.join(data)}.") from None
