"""What PGNet (Wang et al., 2021) learns from."""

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
from ppdata.imaug.det.geometry.bands import Texts, border_map, cut_into_quads, trimmed_bands
from ppdata.imaug.det.geometry.quads import mean_sides, rounded, unit_vectors
from ppdata.imaug.det.page_moves import clip_polygons, ignore_bad_polygons, ignore_counterclockwise_polygons
from ppdata.imaug.det.pages import PAGE_KEYS
from ppdata.imaug.det.pgnet_labels import encode_words
from ppdata.imaug.det.pgnet_points import points_on_center_line, points_on_skeleton
from ppdata.imaug.det.square_pages import STRIDE, SquarePageOperator, training_mask
from ppdata.pixels.lazy.sparse import cover
from ppdata.text.dictionary import Charset, read_dictionary

_SIDE = 512
_MAP_SIDE = _SIDE // STRIDE
_MAP_SIZE = (_MAP_SIDE, _MAP_SIDE)
_MIN_CHARACTERS = 2  # A shorter word gets targets for detection, but none for recognition.
_WHITE = 255

# How the points of a word are moved at random.
_SIDEWAYS_RATIO = 0.2  # of the word's width
_CENTER_LINE_PROBABILITY = 0.2
_CENTER_LINE_RATIO = 0.3  # of the band's height
_MIN_BAND_HEIGHT = 3


class _Word(NamedTuple):
    indices: list[int]
    points: np.ndarray


class _Band:
    """The band along one word's center."""

    def __init__(self, quads: np.ndarray, heights: list[float]) -> None:
        self.quads = quads
        self.height = max(1, sum(heights) / len(heights))
        self.mask = _smooth_mask(quads)


