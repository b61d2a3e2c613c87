"""Random crops of a page."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
import shapely
from pydantic import NonNegativeInt, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.pages import PAGE_KEYS, Bounds, as_polygons, keep_polygons, move_polygons, training_polygons
from ppdata.pixels.lazy.arrays import as_array
from ppdata.pixels.lazy.maps import Filled
from ppdata.pixels.lazy.warped import WarpedImage, scaling, shift

Box = tuple[int, int, int, int]  # x, y, width, height

_MIN_CUT_AREA = 80
_MIN_CUT_HEIGHT = 0.35  # of the text's


@options
class _PageCrop(Operator):
    needs = (DECODED, *PAGE_KEYS)
    only_augments = True

    size: tuple[PositiveInt, PositiveInt] = (640, 640)  # width, height
    max_tries: NonNegativeInt = 10
    min_crop_side_ratio: Proportion = 0.1
    keep_ratio: bool = True

    def _fitted(self, box: Box, scale: float) -> tuple[int, int]:
        return (max(1, int(box[2] * scale)), max(1, int(box[3] * scale))) if self.keep_ratio else self.size

    def _cut(self, data: Sample, box: Box, place: Box) -> None:
        """Show `box` of the page at `place` in the output."""
        x, y, width, height = place
        data["image"] = warped_of(data).cropped(*box).resized(width, height).padded(x, y, *self.size)
        move_polygons(data, shift(x, y) @ scaling(width / box[2], height / box[3]) @ shift(-box[0], -box[1]))


@register_operator.add_built_in
@options
class EastRandomCropData(_PageCrop):
    """Crop along rows and columns that cross no text, and scale the crop to fit `size` (width, height)."""

    def apply(self, data: Sample, context: Context) -> Sample:
        polygons, ignored = training_polygons(data, context)
        image = warped_of(data)
        box = self._choose(Bounds(polygons[~ignored]), image.width, image.height, context.rng)
        keep_polygons(data, Bounds(polygons).touch(*box))
        self._cut(data, box, (0, 0, *self._fitted(box, min(self.size[0] / box[2], self.size[1] / box[3]))))
        return data

    def _choose(self, text: Bounds, width: int, height: int, rng: Random) -> Box:
        columns, rows = _Gaps(text.left, text.right, width), _Gaps(text.top, text.bottom, height)
        least_width, least_height = (max(1, side * self.min_crop_side_ratio) for side in (width, height))
        for _ in range(self.max_tries if len(text.left) and len(columns.free) and len(rows.free) else 0):
            (left, right), (top, bottom) = columns.draw_two(rng), rows.draw_two(rng)
            box = left, top, right - left, bottom - top
            if box[2] >= least_width and box[3] >= least_height and text.touch(*box).any():
                return box
        return 0, 0, width, height


class _Gaps:
    """The places along one axis that are clear of text.

    Two oddities of PaddleOCR's shape its crops, so they stay: text that starts before the page blocks nothing, and
    the last gap is not used if there are two others.
    """

    def __init__(self, starts: np.ndarray, stops: np.ndarray, length: int) -> None:
        is_free = np.ones(length, bool)
        for start, stop in np.rint([starts, stops]).astype(int).T.tolist():
            is_free[start:stop] = False
        self.free = np.flatnonzero(is_free)
        self._ends = [0, *(np.flatnonzero(np.diff(self.free) > 1) + 1).tolist()]
        if len(self._ends) < 3:
            self._ends = [0, len(self.free)]

    def draw_two(self, rng: Random) -> list[int]:
        gaps = [rng.randrange(len(self._ends) - 1) for _ in range(2)]
        return sorted(self.free.item(rng.randrange(self._ends[gap], self._ends[gap + 1])) for gap in gaps)


@register_operator.add_built_in
@options
class RandomCrop(_PageCrop):
    """Crop anywhere that keeps some text, cutting the polygons; shrink to `size` if need be; and pad at random."""

    def apply(self, data: Sample, context: Context) -> Sample:
        rng = context.rng
        polygons, ignored = training_polygons(data, context)
        image, bounds = warped_of(data), Bounds(polygons)
        box, kept, pieces = (0, 0, image.width, image.height), ~ignored, {}
        for _ in range(self.max_tries if kept.any() else 0):
            (x, width), (y, height) = self._span(image.width, 0, rng), self._span(image.height, 1, rng)
            tried = x, y, width, height
            whole = bounds.within(*tried) & ~ignored
            crossing = np.flatnonzero(bounds.touch(*tried) & ~whole & ~ignored)
            pieces = _legible_pieces(polygons, crossing, tried)
            if pieces or whole.any():
                box, kept = tried, whole
                break
        if pieces:
            kept[list(pieces)] = True
            data["polys"] = as_polygons([pieces.get(at, polygon) for at, polygon in enumerate(polygons)])
        keep_polygons(data, kept | (ignored & bounds.touch(*box)))
        width, height = self._fitted(box, min(1, self.size[0] / box[2], self.size[1] / box[3]))
        self._cut(
            data, box, (rng.randint(0, self.size[0] - width), rng.randint(0, self.size[1] - height), width, height)
        )
        data["polys"] = data["polys"].clip(0, np.array(self.size, np.float32))
        return data

    def _span(self, side: int, axis: int, rng: Random) -> tuple[int, int]:
        least = max(1, min(int(side * self.min_crop_side_ratio), self.size[axis]))
        length = min(side, rng.randint(least, 3 * self.size[axis]))
        return rng.randint(0, side - length), length


def _legible_pieces(polygons: np.ndarray, crossing: np.ndarray, box: Box) -> dict[int, np.ndarray]:
    """What `box` leaves of the polygons that cross its edge, where that is still enough to read."""
    if not len(crossing):
        return {}
    x, y, width, height = box
    shapes = shapely.make_valid(shapely.polygons(polygons[crossing]))
    pieces = {}
    for at, cut in zip(
        crossing.tolist(), shapely.intersection(shapes, shapely.box(x, y, x + width, y + height)), strict=True
    ):
        if not isinstance(cut, shapely.Polygon):
            cut = max(shapely.get_parts(cut), key=shapely.area, default=shapely.Polygon())
        if not isinstance(cut, shapely.Polygon) or len(piece := shapely.get_coordinates(cut.exterior)[:-1]) < 4:
            continue
        piece = _at_most_four_corners(piece.astype(np.float32))
        least = _MIN_CUT_HEIGHT * min(cv2.minAreaRect(polygons[at])[1])
        if len(piece) < 3 or cv2.contourArea(piece) < _MIN_CUT_AREA or min(cv2.minAreaRect(piece)[1]) < least:
            continue
        if len(piece) == 3 or np.hypot(*(piece - piece[[3, 0, 1, 2]]).T).min() >= least:
            pieces[at] = piece
    return pieces


def _at_most_four_corners(outline: np.ndarray) -> np.ndarray:
    best = outline
    low, high = 0.0, cv2.arcLength(outline, True) / 2
    while len(outline) > 4 and high - low > 0.01:
        simpler = cv2.approxPolyDP(outline, (low + high) / 2, True)
        if len(simpler) <= 4:
            best, high = simpler.reshape(-1, 2), (low + high) / 2
        else:
            low = (low + high) / 2
    return best


@register_operator.add_built_in
@options
class RandomCropImgMask(Operator):
    """Crop `crop_keys` alike to `size` (height, width): with probability `p` anywhere, else near `main_key`'s text."""

    size: tuple[PositiveInt, PositiveInt]
    main_key: str
    crop_keys: list[str]
    p: Proportion = 3 / 8

    def needed_keys(self) -> Sequence[str]:
        return [DECODED, self.main_key]

    def apply(self, data: Sample, context: Context) -> Sample:
        rng, (height, width), mask = context.rng, self.size, data[self.main_key]
        image = warped_of(data)
        x, y, text_width, text_height = mask.bounds() if isinstance(mask, Filled) else _bounds(as_array(mask))
        if text_width and rng.random() > self.p:
            left, top = _near(x, text_width, width, rng), _near(y, text_height, height, rng)
        else:
            left, top = rng.randint(0, max(0, image.width - width)), rng.randint(0, max(0, image.height - height))
        box = left, top, min(width, image.width - left), min(height, image.height - top)
        rows, columns = slice(top, top + height), slice(left, left + width)
        for key in data.keys() & self.crop_keys:
            if isinstance(value := data[key], WarpedImage | Filled):
                data[key] = value.cropped(*box)
            else:
                value = as_array(value)
                has_channels_first = value.ndim == 3 and np.argmin(value.shape) == 0
                data[key] = value[:, rows, columns] if has_channels_first else value[rows, columns]
        if "image" in self.crop_keys:
            move_polygons(data, shift(-left, -top))
        return data


def _bounds(mask: np.ndarray) -> Sequence[int]:
    return cv2.boundingRect((mask > 0).view(np.uint8))


def _near(start: int, extent: int, size: int, rng: Random) -> int:
    first, last = max(0, start - size), max(0, start + extent - 1 - size)
    return rng.randint(first, last) if first < last else 0
