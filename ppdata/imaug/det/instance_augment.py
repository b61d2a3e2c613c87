"""The augmentation of FCENet and DRRG. None of these operators cuts a text."""

import math
from random import Random
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.cutting import Box
from ppdata.imaug.det.page_moves import Gaps, crop_page, free_positions, ignore_bad_polygons, resize_page, size_of
from ppdata.imaug.det.pages import Bounds, move_polygons
from ppdata.pixels.kernels.polygons import moved
from ppdata.pixels.lazy.resampling import inverse_of, outline_of_image, resize_matrix
from ppdata.pixels.lazy.warped import WarpedImage, rotation, scaling, shift

Level = Annotated[int, Field(ge=0, le=255)]

_MAX_FLIP_TRIES = 50
_FLIP_CODE_BY_MIRROR = {(-1, 1): 1, (1, -1): 0, (-1, -1): -1}  # from the factors for x and y to the code of cv2.flip
_MIRRORS = tuple(_FLIP_CODE_BY_MIRROR)
_CLEARANCE = 2  # A crop stays this many pixels away from each text.
_BACKDROP_DIVISOR = 9  # A backdrop is a ninth of the page's width and height, enlarged.
_MAX_BACKDROP_START = 7 / 8  # as a share of the page's side, so that the backdrop ends inside the page


@register_operator.add_built_in
@options
class RandomScaling(Operator):
    """Resize a page to a random size, and keep its aspect ratio.

    With the default settings, the long side gets between 600 and 2000 pixels.

    Reads: image (HxWxC), polys.
    Writes: image, polys.

    Settings:
        size: the long side at a scale of 1, in pixels.
        scale: the lowest and the highest scale. A single number s means 1 - s and 1 + s.
    """

    needs = (DECODED, "polys")
    only_augments = True

    size: PositiveInt = 800
    scale: tuple[PositiveFloat, PositiveFloat] | Annotated[float, Field(ge=0, lt=1)] = (0.75, 2.5)

    def apply(self, sample: Sample, context: Context) -> Sample:
        limits = self.scale if isinstance(self.scale, tuple) else (1 - self.scale, 1 + self.scale)
        width, height = size_of(sample)
        factor = context.rng.uniform(*limits) * self.size / max(width, height)
        resize_page(sample, int(width * factor), int(height * factor))
        return sample


@register_operator.add_built_in
@options
class RandomCropFlip(Operator):
    """Mirror a random box of the page in its place, together with the polygons in it.

    The box cuts no text. It is mirrored from left to right, from top to bottom, or both. If 50 tries give no such box,
    the page stays as it is.

    Reads: image (HxWxC), polys, ignore_tags.
    Writes: image, polys, ignore_tags.

    Settings:
        pad_ratio: the box's edges are drawn from the page and from a margin of this share of its sides. An edge in the
            margin moves to the page's border.
        crop_ratio: the probability of mirroring a box.
        iter_num: how often this is repeated.
        min_area_ratio: the smallest area of a box, as a share of the page's area.
    """

    needs = (DECODED, "polys", "ignore_tags")
    only_augments = True

    pad_ratio: Proportion = 0.1
    crop_ratio: Proportion = 0.5
    iter_num: Annotated[NonNegativeInt, Field(le=100)] = 1
    min_area_ratio: Proportion = 0.2

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        ignore_bad_polygons(sample, context)
        for _ in range(self.iter_num):
            if len(sample["polys"]) and rng.random() < self.crop_ratio:
                self._mirror_a_box(sample, rng)
        return sample

    def _mirror_a_box(self, sample: Sample, rng: Random) -> None:
        width, height = size_of(sample)
        polygons = sample["polys"]
        turned_boxes = np.array([cv2.boxPoints(cv2.minAreaRect(polygon)) for polygon in polygons])
        bounds = Bounds(polygons)
        for box in Gaps(turned_boxes, width, height, self.pad_ratio).pick_boxes(rng, _MAX_FLIP_TRIES):
            if box.width * box.height < max(1, self.min_area_ratio * width * height):
                continue
            is_inside = bounds.within(*box)
            is_cut = bounds.touch(box.x + 1, box.y + 1, box.width - 2, box.height - 2) & ~is_inside
            if not is_cut.any():
                _mirror(sample, box, is_inside, rng.choice(_MIRRORS))
                return


