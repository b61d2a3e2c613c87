"""Random changes to a text line. Each does what PaddleOCR's step of the same name really does to the pixels."""

import cv2
import numpy as np

from ppdata.context import Context, Sample
from ppdata.imaug import tia
from ppdata.imaug.base import DECODED, Operator, colour_image_of
from ppdata.kernels.mls import warp_by_points
from ppdata.kernels.noise import darken_half
from ppdata.options import Proportion, options
from ppdata.registry import register_operator

_MIN_SIDE = 20  # smaller images are neither warped nor cropped
_MAX_CROP = 8
_BLUR_KERNEL = cv2.getGaussianKernel(5, 1, cv2.CV_32F)


@register_operator.add_builtin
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
        image = colour_image_of(data, self)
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


@register_operator.add_builtin
@options
class RecAug(BaseDataAugmentation):
    """Three warps, together or not at all, and then `BaseDataAugmentation`."""

    tia_prob: Proportion = 0.4
    tilt_small_images: bool = False  # as PaddleOCR did up to 2.7.3

    def apply(self, data: Sample, context: Context) -> Sample:
        image = colour_image_of(data, self)
        uniform = context.rng.random
        height, width, _ = image.shape
        is_large = min(height, width) >= _MIN_SIDE
        if uniform() < self.tia_prob and (is_large or (self.tilt_small_images and min(height, width) > 1)):
            # They are not composed into one, since the softening of three resamplings is part of the augmentation.
            kinds = (tia.distort, tia.stretch, tia.tilt) if is_large else (tia.tilt,)
            data["image"] = warp_by_points(image, [draw(width, height, uniform) for draw in kinds])
        return super().apply(data, context)


def _through_hsv(image: np.ndarray, darken: bool) -> np.ndarray:
    """Quantise the hue. A gain within 0.1% of one, truncated, either leaves the value or lowers it by a level."""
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
