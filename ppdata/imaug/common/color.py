"""Random changes of color."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of

_TRUNCATION = -0.499  # OpenCV rounds, where Paddle truncates
_UNCHANGED = np.column_stack([np.eye(3), [_TRUNCATION] * 3])
_GRAYED = np.array([[0.114, 0.587, 0.299, _TRUNCATION]] * 3)  # from BGR


def relevel(image: np.ndarray, gain: float, pivot: float = 0) -> np.ndarray:
    return cv2.addWeighted(image, gain, image, 0, pivot * (1 - gain) + _TRUNCATION)


def saturate(image: np.ndarray, gain: float) -> np.ndarray:
    return cv2.transform(image, gain * _UNCHANGED + (1 - gain) * _GRAYED)


def turn_hue(image: np.ndarray, steps: int) -> np.ndarray:
    """By `steps` of 256 to the circle."""
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
    hsv[..., 0] += np.uint8(steps % 256)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL, hsv)


@register_operator.add_built_in
@options
class ColorJitter(Operator):
    """Paddle's ColorJitter: each change up to its limit, in a random order."""

    needs = (DECODED,)
    only_augments = True

    brightness: NonNegativeFloat = 0
    contrast: NonNegativeFloat = 0
    saturation: NonNegativeFloat = 0
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0

    def apply(self, data: Sample, context: Context) -> Sample:
        for change in self.draw(context.rng):
            data["image"] = warped_of(data).tinted(change)
        return data

    def draw(self, rng: Random) -> list[Callable[[np.ndarray], np.ndarray]]:
        def gain(limit: float) -> float:
            return rng.uniform(max(0, 1 - limit), 1 + limit)

        changes = [
            (self.brightness, partial(relevel, gain=gain(self.brightness))),
            (self.contrast, partial(relevel, gain=gain(self.contrast), pivot=74)),
            (self.saturation, partial(saturate, gain=gain(gain(self.saturation)))),  # Paddle draws twice
            (self.hue, partial(turn_hue, steps=int(rng.uniform(-self.hue, self.hue) * 255))),
        ]
        rng.shuffle(changes)
        return [change for limit, change in changes if limit]