def _mirror(sample: Sample, box: Box, is_inside: np.ndarray, factors: tuple[int, int]) -> None:
    """The box is mirrored in the source's own pixels, so the page is still resampled only once."""
    image = warped_of(sample).with_upright_source()
    # A polygon's 0 is the edge of the page, but an image's 0 is the center of its first pixel.
    to_page = shift(0.5, 0.5) @ image.matrix @ shift(-0.5, -0.5)
    corners = np.array([[box.x, box.y], [box.x + box.width, box.y + box.height]])
    source_corners = np.sort(moved(corners, inverse_of(to_page)).round().clip(0), axis=0)
    (left, top), (right, bottom) = source_corners.astype(int).tolist()
    source = image.source.copy()
    region = source[top:bottom, left:right]
    if region.size == 0:
        return
    cv2.flip(image.source[top:bottom, left:right], _FLIP_CODE_BY_MIRROR[factors], region)
    sample["image"] = image.with_source(source)
    center_x, center_y = moved(source_corners, to_page).mean(axis=0).tolist()
    polygons = sample["polys"].copy()
    polygons[is_inside] = moved(polygons[is_inside], _around(center_x, center_y, scaling(*factors)))
    sample["polys"] = polygons


def _around(x: float, y: float, matrix: np.ndarray) -> np.ndarray:
    return shift(x, y) @ matrix @ shift(-x, -y)


@register_operator.add_built_in
@options
class RandomCropPolyInstances(Operator):
    """Crop a page at random around one of its polygons, without cutting through text.

    Reads: image (HxWxC), polys, ignore_tags.
    Writes: image, polys, ignore_tags, and texts if the sample has them.

    Settings:
        crop_ratio: the probability of a crop.
        min_side_ratio: the smallest width and height of a crop, as a share of the page's width and height.
    """

    needs = (DECODED, "polys", "ignore_tags")
    only_augments = True

    crop_ratio: Proportion = 5 / 8
    min_side_ratio: Proportion = 0.4

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        ignore_bad_polygons(sample, context)
        if len(sample["polys"]) == 0 or rng.random() >= self.crop_ratio:
            return sample
        width, height = size_of(sample)
        bounds = Bounds(np.floor(sample["polys"]).clip(0, (width - 1, height - 1)))
        chosen = rng.randrange(len(sample["polys"]))
        x, crop_width = self._pick_start_and_length(bounds.left, bounds.right, chosen, width, rng)
        y, crop_height = self._pick_start_and_length(bounds.top, bounds.bottom, chosen, height, rng)
        crop = Box(x, y, crop_width, crop_height)
        crop_page(sample, crop, bounds.within(*crop))
        sample["polys"] = sample["polys"].clip(0, np.array([crop_width, crop_height], np.float32))
        return sample

    def _pick_start_and_length(
        self, firsts: np.ndarray, lasts: np.ndarray, chosen: int, length: int, rng: Random
    ) -> tuple[int, int]:
        """`firsts` and `lasts` have the first and the last pixel of each polygon, along one axis."""
        starts = firsts - _CLEARANCE
        stops = lasts + _CLEARANCE + 1
        is_free = free_positions(starts, stops, length)
        min_length = int(length * self.min_side_ratio)

        can_start = is_free.copy()
        can_start[max(0, min(int(starts[chosen]), length - min_length)) :] = False
        can_start[0] = True
        start = _pick_from_a_gap(can_start, rng)

        can_stop = is_free.copy()
        can_stop[: max(int(stops[chosen]), start + min_length)] = False
        can_stop[-1] = True
        return start, max(1, _pick_from_a_gap(can_stop, rng) - start)


