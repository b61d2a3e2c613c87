"""What PGNet (Wang et al., 2021) learns from."""

from functools import partial
from random import Random
from typing import Literal, NamedTuple

import cv2
import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, Rejected
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import DECODED
from ppdata.imaug.det.geometry.bands import Band, border_map, sides_of, trimmed_band
from ppdata.imaug.det.geometry.quads import mean_sides, rounded, unit_vectors
from ppdata.imaug.det.page_moves import (
    check_polygons,
    clip_polygons,
    good_draws,
    has_text,
    ignore_counterclockwise_polygons,
)
from ppdata.imaug.det.pages import PAGE_KEYS
from ppdata.imaug.det.pgnet_labels import encode_words
from ppdata.imaug.det.pgnet_points import points_on_center_line, points_on_skeleton
from ppdata.imaug.det.square_pages import STRIDE, SquarePageOperator, training_mask
from ppdata.text.dictionary import DEFAULT_ENTRIES, Charset, read_dictionary

_SIDE = 512
_MAP_SIDE = _SIDE // STRIDE
_MAP_SIZE = (_MAP_SIDE, _MAP_SIDE)
_MIN_CHARACTERS = 2  # A shorter word is found, but is not read.
_WHITE = 255

# How the points of a word are moved at random.
_SIDEWAYS_RATIO = 0.2  # of the word's width
_CENTER_LINE_PROBABILITY = 0.2
_CENTER_LINE_RATIO = 0.3  # of the band's height
_MIN_BAND_HEIGHT = 3


class _Word(NamedTuple):
    indices: list[int]
    points: np.ndarray


