"""Random changes to a text line. Each does what PaddleOCR's step of the same name really does to the pixels."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from pydantic import TypeAdapter, model_validator

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.imaug.rec import tia
from ppdata.pixels.kernels.mls import ControlPoints, warp_by_points
from ppdata.pixels.kernels.noise import darken_half

_MIN_SIDE = 20  # smaller images are neither warped nor cropped
_MAX_CROP = 8
_DEFAULT_AUG_PROB = 0.4
_SET_BY_AUG_PROB = ("tia_prob", "crop_prob", "reverse_prob", "noise_prob", "blur_prob", "hsv_aug_prob")
_BLUR_KERNEL = cv2.getGaussianKernel(5, 1, cv2.CV_32F)

_Warp = Callable[[int, int, tia.Uniform], ControlPoints]


@register_operator.add_built_in
@options
class BaseDataAugmentation(Operator):
    """Crop, blur, pass through HSV, jitter, add noise and invert, each with its own probability."""

    needs = (DECODED,)
    only_augments = True

    crop_prob: Proportion = 0.4
    reverse_prob: Proportion = 0.4
    noise_prob: Proportion = 0.4
    jitter_prob: Proportion = 0.4
    blur_prob: Proportion = 0.4
    hsv_aug_prob: Proportion = 0.4

    def apply(self, data: Sample, context: Context) -> Sample:
        image = color_image_of(data, self)
        uniform = context.rng.random
        side = min(image.shape[:2])
        if uniform() < self.crop_prob and side >= _MIN_SIDE:
            rows = 1 + int(uniform() * _MAX_CROP)
            image = image[rows:] if uniform() < 0.5 else image[:-rows]
        if uniform() < self.blur_prob:
            image = cv2.sepFilter2D(image, -1, _BLUR_KERNEL, _BLUR_KERNEL)
        if uniform() < self.hsv_aug_prob:
            image = _through_hsv(image, darken=uniform() < 0.5)
        if uniform() < self.jitter_prob:
            image = _slide_diagonally(image, int(uniform() * min(image.shape[:2]) / 100) - 1)
        if uniform() < self.noise_prob:
            # All that Gaussian noise of 0.16 levels leaves once the sum is truncated.
            image = darken_half(np.ascontiguousarray(image), context.rng.getrandbits(32))
        if uniform() < self.reverse_prob:
            image = ~image
        data["image"] = image
        return data


@register_operator.add_built_in
@options
class RecAug(BaseDataAugmentation):
    """Three warps, together or not at all, and then `BaseDataAugmentation`.

    With `use_tia` or `aug_prob`, it works as it did up to PaddleOCR 2.5. Then each warp and each other step happens
    with the probability `aug_prob` (0.4 by default), except that the jitter always happens.
    `use_tia: false` turns the warps off. A step's own probability, if you give it, replaces `aug_prob`.
    """

    tia_prob: Proportion = 0.4
    tilt_small_images: bool = False  # as PaddleOCR did up to 2.7.3
    use_tia: bool | None = None
    aug_prob: Proportion | None = None

    @model_validator(mode="before")
    @classmethod
    def _use_old_defaults(cls, arguments: Any) -> Any:
        """This runs before the fields are filled, because only then can we tell which settings were given."""
        given = arguments.kwargs or {}
        if given.get("use_tia") is None and given.get("aug_prob") is None:
            return arguments
        # A wrong aug_prob is reported under its own name, so it is not copied to the other settings.
        try:
            probability = TypeAdapter(Proportion).validate_python(given.get("aug_prob"))
        except ValueError:
            probability = _DEFAULT_AUG_PROB
        defaults = dict.fromkeys(_SET_BY_AUG_PROB, probability) | {"jitter_prob": 1, "tilt_small_images": True}
        return type(arguments)(arguments.args, defaults | given)

    def apply(self, data: Sample, context: Context) -> Sample:
        image = color_image_of(data, self)
        uniform = context.rng.random
        height, width, _ = image.shape
        if warps := self._choose_warps(min(height, width), uniform):
            # They are not composed into one, since the softening of three resamplings is part of the augmentation.
            data["image"] = warp_by_points(image, [draw(width, height, uniform) for draw in warps])
        return super().apply(data, context)

    def _choose_warps(self, short_side: int, uniform: tia.Uniform) -> list[_Warp]:
        possible: list[_Warp] = []
        if short_side >= _MIN_SIDE:
            possible = [tia.distort, tia.stretch, tia.tilt]
        elif self.tilt_small_images and short_side > 1:
            possible = [tia.tilt]
        if self.use_tia is None and self.aug_prob is None:
            return possible if uniform() < self.tia_prob else []
        if self.use_tia is False:
            return []
        return [warp for warp in possible if uniform() < self.tia_prob]


def _through_hsv(image: np.ndarray, darken: bool) -> np.ndarray:
    """Quantize the hue. A gain within 0.1% of one, truncated, either leaves the value or lowers it by a level."""
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    if darken:
        cv2.subtract(hsv, (0, 0, 1, 0), dst=hsv)  # type: ignore[call-overload]
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR, dst=hsv)


def _slide_diagonally(image: np.ndarray, distance: int) -> np.ndarray:
    """Move down and right a pixel at a time, leaving a trail along the top and left edges."""
    if distance < 1:
        return image
    result = image.copy()
    for step in range(1, distance + 1):
        result[step:, step:] = image[:-step, :-step]
    return result