def _pick_from_a_gap(is_allowed: np.ndarray, rng: Random) -> int:
    """A gap is a run of allowed positions. A narrow gap is as likely as a wide one."""
    padded = np.concatenate([[False], is_allowed, [False]])
    gaps = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
    start, stop = rng.choice(gaps)
    return rng.randrange(start, stop)


@options
class _FillsTheCanvas(Operator):
    """An operator that moves a page onto a larger canvas.

    Settings:
        pad_with_fixed_color: whether the canvas around the page has one color. Otherwise it shows a small random part
            of the page, enlarged.
        pad_value: that color, with a level for each channel.
    """

    needs = (DECODED, "polys")

    pad_with_fixed_color: bool = False
    pad_value: tuple[Level, Level, Level] = (0, 0, 0)

    def _move(self, sample: Sample, matrix: np.ndarray, canvas: Box, rng: Random) -> None:
        image = warped_of(sample)
        move_polygons(sample, matrix)
        if self.pad_with_fixed_color:
            sample["image"] = image.mapped(matrix, canvas.width, canvas.height, self.pad_value)
            return
        backdrop = _pick_backdrop(image, rng)
        enlarge = resize_matrix(backdrop.shape[1], backdrop.shape[0], canvas.width, canvas.height)
        outline = moved(outline_of_image(image.width, image.height), matrix)
        sample["image"] = image.mapped(matrix, canvas.width, canvas.height).with_backdrop(backdrop, enlarge, outline)


def _pick_backdrop(image: WarpedImage, rng: Random) -> np.ndarray:
    x = int(rng.random() * _MAX_BACKDROP_START * image.width)
    y = int(rng.random() * _MAX_BACKDROP_START * image.height)
    width = max(1, image.width // _BACKDROP_DIVISOR)
    height = max(1, image.height // _BACKDROP_DIVISOR)
    return image.cropped(x, y, width, height).compute()


@register_operator.add_built_in
@options
class RandomRotatePolyInstances(_FillsTheCanvas):
    """Turn a page by a random angle, on a canvas that is just large enough for it.

    Reads: image (HxWxC), polys.
    Writes: image, polys.

    Settings:
        rotate_ratio: the probability of a turn.
        max_angle: the largest angle in either direction, in degrees.
    """

    only_augments = True

    rotate_ratio: Proportion = 0.5
    max_angle: NonNegativeFloat = 10

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() >= self.rotate_ratio:
            return sample
        width, height = size_of(sample)
        angle = rng.uniform(-self.max_angle, self.max_angle)
        sine = abs(math.sin(math.radians(angle)))
        cosine = abs(math.cos(math.radians(angle)))
        canvas = Box(0, 0, int(width * cosine + height * sine), int(width * sine + height * cosine))
        to_the_middle = shift(int((canvas.width - width) / 2), int((canvas.height - height) / 2))
        matrix = to_the_middle @ _around(width / 2, height / 2, rotation(angle))
        self._move(sample, matrix, canvas, rng)
        return sample


@register_operator.add_built_in
@options
class SquareResizePad(_FillsTheCanvas):
    """Resize a page to a square. The page is either stretched, or keeps its aspect ratio and lies in the middle.

    Reads: image (HxWxC), polys.
    Writes: image (target_size x target_size x C), polys.

    Settings:
        target_size: the square's side, in pixels.
        pad_ratio: the probability that the page keeps its aspect ratio.
    """

    target_size: PositiveInt
    pad_ratio: Proportion = 0.6

    def apply(self, sample: Sample, context: Context) -> Sample:
        side = self.target_size
        width, height = size_of(sample)
        is_stretched = context.rng.random() >= self.pad_ratio
        if is_stretched or width == height:
            resize_page(sample, side, side)
            return sample
        long_side = max(width, height)
        resize_page(sample, width * side // long_side, height * side // long_side)
        width, height = size_of(sample)
        x, y = (side - width) // 2, (side - height) // 2
        self._move(sample, shift(x, y), Box(0, 0, side, side), context.rng)
        return sample