@register_operator.add_built_in
@options
class PGProcessTrain(SquarePageOperator):
    """Stretch, resize and normalize a page at random, and make PGNet's targets for finding and reading its words.

    The image is made as by `SASTProcessTrain`, in a square of 512 pixels, and polygons are listed in the same way.
    If the dictionary has 36 characters, the texts are changed to lowercase. Unknown characters are stripped.

    PGNet's loss needs a word to read. So a page without a word of at least two known characters is a bad sample.

    Reads: image (uint8, HxWx3), polys, texts, ignore_tags.
    Writes: images and image (float32, 3x512x512), polys, texts, ignore_tags, five maps of 128x128, and three lists.
        tcl_maps is 1 on the band along each word's center, and tcl_label_maps has each word's number. border_maps (5
        channels) and training_masks are as for SAST. direction_maps (3) has the step (x, y) from one character to the
        next, and a weight. label_list (max_text_nums x max_text_length x 1) has the words' indices, padded with the
        dictionary's length. pos_list (max_text_nums x tcl_len x 3) has the points at which they are read: the page's
        row in its batch, y and x. pos_mask (max_text_nums x tcl_len x 1) is 1 for the points that are no padding.

    Settings:
        character_dict_path: the dictionary's file, with one character on each line.
        encoding: the text encoding of the dictionary's file.
        max_text_length: the most characters of a word. A longer word is found, but is not read.
        max_text_nums: the most words that are read on a page. If it has more, a random choice of them is read.
        tcl_len: the most points of a word.
        batch_size: it has no effect. The loader writes each page's row into pos_list.
        use_resize: whether the whole page is used. If this is true, `use_random_crop` has no effect.
        use_random_crop: whether the page is cropped, as by `SASTProcessTrain`.
        min_text_size: a word is left out if its width or its height has fewer pixels than this, after the resize.
        point_gather_mode: with `align`, the points lie on the skeleton of the band, as in PGNet's post-processing.
            Otherwise they lie on the word's center line.
    """

    needs = (DECODED, *PAGE_KEYS)
    makes = (
        "images",
        "tcl_maps",
        "tcl_label_maps",
        "border_maps",
        "direction_maps",
        "training_masks",
        "label_list",
        "pos_list",
        "pos_mask",
    )

    character_dict_path: ConfigPath
    encoding: Encoding = DEFAULT_ENCODING
    max_text_length: PositiveInt
    max_text_nums: PositiveInt
    tcl_len: PositiveInt
    batch_size: PositiveInt = 14
    use_resize: bool = True
    use_random_crop: bool = False
    min_text_size: NonNegativeFloat = 4
    point_gather_mode: Literal["align", "none", "None"] | None = None

    def __post_init__(self) -> None:
        characters = "".join(read_dictionary(self.character_dict_path, self.encoding))
        # Unlike PaddleOCR's other encoders, this one uses the first of two equal entries.
        # The later one becomes an empty entry, so that all others keep their indices.
        entries = [""] * len(characters)
        for character in set(characters):
            entries[characters.index(character)] = character
        self._charset = Charset(entries, folds_case=len(entries) == len(DEFAULT_ENTRIES))

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        check_polygons(sample, context)
        ignore_counterclockwise_polygons(sample, context)
        clip_polygons(sample)
        self._check_words(sample, context)
        draws = good_draws(sample, partial(self._augment, rng=rng))
        for page in self._with_whole_page_last(draws, sample, _SIDE):
            corner = self._draw_corner(page, _SIDE, rng)
            if self.add_targets(page, rng):
                page["images"] = self._finish_image(page, corner, _SIDE, rng)
                page["image"] = page["images"]  # This is the image that the polygons now fit.
                return page
        fix = "Cut the page into tiles, so that its words are larger in a square of 512 pixels."
        raise Rejected("every word of the page is too small", fix=fix)

    def _check_words(self, sample: Sample, context: Context) -> None:
        words = encode_words(sample, self._charset, context)
        too_long_count = sum(1 for indices in words if len(indices) > self.max_text_length)
        fix = f"Raise Global.max_text_length, which is {self.max_text_length}."
        if too_long_count:
            context.notes += (Note("words too long to read", f"{too_long_count} on this page", fix, too_long_count),)
        if not any(map(self._can_be_read, words)):
            fix = f"PGNet needs a word with 2 to {self.max_text_length} characters of the dictionary on each page."
            raise BadSample("no word to read", f"{sample['texts']!r:.200}", fix)

    def _can_be_read(self, indices: list[int]) -> bool:
        return _MIN_CHARACTERS <= len(indices) <= self.max_text_length

    def _augment(self, page: Sample, rng: Random) -> bool:
        """Stretch, crop and scale the page in place. Return whether the result is worth learning."""
        self._stretch(page, rng)
        if self.use_random_crop and not self.use_resize:
            self._crop(page, rng)
        return has_text(page) and self._scale_at_random(page, _SIDE, rng)

    def add_targets(self, page: Sample, rng: Random) -> bool:
        """Make the targets for polygons that already lie in the square. Return whether there is a word to read."""
        is_ignored = page["ignore_tags"]
        outlines, has_good_size = self._outlines_on_the_maps(page)
        labels = encode_words(page, self._charset, Context())  # `_check_words` has made the notes.
        band_map = np.zeros(_MAP_SIZE, np.uint8)
        numbers = np.zeros((1, *_MAP_SIZE), np.float32)
        directions = np.zeros((*_MAP_SIZE, 3))
        directions[..., 2] = 1
        bands = []
        words = []
        for outline, indices, is_learned in zip(outlines, labels, has_good_size, strict=True):
            if not (is_learned and indices):
                continue
            sides = sides_of(outline)
            quads = sides.quads()
            band = trimmed_band(sides)
            band_mask = _smooth_mask(band)
            bands.append(band)
            band_map |= band_mask
            cv2.fillPoly(numbers[0], list(rounded(quads)), (len(bands),))
            _draw_directions(directions, quads, len(indices))
            if self._can_be_read(indices):
                points = self._points_of(outline, band, band_mask, directions[..., :2], rng)
                if len(points):
                    words.append(_Word(indices, points))
        page["tcl_maps"] = (band_map[np.newaxis] != 0).astype(np.float32)
        page["tcl_label_maps"] = numbers
        page["border_maps"] = border_map(_MAP_SIZE, bands)
        page["direction_maps"] = directions.transpose(2, 0, 1)
        page["training_masks"] = training_mask(_MAP_SIZE, outlines, has_good_size & is_ignored)
        page["ignore_tags"] = is_ignored | ~has_good_size
        self._add_words(page, words, rng)
        return bool(words)

    def _points_of(
        self, outline: np.ndarray, band: Band, band_mask: np.ndarray, directions: np.ndarray, rng: Random
    ) -> np.ndarray:
        """The word's points, each moved a little at random."""
        _, heights = mean_sides(band.quads)
        band_height = max(1, float(heights.sum()) / len(heights))
        x_range = y_range = 0.0
        if self.point_gather_mode == "align":
            points = points_on_skeleton(band_mask, directions)
            first_x, last_x = band.quads[0, :, 0].tolist(), band.quads[-1, :, 0].tolist()
            # This is the mean of the band's upper and lower extent in x.
            width = (abs(last_x[1] - first_x[0]) + abs(last_x[2] - first_x[3])) // 2
            x_range = width * _SIDEWAYS_RATIO
            y_range = band_height
        else:
            points = points_on_center_line(outline, _MAP_SIZE)
            if rng.random() < _CENTER_LINE_PROBABILITY and band_height >= _MIN_BAND_HEIGHT:
                y_range = band_height * _CENTER_LINE_RATIO
        if len(points) > self.tcl_len:
            points = points[np.arange(self.tcl_len) * len(points) // self.tcl_len]
        points = points.astype(np.float64)
        points[:, 0] += (rng.random() - 0.5) * x_range
        points[:, 1] += [(rng.random() - 0.5) * y_range for _ in range(len(points))]
        return np.minimum(np.maximum(points.round(), 0), _MAP_SIDE - 1)

    def _add_words(self, page: Sample, words: list[_Word], rng: Random) -> None:
        """All three lists are float64, as in PaddleOCR."""
        if len(words) > self.max_text_nums:
            words = rng.sample(words, self.max_text_nums)
        labels = np.full((self.max_text_nums, self.max_text_length, 1), len(self._charset.entries), np.float64)
        positions = np.zeros((self.max_text_nums, self.tcl_len, 3))
        is_point = np.zeros((self.max_text_nums, self.tcl_len, 1))
        for number, (indices, points) in enumerate(words):
            labels[number, : len(indices), 0] = indices
            positions[number, : len(points), 1:] = points[:, ::-1]
            is_point[number, : len(points)] = 1
        page["label_list"] = labels
        page["pos_list"] = positions
        page["pos_mask"] = is_point


def _smooth_mask(band: Band) -> np.ndarray:
    """Draw a band at the image's size, and shrink it to the maps' size. Any value above 0 belongs to the band."""
    mask = np.zeros((_SIDE, _SIDE), np.uint8)
    cv2.fillPoly(mask, list(rounded(band.quads * STRIDE)), (_WHITE,))
    return cv2.resize(mask, _MAP_SIZE)


def _draw_directions(directions: np.ndarray, quads: np.ndarray, character_count: int) -> None:
    widths, heights = mean_sides(quads)
    character_width = max(1, float(widths.sum()) / character_count)
    weight = 1 / max(1, float(heights.sum()) / len(heights))
    steps = unit_vectors(quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]) * character_width
    for quad, (x, y) in zip(rounded(quads), steps.tolist(), strict=True):
        cv2.fillPoly(directions, [quad], (x, y, weight))
