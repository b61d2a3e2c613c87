"""Random crops of a page and its polygons."""

from random import Random
from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.cutting import Box, legible_pieces
from ppdata.imaug.det.pages import PAGE_KEYS, Bounds, as_polygons, keep_polygons, move_polygons, training_polygons
from ppdata.pixels.lazy.warped import scaling, shift

_MAX_CROP_TO_OUTPUT_RATIO = 3  # A side of RandomCrop's crop is at most 3 times that side of the output.


@options
class _PageCrop(Operator):
    """A crop that is scaled and padded to a fixed size.

    Settings:
        size: the (width, height) of the output, in pixels.
        max_tries: how many crops are drawn at most. If none of them is good, the whole page is used.
        min_crop_side_ratio: the smallest width and height of a crop, as a share of the page's width and height.
        keep_ratio: whether the crop keeps its aspect ratio, and is padded with black. If false, it is stretched.
    """

    needs = (DECODED, *PAGE_KEYS)
    only_augments = True

    size: tuple[PositiveInt, PositiveInt] = (640, 640)
    max_tries: NonNegativeInt = 10
    min_crop_side_ratio: Proportion = 0.1
    keep_ratio: bool = True

    def _scale_to_fit(self, crop: Box) -> float:
        output_width, output_height = self.size
        return min(output_width / crop.width, output_height / crop.height)

    def _scaled_size(self, crop: Box, scale: float) -> tuple[int, int]:
        if not self.keep_ratio:
            return self.size
        return max(1, int(crop.width * scale)), max(1, int(crop.height * scale))

    def _show(self, sample: Sample, crop: Box, place: Box) -> None:
        """Show the part `crop` of the page at `place` in the output, and move the polygons with it."""
        image = warped_of(sample).cropped(*crop).resized(place.width, place.height)
        sample["image"] = image.padded(place.x, place.y, *self.size)
        resize = scaling(place.width / crop.width, place.height / crop.height)
        move_polygons(sample, shift(place.x, place.y) @ resize @ shift(-crop.x, -crop.y))


