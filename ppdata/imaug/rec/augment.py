"""Random changes to a text line.

Each step changes the pixels as PaddleOCR's step of the same name does. Some are much weaker than their names suggest.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import TypeAdapter, model_validator

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.imaug.rec import tia
from ppdata.pixels.kernels.bilinear import remap
from ppdata.pixels.kernels.mls import ControlPoints, places_in_source, warp_by_points
from ppdata.pixels.kernels.noise import darken_half

# RecAug's warps move points up and down by a share of the width. In a wider line, much text leaves the image.
MAX_ASPECT_RATIO_FOR_WARPS = 10
_MIN_SIDE = 20  # An image with a shorter side is neither warped nor cropped.
_MAX_CROPPED_ROWS = 8
_DEFAULT_AUG_PROB = 0.4
_SET_BY_AUG_PROB = ("tia_prob", "crop_prob", "reverse_prob", "noise_prob", "blur_prob", "hsv_aug_prob")

# Gets the image's width and height, and draws the control points of one warp.
_Warp = Callable[[int, int, tia.Uniform], ControlPoints]


@register_operator.add_built_in
@options
class BaseDataAugmentation(Operator):
    """Apply up to six small random changes to a text line.

    The steps are crop, blur, HSV, jitter, noise and reverse, in that order. Each has its own probability.
    As in PaddleOCR, the HSV, jitter and noise steps are very weak.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with fewer rows after a crop).

    Settings:
        crop_prob: the probability of removing 1 to 8 rows from the top or from the bottom.
            An image with a side below 20 pixels is never cropped.
        reverse_prob: the probability of inverting the colors, so that each value becomes 255 - value.
        noise_prob: the probability of noise, which lowers about half of the values by 1.
        jitter_prob: the probability of moving the image down and to the right, by less than 1% of its shorter side.
            It changes only an image whose sides are both above 200 pixels.
        blur_prob: the probability of a 5x5 Gaussian blur with a standard deviation of 1 pixel.
        hsv_aug_prob: the probability of converting to HSV and back, which rounds the colors a little.
            Half of the time, it also lowers the brightness by 1.
    """

    needs = (DECODED,)
    only_augments = True
    kernels: ClassVar[Sequence[Callable[..., Any]]] = (darken_half,)

    crop_prob: Proportion = 0.4
    reverse_prob: Proportion = 0.4
    noise_prob: Proportion = 0.4
    jitter_prob: Proportion = 0.4
    blur_prob: Proportion = 0.4
    hsv_aug_prob: Proportion = 0.4

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample["image"] = self._apply_small_changes(color_image_of(sample, self), context.rng)
        return sample

    def _apply_small_changes(self, image: np.ndarray, rng: Random) -> np.ndarray:
        image = np.ascontiguousarray(image)  # The kernels need this.
        uniform = rng.random
        is_large_enough_to_crop = min(image.shape[:2]) >= _MIN_SIDE
        if uniform() < self.crop_prob and is_large_enough_to_crop:
            row_count = 1 + int(uniform() * _MAX_CROPPED_ROWS)
            crops_top = uniform() < 0.5
            image = image[row_count:] if crops_top else image[:-row_count]
        if uniform() < self.blur_prob:
            image = cv2.GaussianBlur(image, (5, 5), 1)
        if uniform() < self.hsv_aug_prob:
            # PaddleOCR multiplies the brightness by a factor between 0.999 and 1.001, and rounds down. That either
            # leaves the brightness as it is, or lowers it by 1.
            darken = uniform() < 0.5
            image = _convert_to_hsv_and_back(image, darken)
        if uniform() < self.jitter_prob:
            short_side = min(image.shape[:2])
            distance = int(uniform() * short_side / 100) - 1
            image = _slide_diagonally(image, distance)
        if uniform() < self.noise_prob:
            # PaddleOCR adds Gaussian noise of only 0.16 gray levels, and then rounds down. So a value drops by 1
            # where the noise is negative, and stays as it is elsewhere.
            image = darken_half(image, rng.getrandbits(32))
        if uniform() < self.reverse_prob:
            image = np.invert(image)  # For uint8, this is 255 - image.
        return image


@register_operator.add_built_in
@options
class RecAug(BaseDataAugmentation):
    """Warp a text line at random, and then apply the six small changes of BaseDataAugmentation.

    There are three warps: one distorts the line, one stretches parts of it, and one tilts it. They happen together or
    not at all. An image with a side below 20 pixels is not warped.

    If you set use_tia or aug_prob, it works as it did up to PaddleOCR 2.5. Then each of the three warps is decided
    separately, the jitter always happens, and tilt_small_images is on. Settings that you give yourself still apply.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with fewer rows after a crop).

    Settings:
        tia_prob: the probability of the warps.
        tilt_small_images: whether an image with a side below 20 pixels can still be tilted, as up to PaddleOCR 2.7.3.
        use_tia: an old setting. False turns the warps off.
        aug_prob: an old setting. It is the probability of each warp, and of each other step except the jitter.
            If you set only use_tia, it is 0.4.
    """

    kernels = (places_in_source, remap, *BaseDataAugmentation.kernels)

    tia_prob: Proportion = 0.4
    tilt_small_images: bool = False
    use_tia: bool | None = None
    aug_prob: Proportion | None = None

    @model_validator(mode="before")
    @classmethod
    def _use_old_defaults(cls, arguments: Any) -> Any:
        """This runs before the fields are filled, because only then can we tell which settings were given.

        `arguments` is pydantic's `ArgsKwargs`, which holds the arguments of the constructor.
        """
        given = arguments.kwargs or {}
        if given.get("use_tia") is None and given.get("aug_prob") is None:
            return arguments
        # A wrong aug_prob is reported under its own name, so it is not copied to the other settings.
        try:
            probability = TypeAdapter(Proportion).validate_python(given.get("aug_prob"))
        except ValueError:
            probability = _DEFAULT_AUG_PROB
        old_defaults = dict.fromkeys(_SET_BY_AUG_PROB, probability)
        old_defaults["jitter_prob"] = 1
        old_defaults["tilt_small_images"] = True
        return type(arguments)(arguments.args, old_defaults | given)

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = color_image_of(sample, self)
        uniform = context.rng.random
        height, width, _ = image.shape
        warps = self._choose_warps(min(height, width), uniform)
        if warps:
            # Each warp blurs the image a little. That is part of the augmentation, so they are not merged into one.
            control_points = [warp(width, height, uniform) for warp in warps]
            image = warp_by_points(image, control_points)
        sample["image"] = self._apply_small_changes(image, context.rng)
        return sample

    def _choose_warps(self, short_side: int, uniform: tia.Uniform) -> list[_Warp]:
        possible_warps: list[_Warp] = []
        if short_side >= _MIN_SIDE:
            possible_warps = [tia.distort, tia.stretch, tia.tilt]
        elif self.tilt_small_images and short_side > 1:
            possible_warps = [tia.tilt]

        has_old_settings = self.use_tia is not None or self.aug_prob is not None
        if not has_old_settings:
            return possible_warps if uniform() < self.tia_prob else []
        if self.use_tia is False:
            return []
        return [warp for warp in possible_warps if uniform() < self.tia_prob]


def _convert_to_hsv_and_back(image: np.ndarray, darken: bool) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    if darken:
        brightness = hsv.reshape(-1, 3)[:, 2]
        brightness[...] = np.maximum(brightness, 1) - 1
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR, hsv)


def _slide_diagonally(image: np.ndarray, distance: int) -> np.ndarray:
    """Move the image down and to the right, one pixel at a time. This leaves a trail along the top and left edges."""
    if distance < 1:
        return image
    result = image.copy()
    for step in range(1, distance + 1):
        result[step:, step:] = image[:-step, :-step]
    return result