@register_operator.add_built_in
@options
class PGProcessTrain(SquarePageOperator):
    """Stretch, resize and normalize a page at random, and make PGNet's targets for finding and reading its words.

    The image is made as by `SASTProcessTrain`, in a square of 512 pixels, and polygons are listed in the same way.
    If the dictionary has no capitals, the texts are changed to lowercase. Unknown characters are stripped. A word
    without any known character gets no targets, and so counts as background, as in PaddleOCR.

    PGNet's loss needs a word to read. So a page without a word of at least two known characters is a bad sample.

    Reads: image (uint8, HxWx3), polys, texts, ignore_tags.
    Writes: images and image (float32, 3x512x512), polys, texts, ignore_tags, five maps of 128x128, and three lists.
        tcl_maps is 1 on the band along each word's center, and tcl_label_maps has each word's number. border_maps (5
        channels) and training_masks are as for SAST. direction_maps (3) has the step (x, y) from one character to the
        next, and a weight. label_list (max_text_nums x max_text_length x 1) has each word's characters as indices of
        the dictionary, padded with its length. pos_list (max_text_nums x tcl_len x 3) has the points at which they are
        read: the page's row in its batch, y and x. pos_mask (max_text_nums x tcl_len x 1) is 1 for the points that are
        no padding.

    Settings:
        character_dict_path: the dictionary's file, with one character on each line.
        encoding: the text encoding of the dictionary's file.
        max_text_length: the most characters of a word. A longer word gets only the targets for detection.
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
        has_capitals = characters != characters.lower()
        self._charset = Charset(entries, folds_case=not has_capitals)

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        ignore_bad_polygons(sample, context)
        ignore_counterclockwise_polygons(sample, context)
        clip_polygons(sample)
        self._check_words(sample, context)
        may_crop = self.use_random_crop and not self.use_resize
        for page in self._pick_pages(sample, _SIDE, may_crop, rng):
            corner = self._pick_corner(page, _SIDE, rng)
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

    def add_targets(self, page: Sample, rng: Random) -> bool:
        """Make the targets for polygons that already lie in the square. Return whether there is a word to read."""
        is_ignored = page["ignore_tags"]
        outlines, has_good_size = self._outlines_on_the_maps(page)
        labels = encode_words(page, self._charset, Context())  # `_check_words` has made the notes.
        learned = [index for index in np.flatnonzero(has_good_size).tolist() if labels[index]]
        texts = cut_into_quads([outlines[index] for index in learned])
        bands = trimmed_bands(texts)
        _, band_heights = mean_sides(bands.quads)
        text_quads = rounded(texts.quads)
        quad_directions = _directions_of(texts, [len(labels[index]) for index in learned])
        band_map = np.zeros(_MAP_SIZE, np.uint8)
        numbers = np.zeros((1, *_MAP_SIZE), np.float32)
        directions = np.zeros((*_MAP_SIZE, 3))
        directions[..., 2] = 1
        words = []
        for number, index in enumerate(learned):
            own_quads = slice(texts.firsts[number], texts.lasts[number] + 1)
            cv2.fillPoly(numbers[0], list(text_quads[own_quads]), (number + 1,))
            for quad, direction in zip(text_quads[own_quads], quad_directions[own_quads], strict=True):
                cv2.fillPoly(directions, [quad], direction)
            is_own = bands.owners == number
            band = _Band(bands.quads[is_own], band_heights[is_own].tolist())
            band_map |= band.mask
            if self._can_be_read(labels[index]):
                points = self._points_of(outlines[index], band, directions[..., :2], rng)
                if len(points):
                    words.append(_Word(labels[index], points))
        page["tcl_maps"] = (band_map[np.newaxis] != 0).astype(np.float32)
        page["tcl_label_maps"] = numbers
        page["border_maps"] = border_map(cover(_MAP_SIZE, rounded(bands.quads)), bands)
        page["direction_maps"] = directions.transpose(2, 0, 1)
        page["training_masks"] = training_mask(_MAP_SIZE, outlines, has_good_size & is_ignored)
        page["ignore_tags"] = is_ignored | ~has_good_size
        self._add_words(page, words, rng)
        return bool(words)

    def _points_of(self, outline: np.ndarray, band: _Band, directions: np.ndarray, rng: Random) -> np.ndarray:
        """The word's points, each moved a little at random."""
        x_range = y_range = 0.0
        if self.point_gather_mode == "align":
            points = points_on_skeleton(band.mask, directions)
            first_x, last_x = band.quads[0, :, 0].tolist(), band.quads[-1, :, 0].tolist()
            # This is the mean of the band's upper and lower extent in x.
            width = (abs(last_x[1] - first_x[0]) + abs(last_x[2] - first_x[3])) // 2
            x_range = width * _SIDEWAYS_RATIO
            y_range = band.height
        else:
            points = points_on_center_line(outline, _MAP_SIZE)
            if rng.random() < _CENTER_LINE_PROBABILITY and band.height >= _MIN_BAND_HEIGHT:
                y_range = band.height * _CENTER_LINE_RATIO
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


def _smooth_mask(quads: np.ndarray) -> np.ndarray:
    """Draw a band at the image's size, and shrink it to the maps' size. Any value above 0 belongs to the band."""
    large_quads = rounded(quads * STRIDE)
    # Only the box around the band is drawn and shrunk.
    x, y, width, height = cv2.boundingRect(large_quads.reshape(-1, 2) // STRIDE)
    left, top = max(x, 0), max(y, 0)
    mask = np.zeros(_MAP_SIZE, np.uint8)
    box = mask[top : y + height, left : x + width]
    if box.size:
        large_box = np.zeros((STRIDE * box.shape[0], STRIDE * box.shape[1]), np.uint8)
        cv2.fillPoly(large_box, list(large_quads), (_WHITE,), offset=(-STRIDE * left, -STRIDE * top))
        box[...] = cv2.resize(large_box, box.shape[::-1])
    return mask


def _directions_of(texts: Texts, character_counts: list[int]) -> list[list[float]]:
    """For each quad: the step (x, y) from one character to the next, and 1 divided by its text's height."""
    quads, owners = texts.quads, texts.owners
    widths, heights = mean_sides(quads)
    character_widths = np.maximum(1, np.bincount(owners, widths) / character_counts)
    text_heights = np.maximum(1, np.bincount(owners, heights) / np.bincount(owners))
    forward = unit_vectors(quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3])
    return np.column_stack([forward * character_widths[owners, np.newaxis], 1 / text_heights[owners]]).tolist()