@register_operator.add_built_in
@options
class EastRandomCropData(_PageCrop):
    """Crop a page at random without cutting through text, and scale the crop to `size`.

    The edges of the crop are rows and columns that cross no text. A good crop holds some text that is not ignored.
    The crop is shrunk or enlarged to fit, and lies at the top left of the output. Polygons outside it are dropped.

    Reads: image (HxWxC), polys, texts, ignore_tags.
    Writes: image (of `size`), polys, texts, ignore_tags.
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        polygons, is_ignored = training_polygons(sample, context)
        image = warped_of(sample)
        crop = self._choose_crop(polygons[~is_ignored], image.width, image.height, context.rng)
        keep_polygons(sample, Bounds(polygons).touch(*crop))
        width, height = self._scaled_size(crop, self._scale_to_fit(crop))
        self._show(sample, crop, Box(0, 0, width, height))
        return sample

    def _choose_crop(self, polygons: np.ndarray, width: int, height: int, rng: Random) -> Box:
        whole_page = Box(0, 0, width, height)
        bounds = Bounds(polygons)
        columns = _Gaps(bounds.left, bounds.right, width)
        rows = _Gaps(bounds.top, bounds.bottom, height)
        if len(polygons) == 0 or columns.is_empty or rows.is_empty:
            return whole_page
        min_width = max(1, width * self.min_crop_side_ratio)
        min_height = max(1, height * self.min_crop_side_ratio)
        for _ in range(self.max_tries):
            left, right = columns.pick_two_positions(rng)
            top, bottom = rows.pick_two_positions(rng)
            crop = Box(left, top, right - left, bottom - top)
            is_large_enough = crop.width >= min_width and crop.height >= min_height
            if is_large_enough and bounds.touch(*crop).any():
                return crop
        return whole_page


class _Gaps:
    """The rows, or the columns, that cross no text. A gap is a run of such positions.

    PaddleOCR has two oddities here. We keep them, because they change which crops a model sees:

    - Text that starts before the page's edge blocks no position.
    - If there are three or more gaps, the last one is never used.
    """

    def __init__(self, text_starts: np.ndarray, text_stops: np.ndarray, length: int) -> None:
        is_free = np.ones(length, bool)
        for start, stop in np.rint([text_starts, text_stops]).astype(int).T.tolist():
            is_free[start:stop] = False
        self._positions = np.flatnonzero(is_free)
        self.is_empty = len(self._positions) == 0
        later_gap_starts = np.flatnonzero(np.diff(self._positions) > 1) + 1
        # Gap n is `_positions[_borders[n] : _borders[n + 1]]`.
        self._borders = [0, *later_gap_starts.tolist()]
        if len(self._borders) < 3:  # One or two gaps count as a single gap.
            self._borders = [0, len(self._positions)]

    def pick_two_positions(self, rng: Random) -> list[int]:
        """Draw two gaps, and then a position in each. The smaller position comes first."""
        gap_count = len(self._borders) - 1
        gaps = [rng.randrange(gap_count), rng.randrange(gap_count)]
        indices = [rng.randrange(self._borders[gap], self._borders[gap + 1]) for gap in gaps]
        return sorted(self._positions.item(index) for index in indices)


class _Choice(NamedTuple):
    """A crop, and what it leaves of the polygons that are not ignored."""

    crop: Box
    is_whole: np.ndarray  # for each polygon, whether it is kept without a cut
    pieces: dict[int, np.ndarray]  # the polygons that are cut and kept, by their index


@register_operator.add_built_in
@options
class RandomCrop(_PageCrop):
    """Crop a page anywhere, cutting the polygons at the crop's edge, and place the crop at random in `size`.

    A good crop holds some text that is not ignored. A cut polygon is kept if enough of it is left to read: 80 square
    pixels, and 35% of the text's height. A side of the crop is at most 3 times that side of `size`. With `keep_ratio`,
    a crop that is too large is shrunk, but a small crop is not enlarged.

    Reads: image (HxWxC), polys, texts, ignore_tags.
    Writes: image (of `size`), polys, texts, ignore_tags.

    Settings:
        min_crop_side_ratio: the smallest width and height of a crop, as a share of the page's width and height.
            A side that is as long as that side of `size` is always allowed.
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        polygons, is_ignored = training_polygons(sample, context)
        image = warped_of(sample)
        bounds = Bounds(polygons)
        crop, is_whole, pieces = self._choose_crop(polygons, bounds, ~is_ignored, image.width, image.height, rng)

        is_kept = is_whole | (is_ignored & bounds.touch(*crop))
        if pieces:
            is_kept[list(pieces)] = True
            sample["polys"] = as_polygons([pieces.get(index, polygon) for index, polygon in enumerate(polygons)])
        keep_polygons(sample, is_kept)

        width, height = self._scaled_size(crop, min(1, self._scale_to_fit(crop)))
        output_width, output_height = self.size
        x = rng.randint(0, output_width - width)
        y = rng.randint(0, output_height - height)
        self._show(sample, crop, Box(x, y, width, height))
        sample["polys"] = sample["polys"].clip(0, np.array(self.size, np.float32))
        return sample

    def _choose_crop(
        self, polygons: np.ndarray, bounds: Bounds, is_text: np.ndarray, page_width: int, page_height: int, rng: Random
    ) -> _Choice:
        whole_page = _Choice(Box(0, 0, page_width, page_height), is_text, {})
        if not is_text.any():
            return whole_page
        output_width, output_height = self.size
        for _ in range(self.max_tries):
            x, width = self._pick_start_and_length(page_width, output_width, rng)
            y, height = self._pick_start_and_length(page_height, output_height, rng)
            crop = Box(x, y, width, height)
            is_whole = is_text & bounds.within(*crop)
            is_cut = is_text & bounds.touch(*crop) & ~is_whole
            pieces = legible_pieces(polygons, np.flatnonzero(is_cut), crop)
            if pieces or is_whole.any():
                return _Choice(crop, is_whole, pieces)
        return whole_page

    def _pick_start_and_length(self, page_side: int, output_side: int, rng: Random) -> tuple[int, int]:
        min_length = min(int(page_side * self.min_crop_side_ratio), output_side)
        length = rng.randint(max(1, min_length), _MAX_CROP_TO_OUTPUT_RATIO * output_side)
        length = min(length, page_side)
        return rng.randint(0, page_side - length), length
