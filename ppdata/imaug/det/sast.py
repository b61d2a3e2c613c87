"""What SAST (Wang et al., 2019) learns from."""

import math

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED
from ppdata.imaug.det.geometry.bands import border_map, center_band_of, cut_into_quads, trimmed_bands
from ppdata.imaug.det.geometry.quads import CORNERS, mean_sides, quads_around, rounded, width_and_height_of
from ppdata.imaug.det.page_moves import clip_polygons, ignore_bad_polygons, ignore_counterclockwise_polygons
from ppdata.imaug.det.square_pages import STRIDE, SquarePageOperator, training_mask
from ppdata.pixels.lazy.sparse import Sparse, cover

_TALL_RATIO = 1.5  # A quad that is this many times higher than wide holds a vertical text.
_COSINE_OF_A_CORNER = math.cos(math.radians(70))


@register_operator.add_built_in
@options
class SASTProcessTrain(SquarePageOperator):
    """Stretch, crop, resize and normalize a page at random, and draw SAST's targets.

    The crop cuts no text. As in PaddleOCR, a page is cropped only if all its polygons have four points. The page then
    gets a random size and place in a square. One page in twenty is blurred, one is made brighter, and one darker. The
    order of the channels is reversed, so BGR becomes RGB.

    If a crop holds only ignored polygons, or its short side fills less than half of the square, all the random choices
    are made again. If that never helps, the whole page is used.

    A polygon lists its upper side from left to right, and then its lower side from right to left. One with an
    even number of points that run counterclockwise is ignored.

    Reads: image (uint8, HxWx3), polys, ignore_tags.
    Writes: image (float32, 3xSxS), polys, ignore_tags, and five float32 maps with a quarter of the image's side.
        score_map (1 channel) is 1 on the band along each text's center. For the pixels of that band, border_map (5
        channels) leads to the upper and lower border, tvo_map (9) is the pixel's (x, y) minus that of each corner,
        and tco_map (3) is the same for the text's center. The last channel of each is a weight. training_mask (1) is
        0.15 on ignored polygons. As in PaddleOCR, a text that is too small or too large counts as background.

    Settings:
        image_shape: the square's side S is the second number, in pixels.
        min_crop_side_ratio: it has no effect, as in PaddleOCR.
    """

    needs = (DECODED, "polys", "ignore_tags")
    makes = ("score_map", "border_map", "training_mask", "tvo_map", "tco_map")

    image_shape: tuple[PositiveInt, PositiveInt] = (512, 512)
    min_crop_side_ratio: Proportion = 0.3

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        side = self.image_shape[1]
        ignore_bad_polygons(sample, context)
        ignore_counterclockwise_polygons(sample, context)
        clip_polygons(sample)
        page = next(self._pick_pages(sample, side, may_crop=True, rng=rng))
        corner = self._pick_corner(page, side, rng)
        page["image"] = self._finish_image(page, corner, side, rng)
        self.add_targets(page)
        return page

    def add_targets(self, page: Sample) -> None:
        """Draw the maps for polygons that already lie in the square."""
        side = self.image_shape[1] // STRIDE
        size = (side, side)
        is_ignored = page["ignore_tags"]
        outlines, has_good_size = self._outlines_on_the_maps(page)
        is_learned = has_good_size & ~is_ignored
        bands = trimmed_bands(cut_into_quads([outlines[index] for index in np.flatnonzero(is_learned)]))
        covered = cover(size, rounded(bands.quads))
        texts = [outlines[index] for index in np.flatnonzero(~is_ignored)]
        page["score_map"] = covered.as_map(np.ones((len(covered.owners), 1)))
        page["border_map"] = border_map(covered, bands)
        page["training_mask"] = training_mask(size, outlines, has_good_size & is_ignored)
        page["tvo_map"], page["tco_map"] = _corner_and_center_maps(size, texts)
        page["ignore_tags"] = is_ignored | ~has_good_size


def _corner_and_center_maps(size: tuple[int, int], texts: list[np.ndarray]) -> tuple[Sparse, Sparse]:
    """These use the whole center band, with its ends."""
    outlines = [_starting_with_a_long_side(outline) for outline in texts]
    covered = cover(size, [rounded(center_band_of(outline)) for outline in outlines])
    quads = quads_around(outlines)
    owners = covered.owners
    weights = 1 / np.maximum(np.minimum(*mean_sides(quads)), 1)[owners]
    from_corners = covered.points[:, np.newaxis] - np.minimum(np.maximum(quads, 0), size[0]).take(owners, axis=0)
    from_center = covered.points - (quads.sum(axis=1) / CORNERS).take(owners, axis=0)
    corner_map = covered.as_map(np.column_stack([from_corners.reshape(-1, 2 * CORNERS), weights]))
    return corner_map, covered.as_map(np.column_stack([from_center, weights]))


def _starting_with_a_long_side(outline: np.ndarray) -> np.ndarray:
    """If the text is vertical, start at the second point, so that the first edge is a long one."""
    if len(outline) == CORNERS:
        width, height = width_and_height_of(outline)
        is_vertical = height > _TALL_RATIO * width
    else:
        (first_x, first_y), (second_x, second_y) = (outline[1:3] - outline[:2]).tolist()
        turn = math.atan2(second_y, second_x) - math.atan2(first_y, first_x)
        is_vertical = math.cos(turn) < _COSINE_OF_A_CORNER
    return np.roll(outline, -1, axis=0) if is_vertical else outline
