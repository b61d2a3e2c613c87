"""What the steps of `IaaAugment` share. They are called augmenters, as in the imgaug library."""

from random import Random
from typing import Annotated, TypeVar

import numpy as np
from pydantic import BeforeValidator

from ppdata.base.errors import ConfigError
from ppdata.base.options import Proportion, options
from ppdata.base.samples import Sample
from ppdata.imaug.base import warped_of
from ppdata.pixels.lazy.warped import WarpedImage

CHANNELS = 3

_Number = TypeVar("_Number")


def _as_pair(value: object) -> object:
    if isinstance(value, int | float):
        return value, value
    if isinstance(value, list | tuple) and len(value) != 2:
        raise ValueError(f"expected one number, or the two ends of a range, but found {value!r}.")
    return value


# A setting that is one number, or a list of two numbers between which each sample draws its own value.
Range = Annotated[tuple[_Number, _Number], BeforeValidator(_as_pair)]


def pick_integer(ends: tuple[int, int], rng: Random) -> int:
    """Draw a whole number from a range, including both of its ends."""
    return rng.randint(min(ends), max(ends))


@options
class Augmenter:
    """One step of `IaaAugment`. A subclass writes `apply`, which changes the sample.

    Settings:
        p: the probability that this step is applied to a sample.
    """

    p: Proportion = 1

    def apply_by_chance(self, sample: Sample, rng: Random) -> None:
        if rng.random() < self.p:
            self.apply(sample, rng)

    def apply(self, sample: Sample, rng: Random) -> None:
        raise NotImplementedError


@options
class PixelAugmenter(Augmenter):
    """An augmenter that changes colors or blurs. It needs a color image, and leaves the polygons where they are."""

    def _color_image_of(self, sample: Sample) -> WarpedImage:
        image = warped_of(sample)
        if image.shape[2:] != (CHANNELS,) or image.dtype != np.uint8:
            raise ConfigError(
                f"IaaAugment's {type(self).__name__} needs an HxWx3 uint8 image, but got {image.dtype} of shape "
                f"{image.shape}. Put it before any operator that normalizes, and leave DecodeImage's channel_first off."
            )
        return image
