"""The augmentation that SAST and PGNet share. It puts a stretched page at a random place in a square."""

import math
from collections.abc import Iterator
from random import Random

import cv2
import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from ppdata.base.options import options
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator, color_image_before_resize, color_image_of
from ppdata.imaug.common.output import IMAGENET_LEVELS
from ppdata.imaug.det.geometry.bands import paired_outline
from ppdata.imaug.det.geometry.quads import CORNERS, short_side_of
from ppdata.imaug.det.page_moves import (
    MAX_DRAWS,
    Gaps,
    crop_page,
    has_text,
    has_text_in,
    resize_page,
    scale_page,
    size_of,
    whole_page_of,
)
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
_REVERSED_LEVELS = IMAGENET_LEVELS[:, ::-1].copy()


class ImageInSquare(LazyArray):
    """A normalized image at (x, y) in a square of zeros. Its channels are in reverse order, so BGR becomes RGB."""

    __slots__ = ("_corner", "_page")
    dtype = np.dtype(np.float32)
    levels = IMAGENET_LEVELS

    def __init__(self, pixels: np.ndarray, extent: tuple[int, ...], x: int, y: int, side: int) -> None:
        """The pixels are resized to `extent`, which is a height and a width."""
        self.shape = (3, side, side)
        self._corner = (x, y)
        self._page = NormalizedImage(pixels, _REVERSED_LEVELS, size=(side - y, side - x), extent=extent)

    def write(self, out: np.ndarray) -> None:
        x, y = self._corner
        out[:, :y] = 0
        out[:, y:, :x] = 0
        self._page.write(out[::-1, y:, x:])


@options
class SquarePageOperator(Operator):
    """The steps that SAST and PGNet have in common.

    Settings:
        min_crop_size: the smallest width and height of a crop, in pixels.
        min_text_size: a text gets no center band if its width or its height has fewer pixels than this, after the
            resize.
        max_text_size: a text gets no center band if both its width and its height have more pixels than this.
    """

    needs_clockwise_polygons = True

    min_crop_size: NonNegativeFloat = 24
    min_text_size: NonNegativeFloat = 10
    max_text_size: PositiveFloat = 512

    def _pick_pages(self, sample: Sample, side: int, may_crop: bool, rng: Random) -> Iterator[Sample]:
        """Give stretched, cropped and scaled copies of the sample that are worth learning."""
        needs_text = has_text(sample)
        width, height = size_of(sample)
        whole_page = whole_page_of(sample)
        # PaddleOCR's crop finds only polygons of four points. So the released models saw curved text on whole pages.
        has_quads = sample["polys"].shape[1] <= CORNERS
        gaps = Gaps(sample["polys"], width, height) if may_crop and has_quads else None
        for _ in range(MAX_DRAWS):
            stretch = _pick_stretch(rng)
            crop = whole_page
            if gaps is not None:
                min_size = self._min_crop_size_in(width, height, stretch)
                crop = gaps.pick_crop(min_size, _MAX_CROP_TRIES, needs_text, rng) or whole_page
            new_width, new_height = crop.box.width * stretch, crop.box.height / stretch
            scale = rng.choice(_SHARES_OF_THE_SQUARE) * side / max(new_width, new_height)
            is_large_enough = round(min(new_width, new_height) * scale) >= _MIN_SHARE_OF_THE_SQUARE * side
            if is_large_enough and (has_text_in(crop, sample) or not needs_text):
                page = sample.copy()
                if crop is not whole_page:
                    crop_page(page, *crop)
                resize_page(page, new_width * scale, new_height * scale)
                yield page
        # No random choice makes a very narrow page fill half of the square. Such a page is still worth learning.
        scale_page(sample, side / max(width, height))
        yield sample

    def _min_crop_size_in(self, width: int, height: int, stretch: float) -> tuple[float, float]:
        """In the page's own pixels. `min_crop_size` is meant for the page after it was stretched and shrunk."""
        shrink = min(1, _MAX_SIDE_BEFORE_CROP / max(width * stretch, height / stretch))
        return self.min_crop_size / (shrink * stretch), self.min_crop_size / (shrink / stretch)

    def _pick_corner(self, page: Sample, side: int, rng: Random) -> tuple[int, int]:
        """Choose the page's place in the square, and move the polygons there."""
        width, height = size_of(page)
        x = int(rng.random() * (side - width))
        y = int(rng.random() * (side - height))
        move_polygons(page, shift(x, y))
        return x, y

    def _finish_image(self, page: Sample, corner: tuple[int, int], side: int, rng: Random) -> ImageInSquare:
        if rng.random() < _EFFECT_PROBABILITY:
            blur_size = rng.choice(_BLUR_SIZES)
            page["image"] = cv2.GaussianBlur(color_image_of(page, self), (blur_size, blur_size), 0)
        for change in (_MAX_BRIGHTNESS_CHANGE, -_MAX_BRIGHTNESS_CHANGE):
            if rng.random() < _EFFECT_PROBABILITY:
                page["image"] = cv2.convertScaleAbs(color_image_of(page, self), alpha=1 + rng.random() * change)
        return ImageInSquare(*color_image_before_resize(page, self), *corner, side)

    def _outlines_on_the_maps(self, page: Sample) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the outlines at the scale of the maps, and for each one whether it has a size that is learned."""
        outlines = [paired_outline(polygon) for polygon in page["polys"] / STRIDE]
        short_sides = np.array([short_side_of(outline) for outline in outlines]) * STRIDE
        return outlines, (short_sides >= self.min_text_size) & (short_sides <= self.max_text_size)


def _pick_stretch(rng: Random) -> float:
    """The width is multiplied by this, and the height is divided by it. So the area stays the same."""
    factor = math.sqrt(rng.choice(_ASPECT_FACTORS))
    return 1 / factor if rng.random() < 0.5 else factor


def training_mask(size: tuple[int, int], outlines: list[np.ndarray], is_masked: np.ndarray) -> np.ndarray:
    """The weight of each pixel in the loss, as 1 x height x width."""
    mask = np.ones((1, *size), np.float32)
    for index in np.flatnonzero(is_masked).tolist():
        cv2.fillPoly(mask[0], [outlines[index].astype(np.int32)], (_WEIGHT_OF_IGNORED_TEXT,))
    return mask
