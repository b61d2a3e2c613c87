"""The augmentation that SAST and PGNet share. It puts a stretched page at a random place in a square."""

import math
from collections.abc import Iterator
from random import Random

import cv2
import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from ppdata.base.options import options
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator, color_image_of
from ppdata.imaug.common.output import IMAGENET_LEVELS
from ppdata.imaug.det.geometry.bands import paired_outline
from ppdata.imaug.det.geometry.quads import CORNERS, mean_sides, quad_around
from ppdata.imaug.det.page_moves import crop_between_texts, has_text, resize_page, scale_page, size_of
from ppdata.imaug.det.pages import move_polygons
from ppdata.pixels.lazy.arrays import LazyArray, NormalizedImage
from ppdata.pixels.lazy.warped import shift

STRIDE = 4  # A side of the maps is a quarter of the image's side.

_ASPECT_FACTORS = (1.0, 1.1, 1.2, 1.3, 1.4, 1.5)
_MAX_SIDE_BEFORE_CROP = 2048
_MAX_CROP_TRIES = 25
_SHARES_OF_THE_SQUARE = (0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1, 1, 1, 1, 1)
_MIN_SHARE_OF_THE_SQUARE = 0.5  # for the page's short side
_EFFECT_PROBABILITY = 0.05
_BLUR_SIZES = (1, 3, 3, 5, 5)
_MAX_BRIGHTNESS_CHANGE = 0.5
_WEIGHT_OF_IGNORED_TEXT = 0.15


class ImageInSquare(NormalizedImage):
    """A normalized image at (x, y) in a square of zeros. Its channels are in reverse order, so BGR becomes RGB."""

    __slots__ = ("_corner",)

    def __init__(self, pixels: np.ndarray, x: int, y: int, side: int) -> None:
        reversed_pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
        shifted_pixels = cv2.copyMakeBorder(reversed_pixels, y, 0, x, 0, cv2.BORDER_CONSTANT)
        super().__init__(shifted_pixels, IMAGENET_LEVELS, size=(side, side))
        self._corner = (x, y)

    def write(self, out: np.ndarray) -> None:
        super().write(out)
        x, y = self._corner
        out[:, :y] = 0
        out[:, y:, :x] = 0

    def write_padded(self, out: np.ndarray, value: float) -> bool:
        return LazyArray.write_padded(self, out, value)


@options
class SquarePageOperator(Operator):
    """The steps that SAST and PGNet have in common.

    Settings:
        min_crop_size: the smallest width and height of a crop, in pixels.
        min_text_size: a text gets no center band if its width or its height has fewer pixels than this, after the
            resize.
        max_text_size: a text gets no center band if both its width and its height have more pixels than this.
    """

    min_crop_size: NonNegativeFloat = 24
    min_text_size: NonNegativeFloat = 10
    max_text_size: PositiveFloat = 512

    def _stretch(self, page: Sample, rng: Random) -> None:
        """Change the aspect ratio, and keep the area."""
        factor = math.sqrt(rng.choice(_ASPECT_FACTORS))
        if rng.random() < 0.5:
            factor = 1 / factor
        width, height = size_of(page)
        resize_page(page, width * factor, height / factor)

    def _crop(self, page: Sample, rng: Random) -> None:
        # PaddleOCR's crop finds only polygons of four points. So the released models saw curved text on whole pages.
        if page["polys"].shape[1] > CORNERS:
            return
        long_side = max(size_of(page))
        if long_side > _MAX_SIDE_BEFORE_CROP:
            scale_page(page, _MAX_SIDE_BEFORE_CROP / long_side)
        min_size = (self.min_crop_size, self.min_crop_size)
        crop_between_texts(page, min_size, _MAX_CROP_TRIES, has_text(page), rng)

    def _scale_at_random(self, page: Sample, side: int, rng: Random) -> bool:
        """Return whether the page then fills enough of the square."""
        scale_page(page, rng.choice(_SHARES_OF_THE_SQUARE) * side / max(size_of(page)))
        return min(size_of(page)) >= _MIN_SHARE_OF_THE_SQUARE * side

    def _with_whole_page_last(self, draws: Iterator[Sample], sample: Sample, side: int) -> Iterator[Sample]:
        """No draw makes a very narrow page fill half of the square. Such a page is still worth learning."""
        yield from draws
        scale_page(sample, side / max(size_of(sample)))
        yield sample

    def _draw_corner(self, page: Sample, side: int, rng: Random) -> tuple[int, int]:
        """Choose the page's place in the square, and move the polygons there."""
        width, height = size_of(page)
        x = int(rng.random() * (side - width))
        y = int(rng.random() * (side - height))
        move_polygons(page, shift(x, y))
        return x, y

    def _finish_image(self, page: Sample, corner: tuple[int, int], side: int, rng: Random) -> ImageInSquare:
        pixels = color_image_of(page, self)
        if rng.random() < _EFFECT_PROBABILITY:
            blur_size = rng.choice(_BLUR_SIZES)
            pixels = cv2.GaussianBlur(pixels, (blur_size, blur_size), 0)
        for change in (_MAX_BRIGHTNESS_CHANGE, -_MAX_BRIGHTNESS_CHANGE):
            if rng.random() < _EFFECT_PROBABILITY:
                pixels = cv2.convertScaleAbs(pixels, alpha=1 + rng.random() * change)
        return ImageInSquare(pixels, *corner, side)

    def _outlines_on_the_maps(self, page: Sample) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the outlines at the scale of the maps, and for each one whether it has a size that is learned."""
        outlines = [paired_outline(polygon) for polygon in page["polys"] / STRIDE]
        quads = np.array([quad_around(outline) for outline in outlines]).reshape(-1, CORNERS, 2)
        short_sides = np.minimum(*mean_sides(quads)) * STRIDE
        return outlines, (short_sides >= self.min_text_size) & (short_sides <= self.max_text_size)


def training_mask(size: tuple[int, int], outlines: list[np.ndarray], is_masked: np.ndarray) -> np.ndarray:
    """The weight of each pixel in the loss, as 1 x height x width."""
    mask = np.ones((1, *size), np.float32)
    for index in np.flatnonzero(is_masked).tolist():
        cv2.fillPoly(mask[0], [outlines[index].astype(np.int32)], (_WEIGHT_OF_IGNORED_TEXT,))
    return mask
