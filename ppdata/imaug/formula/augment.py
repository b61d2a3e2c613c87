"""The training augmentation of LaTeX-OCR and of UniMERNet."""

from random import Random
from typing import ClassVar

import cv2
import numpy as np
import simplejpeg

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.imaug.formula.images import FORMULA_LEVELS, grayed
from ppdata.pixels.kernels.noise import add_gaussian
from ppdata.pixels.kernels.weather import WEATHERS
from ppdata.pixels.lazy.arrays import NormalizedImage

_LEVELS = np.arange(256)
_GRID_CELLS = 5


def _relevel(image: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return cv2.LUT(image, levels.clip(0, 255).astype(np.uint8))


def _uneven(length: int, rng: Random) -> np.ndarray:
    """Where each pixel along an axis comes from, when each cell of a grid is stretched by up to a tenth."""
    edges = np.cumsum([0, *(rng.uniform(0.9, 1.1) for _ in range(_GRID_CELLS))])
    return np.interp(np.linspace(0, _GRID_CELLS, length), range(_GRID_CELLS + 1), edges / edges[-1] * (length - 1))


@register_operator.add_built_in
@options
class LatexTrainTransform(Operator):
    """At random: binarize, shrink and distort, shift colors, add noise, fade, and compress. Then make it gray."""

    needs = (DECODED,)
    _fill: ClassVar[tuple[int, ...]] = (255, 255, 255)

    bitmap_prob: Proportion = 0.04

    def apply(self, data: Sample, context: Context) -> Sample:
        rng, image = context.rng, color_image_of(data, self)
        if rng.random() < self.bitmap_prob:
            image = _relevel(image, 255 * (_LEVELS == 255))
        if rng.random() < 0.15:
            image = self._distort(image, rng)
        if rng.random() < 0.3:
            image = _relevel(image, (_LEVELS[:, None] + [rng.uniform(-15, 15) for _ in range(3)])[None])
        if rng.random() < 0.2:
            image = add_gaussian(image, self._noise_deviation(rng), rng.getrandbits(32))
        if rng.random() < 0.2:
            image = _relevel(image, _LEVELS * rng.uniform(0.8, 1) + 255 * rng.uniform(-0.05, 0.05))
        if rng.random() < 0.3:
            content = simplejpeg.encode_jpeg(np.ascontiguousarray(image), rng.randint(95, 100), "BGR", "420")
            image = simplejpeg.decode_jpeg(content, "BGR")
        data["image"] = self._finish(image, rng)
        return data

    def _distort(self, image: np.ndarray, rng: Random) -> np.ndarray:
        height, width, _ = image.shape
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), rng.uniform(-1, 1), rng.uniform(0.85, 1))
        image = cv2.warpAffine(image, matrix, (width, height), borderValue=self._fill)
        if rng.random() < 0.5:
            xs, ys = np.meshgrid(*(_uneven(length, rng).astype(np.float32) for length in (width, height)))
            image = cv2.remap(image, xs, ys, cv2.INTER_LINEAR, borderValue=self._fill)
        return image

    def _noise_deviation(self, rng: Random) -> float:
        return float(rng.uniform(0, 10) ** 0.5)

    def _finish(self, image: np.ndarray, rng: Random) -> np.ndarray | NormalizedImage:
        return grayed(image)


@register_operator.add_built_in
class UniMERNetTrainTransform(LatexTrainTransform):
    """As `LatexTrainTransform`, with weather, thicker or thinner strokes and stronger noise; and normalize."""

    # The black fill, the noise and the even odds of gray are what PaddleOCR does with albumentations 2.
    _fill = (0, 0, 0)

    def _distort(self, image: np.ndarray, rng: Random) -> np.ndarray:
        if rng.random() < 0.05:
            image = _relevel(image, _LEVELS * (_LEVELS >= 200))
        if rng.random() < 0.2:
            image = rng.choice(WEATHERS)(image, np.random.default_rng(rng.getrandbits(64)))
        if rng.random() < 0.2:
            image = rng.choice([cv2.erode, cv2.dilate])(image, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2, 2)))
        return super()._distort(image, rng)

    def _noise_deviation(self, rng: Random) -> float:
        return rng.uniform(0, (10 * 255) ** 0.5)

    def _finish(self, image: np.ndarray, rng: Random) -> np.ndarray | NormalizedImage:
        return NormalizedImage(grayed(image) if rng.random() < 0.5 else image, FORMULA_LEVELS, channels_first=False)
