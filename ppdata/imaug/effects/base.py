"""What all effects share."""

from collections.abc import Sequence
from random import Random
from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import Proportion, options
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of

_LINES_ON_A_PAGE = 40


def _smaller_first(ends: tuple[float, float]) -> tuple[float, float]:
    return min(ends), max(ends)


_Level = Annotated[float, Field(ge=0, le=255)]
_Count = Annotated[float, Field(ge=1, le=1000)]

# Each of these is a range, from which every image gets a random value.
Shares = Annotated[tuple[Proportion, Proportion], AfterValidator(_smaller_first)]
Levels = Annotated[tuple[_Level, _Level], AfterValidator(_smaller_first)]
Counts = Annotated[tuple[_Count, _Count], AfterValidator(_smaller_first)]


@options
class Effect(Operator):
    """A random change to how text looks. A subclass writes `change`.

    Settings:
        prob: the probability of the effect.
        text_height: the height of the text, in pixels. The effect's sizes are shares of it. By default it is the
            image's shorter side, which suits a line. After DetLabelEncode, it is a fortieth of that side.
    """

    needs: ClassVar[Sequence[str]] = (DECODED,)
    only_augments = True
    moves_text: ClassVar[bool] = False  # then a page's polygons would not fit afterwards

    prob: Proportion = 0.5
    text_height: PositiveFloat | None = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        is_page = "polys" in sample
        if is_page and self.moves_text:
            raise ConfigError(
                f"{self.step_name} is for single lines. It moves the text, so a page's polygons would not fit. "
                "Remove it. To turn or stretch a page, use IaaAugment."
            )
        if context.rng.random() >= self.prob:
            return sample
        image = np.ascontiguousarray(color_image_of(sample, self))
        if self.applies_to(sample, image):
            short_side = min(image.shape[:2])
            usual_height = short_side / _LINES_ON_A_PAGE if is_page else short_side
            sample["image"] = self.change(image, self.text_height or usual_height, context.rng)
        return sample

    def applies_to(self, sample: Sample, image: np.ndarray) -> bool:
        return True

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        """Return a new HxWx3 image, or the same one unchanged."""
        raise NotImplementedError


def blurred(image: np.ndarray, deviation: float) -> np.ndarray:
    """A Gaussian blur. `deviation` is in pixels."""
    # For the small image of a line, this is several times faster than `cv2.GaussianBlur`.
    weights = cv2.getGaussianKernel(2 * int(2 * deviation) + 3, max(deviation, 0.01), cv2.CV_32F)
    return cv2.sepFilter2D(image, -1, weights, weights)


def blotches(shape: tuple[int, ...], spacing: float, rng: Random) -> np.ndarray:
    """An HxW image of random levels from 0 to 255, which change smoothly over about `spacing` pixels."""
    height, width = shape[:2]
    spacing = max(1, spacing)
    rows = 2 + int(height / spacing)
    columns = 2 + int(width / spacing)
    levels = np.frombuffer(rng.randbytes(rows * columns), np.uint8).reshape(rows, columns)
    return cv2.resize(levels, (width, height))


def darkened(image: np.ndarray, shade: np.ndarray, strength: float) -> np.ndarray:
    """Where the HxW `shade` is 255, the image loses the share `strength` of its brightness."""
    light = cv2.convertScaleAbs(shade, alpha=-strength, beta=255)
    return cv2.multiply(image, cv2.cvtColor(light, cv2.COLOR_GRAY2BGR), scale=1 / 255)
