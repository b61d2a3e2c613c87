"""Random changes of colour."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat

from ppdata.context import Context, Sample
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.warped import warped_of
from ppdata.options import options
from ppdata.registry import register_operator

_LEVELS = np.arange(256)
_GREY = np.array([0.114, 0.587, 0.299])  # from BGR


def relevel(image: np.ndarray, gain: float, pivot: float = 0) -> np.ndarray:
    return cv2.LUT(image, ((_LEVELS - pivot) * gain + pivot).clip(0, 255).astype(np.uint8))


def saturate(image: np.ndarray, gain: float, grey: np.ndarray = _GREY) -> np.ndarray:
    truncation = np.full((3, 1), -0.499)
    return cv2.transform(image, np.hstack([gain * np.eye(3) + (1 - gain) * grey, truncation]))


def turn_hue(image: np.ndarray, steps: int) -> np.ndarray:
    """By `steps` of 256 to the circle."""
    table = np.stack([(_LEVELS + steps) % 256, _LEVELS, _LEVELS], axis=1).astype(np.uint8)[None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL), table), cv2.COLOR_HSV2BGR_FULL)


@register_operator.add_builtin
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
