"""Random changes of color."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Annotated

import cv2
import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeFloat

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of, warped_of

ColorChange = Callable[[np.ndarray], np.ndarray]

# Paddle rounds each result down, but OpenCV rounds to the nearest. Adding this number makes OpenCV round down too.
ROUND_DOWN = -0.499
# Paddle's contrast moves each value toward this gray level, or away from it.
_CONTRAST_CENTER = 74
# Detectors learn from squares of at least this size. A page that is smaller is quicker to change before its warps.
_MAX_VALUES_TO_CHANGE_AT_ONCE = 640 * 640 * 3

# Matrices for `cv2.transform`. A row has the weights of blue, green and red, and then a number to add.
_KEEP_COLORS = np.column_stack([np.eye(3), [ROUND_DOWN] * 3])
_MAKE_GRAY = np.array([[0.114, 0.587, 0.299, ROUND_DOWN]] * 3)
_MAKE_GRAY_FROM_RGB = _MAKE_GRAY[:, [2, 1, 0, 3]]


def scale_and_add(image: np.ndarray, gain: float, offset: float) -> np.ndarray:
    """Compute `image * gain + offset`, rounded down and kept between 0 and 255."""
    if gain >= 0 and offset >= 0:  # This call is quicker, but it would turn a negative result into a positive one.
        return cv2.convertScaleAbs(image, alpha=gain, beta=offset + ROUND_DOWN)
    return cv2.addWeighted(image, gain, image, 0, offset + ROUND_DOWN)


def _scale_values(image: np.ndarray, gain: float, center: float = 0) -> np.ndarray:
    """Multiply each value's distance from `center` by `gain`."""
    return scale_and_add(image, gain, center * (1 - gain))


def _scale_around_mean(image: np.ndarray, gain: float) -> np.ndarray:
    """Pillow's contrast, for an RGB image."""
    mean_gray = _MAKE_GRAY_FROM_RGB[0, :3] @ cv2.mean(image)[:3]
    return _scale_values(image, gain, center=round(mean_gray))


def _scale_saturation(image: np.ndarray, gain: float, make_gray: np.ndarray = _MAKE_GRAY) -> np.ndarray:
    return cv2.transform(image, gain * _KEEP_COLORS + (1 - gain) * make_gray)


def _rotate_hue(image: np.ndarray, steps: int) -> np.ndarray:
    """A full circle of hues has 256 steps."""
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
    hsv[..., 0] += np.uint8(steps % 256)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL, hsv)


def _apply_all(changes: list[ColorChange], image: np.ndarray) -> np.ndarray:
    for change in changes:
        image = change(image)
    return image


def _pick_gain(limit: float, rng: Random) -> float:
    return rng.uniform(max(0, 1 - limit), 1 + limit)


@register_operator.add_built_in
@options
class ColorJitter(Operator):
    """Change the brightness, contrast, saturation and hue by random amounts, in a random order.

    It works like Paddle's ColorJitter, and takes the channels as BGR. A setting of 0 turns that change off.

    Directly after `MakeCentripetalShift`, it works as Paddle's does on a Pillow image. It then takes the channels as
    RGB, draws the saturation's factor only once, and changes the contrast around the image's mean.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        brightness: how far the factor for brightness may be from 1. With 0.3, it is between 0.7 and 1.3.
        contrast: how far the factor for contrast may be from 1.
        saturation: how much the saturation may change. As in Paddle, the factor is drawn twice: the first draw sets
            the range of the second. So even a small setting changes the saturation a lot.
        hue: how far the hue may turn in either direction, as a share of the full circle, from 0 to 0.5.
    """

    needs = (DECODED,)
    only_augments = True

    brightness: NonNegativeFloat = 0
    contrast: NonNegativeFloat = 0
    saturation: NonNegativeFloat = 0
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0

    def __post_init__(self) -> None:
        self.works_like_pillow = False

    def apply(self, sample: Sample, context: Context) -> Sample:
        like_pillow = self.works_like_pillow or isinstance(sample["image"], Image.Image)
        changes = self.pick_changes(context.rng, like_pillow)
        image = sample["image"]
        is_small = isinstance(image, np.ndarray) and image.size <= _MAX_VALUES_TO_CHANGE_AT_ONCE
        if is_small or like_pillow:  # Pillow's contrast needs the mean of the whole image, so it cannot wait.
            sample["image"] = _apply_all(changes, image_of(sample))
        elif changes:
            sample["image"] = warped_of(sample).tinted(partial(_apply_all, changes))
        return sample

    def pick_changes(self, rng: Random, like_pillow: bool = False) -> list[ColorChange]:
        """Choose the changes for one image, in the order in which they are applied."""
        brightness_gain = _pick_gain(self.brightness, rng)
        contrast_gain = _pick_gain(self.contrast, rng)
        saturation_limit = _pick_gain(self.saturation, rng)  # Paddle draws twice for the saturation.
        saturation_gain = _pick_gain(saturation_limit, rng)
        hue_steps = int(rng.uniform(-self.hue, self.hue) * 255)
        change_contrast = partial(_scale_values, gain=contrast_gain, center=_CONTRAST_CENTER)
        change_saturation = partial(_scale_saturation, gain=saturation_gain)
        if like_pillow:
            change_contrast = partial(_scale_around_mean, gain=contrast_gain)
            change_saturation = partial(_scale_saturation, gain=saturation_limit, make_gray=_MAKE_GRAY_FROM_RGB)
        settings_and_changes = [
            (self.brightness, partial(_scale_values, gain=brightness_gain)),
            (self.contrast, change_contrast),
            (self.saturation, change_saturation),
            (self.hue, partial(_rotate_hue, steps=hue_steps)),
        ]
        rng.shuffle(settings_and_changes)
        return [change for setting, change in settings_and_changes if setting > 0]
