"""The training augmentation of LaTeX-OCR and of UniMERNet."""

import math
from random import Random
from typing import ClassVar

import cv2
import numpy as np
import simplejpeg

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample, Shaped
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.common.color import scale_and_add
from ppdata.imaug.formula.images import as_gray, gray_or_color_of, normalized_for_unimernet
from ppdata.pixels.kernels.noise import add_gaussian
from ppdata.pixels.kernels.weather import WEATHERS
from ppdata.pixels.lazy.arrays import EqualChannels

_LEVELS = np.arange(256)
_ONLY_WHITE_STAYS = np.where(_LEVELS == 255, 255, 0)
_DARK_BECOMES_BLACK = np.where(_LEVELS >= 200, _LEVELS, 0)
_GRID_CELLS = 5  # along each axis


@register_operator.add_built_in
@options
class LatexTrainTransform(Operator):
    """Augment a formula for the training of LaTeX-OCR, and then make it gray.

    Each of these steps has its own probability:

    - `bitmap_prob`: every level but pure white becomes black.
    - 0.15: shrink by up to 15% and rotate by up to 1 degree, on white. Half of these are also stretched unevenly.
    - 0.3: shift each channel by up to 15 levels.
    - 0.2: add noise, with a standard deviation of up to 3.2 levels.
    - 0.2: lower the contrast by up to 20%, and change the brightness by up to 5%.
    - 0.3: compress as a JPEG of quality 95 to 100.

    Reads: image (uint8, HxWx3, RGB).
    Writes: image (uint8, HxWx3, with equal channels).

    Settings:
        bitmap_prob: the probability that every level but pure white becomes black.
    """

    needs = (DECODED,)
    _fill: ClassVar[tuple[int, ...]] = (255, 255, 255)

    bitmap_prob: Proportion = 0.04

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        image = gray_or_color_of(sample, self)  # A gray image keeps its one channel until a step colors it.
        if rng.random() < self.bitmap_prob:
            image = _replace_levels(image, _ONLY_WHITE_STAYS)
        if rng.random() < 0.15:
            image = self._distort(image, rng)
        if rng.random() < 0.3:
            image = _shift_channels(_as_color(image), rng)
        if rng.random() < 0.2:
            deviation = self._pick_noise_deviation(rng)
            image = add_gaussian(_as_color(image), deviation, rng.getrandbits(32))
        if rng.random() < 0.2:
            image = _fade(image, rng)
        if rng.random() < 0.3:
            image = _compress(image, rng)
        sample["image"] = self._finish(image, rng)
        return sample

    def _distort(self, image: np.ndarray, rng: Random) -> np.ndarray:
        height, width = image.shape[:2]
        center = (width - 1) / 2, (height - 1) / 2
        angle = rng.uniform(-1, 1)
        scale = rng.uniform(0.85, 1)
        matrix = cv2.getRotationMatrix2D(center, angle, scale)
        image = cv2.warpAffine(image, matrix, (width, height), borderValue=self._fill)
        if rng.random() < 0.5:
            source_columns = _pick_uneven_positions(width, rng)
            source_rows = _pick_uneven_positions(height, rng)
            map_x, map_y = np.meshgrid(source_columns, source_rows)
            image = cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderValue=self._fill)
        return image

    def _pick_noise_deviation(self, rng: Random) -> float:
        variance = rng.uniform(0, 10)
        return variance**0.5

    def _finish(self, image: np.ndarray, rng: Random) -> Shaped:
        return EqualChannels(as_gray(image))


@register_operator.add_built_in
class UniMERNetTrainTransform(LatexTrainTransform):
    """Augment a formula for the training of UniMERNet and PP-FormulaNet, and then normalize it.

    The steps are those of `LatexTrainTransform`, with these differences:

    - An image that is shrunk and rotated is filled with black. Before that, three more steps can happen to it. Levels
      below 200 become black (probability 0.05). It gets fog, frost, snow, rain or a shadow (0.2). Its strokes become
      thicker or thinner (0.2).
    - The noise has a standard deviation of up to 50 levels.
    - Only half of the images become gray.
    - At the end, each channel becomes (level / 255 - 0.7931) / 0.1738.

    Reads: image (uint8, HxWx3, RGB).
    Writes: image (float32, HxWx3).
    """

    # The black fill, the strong noise and the 50% chance of gray are what PaddleOCR does with albumentations 2.
    _fill = (0, 0, 0)

    def _distort(self, image: np.ndarray, rng: Random) -> np.ndarray:
        if rng.random() < 0.05:
            image = _replace_levels(image, _DARK_BECOMES_BLACK)
        if rng.random() < 0.2:
            add_weather = rng.choice(WEATHERS)
            image = add_weather(_as_color(image), np.random.default_rng(rng.getrandbits(64)))
        if rng.random() < 0.2:
            change_strokes = rng.choice([cv2.erode, cv2.dilate])
            image = change_strokes(image, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2, 2)))
        return super()._distort(image, rng)

    def _pick_noise_deviation(self, rng: Random) -> float:
        max_variance = 10 * 255
        return rng.uniform(0, max_variance**0.5)

    def _finish(self, image: np.ndarray, rng: Random) -> Shaped:
        if rng.random() < 0.5:
            image = as_gray(image)
        return normalized_for_unimernet(image)


def _replace_levels(image: np.ndarray, new_levels: np.ndarray) -> np.ndarray:
    return cv2.LUT(image, new_levels.clip(0, 255).astype(np.uint8))


def _as_color(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def _shift_channels(image: np.ndarray, rng: Random) -> np.ndarray:
    shifts = [math.floor(rng.uniform(-15, 15)) for _ in range(3)]
    # OpenCV adds a color quickly only if its numbers fit the image's type, so none may be negative.
    raised = cv2.add(image, (*(max(shift, 0) for shift in shifts), 0))  # type: ignore[call-overload]
    return cv2.subtract(raised, (*(max(-shift, 0) for shift in shifts), 0), dst=raised)  # type: ignore[call-overload]


def _fade(image: np.ndarray, rng: Random) -> np.ndarray:
    contrast = rng.uniform(0.8, 1)
    brightness = 255 * rng.uniform(-0.05, 0.05)
    return scale_and_add(image, contrast, brightness)


def _compress(image: np.ndarray, rng: Random) -> np.ndarray:
    quality = rng.randint(95, 100)
    colors, subsampling = ("GRAY", "Gray") if image.ndim == 2 else ("BGR", "420")
    content = simplejpeg.encode_jpeg(np.ascontiguousarray(np.atleast_3d(image)), quality, colors, subsampling)
    return simplejpeg.decode_jpeg(content, colors).reshape(image.shape)


def _pick_uneven_positions(length: int, rng: Random) -> np.ndarray:
    """For each pixel along an axis, where it comes from. Each cell of a grid is stretched or shrunk by up to 10%."""
    cell_lengths = [rng.uniform(0.9, 1.1) for _ in range(_GRID_CELLS)]
    edges = np.cumsum([0, *cell_lengths])
    edges_in_pixels = edges / edges[-1] * (length - 1)
    positions_in_cells = np.linspace(0, _GRID_CELLS, length)
    return np.interp(positions_in_cells, range(_GRID_CELLS + 1), edges_in_pixels).astype(np.float32)
