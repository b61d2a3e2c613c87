"""What EAST (Zhou et al., 2017) learns from."""

from random import Random

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_before_resize
from ppdata.imaug.common.output import IMAGENET_LEVELS
from ppdata.imaug.det.geometry.quads import (
    CORNERS,
    edges_of,
    lengths_of,
    outline_of,
    quads_around,
    unit_vectors,
)
from ppdata.imaug.det.page_moves import (
    MAX_DRAWS,
    Crop,
    Gaps,
    clip_polygons,
    crop_page,
    has_text,
    has_text_in,
    ignore_bad_polygons,
    ignore_counterclockwise_polygons,
    scale_page,
    size_of,
    turn_page,
    whole_page_of,
)
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.pixels.lazy.sparse import Widened, cover, filled

_STRIDE = 4  # The maps have every fourth row and column of the image.
_TURN_PROBABILITY = 0.5
_MAX_CROP_TRIES = 50
_SHRINK_RATIO = 0.3  # A corner moves by this share of its shorter edge, along each of its edges.
# These have one entry for each corner.
_PREVIOUS_EDGE = np.array([3, 0, 1, 2])
_NEIGHBOR_ALONG_THE_WIDTH = np.array([1, 0, 3, 2])
_NEIGHBOR_ALONG_THE_HEIGHT = np.array([3, 2, 1, 0])


@register_operator.add_built_in
@options
class EASTProcessTrain(Operator):
    """Crop, turn, resize and normalize a page at random, and draw EAST's targets.

    Half of the pages are turned by 90, 180 or 270 degrees. The crop cuts no text. It is resized to fit a square, and
    lies at its top left. If a crop holds only ignored polygons, another one is picked.

    A polygon with more than four points is replaced by the smallest turned box around it. One with four points that
    run counterclockwise is ignored, as in PaddleOCR.

    Reads: image (uint8, HxWx3), polys, ignore_tags.
    Writes: image (float32, 3xSxS), polys, ignore_tags, and three float32 maps with a quarter of the image's side.
        score_map (1 channel) is 1 on the shrunk polygons. geo_map (9 channels) has a pixel's (x, y) minus that of each
        corner of its polygon, and then 1 divided by the shortest edge. training_mask (1 channel) is 0 on ignored
        polygons.

    Settings:
        image_shape: the square's side S is the second number, in pixels.
        background_ratio: how often a crop without any text is tried.
        min_crop_side_ratio: the smallest width and height of a crop, as a share of the page's width and height.
        min_text_size: a polygon is ignored if one of its edges has fewer pixels than this, after the resize.
    """

    needs = (DECODED, "polys", "ignore_tags")
    makes = ("score_map", "geo_map", "training_mask")
    needs_clockwise_polygons = True

    image_shape: tuple[PositiveInt, PositiveInt] = (512, 512)
    background_ratio: Proportion = 0.125
    min_crop_side_ratio: Proportion = 0.1
    min_text_size: NonNegativeFloat = 10

    def apply(self, sample: Sample, context: Context) -> Sample:
        ignore_bad_polygons(sample, context)
        if sample["polys"].shape[1] != CORNERS:
            sample["polys"] = quads_around([outline_of(polygon) for polygon in sample["polys"]])
        ignore_counterclockwise_polygons(sample, context)
        clip_polygons(sample)
        crop_page(sample, *self._pick_crop(sample, context.rng))
        if context.rng.random() < _TURN_PROBABILITY:
            turn_page(sample, context.rng.randint(1, 3))
        side = self.image_shape[1]
        scale_page(sample, side / max(size_of(sample)))
        pixels, extent = color_image_before_resize(sample, self)
        sample["image"] = NormalizedImage(pixels, IMAGENET_LEVELS, size=(side, side), extent=extent)
        self.add_targets(sample)
        return sample

    def _pick_crop(self, page: Sample, rng: Random) -> Crop:
        """A random crop that holds a text to learn, or that is only background.

        PaddleOCR scales the page at random before this. That makes no crop more or less likely.
        """
        width, height = size_of(page)
        min_size = (width * self.min_crop_side_ratio, height * self.min_crop_side_ratio)
        gaps = Gaps(page["polys"], width, height)
        for _ in range(MAX_DRAWS):
            wants_background = rng.random() < self.background_ratio or not has_text(page)
            crop = gaps.pick_crop(min_size, _MAX_CROP_TRIES, not wants_background, rng) or whole_page_of(page)
            is_good = not crop.holds.any() if wants_background else has_text_in(crop, page)
            if is_good:
                return crop
        return whole_page_of(page)

    def add_targets(self, page: Sample) -> None:
        """Draw the maps for polygons that already lie in the square."""
        size = (self.image_shape[1], self.image_shape[1])
        quads = page["polys"]
        edge_lengths = lengths_of(edges_of(quads))
        shortest_edges = edge_lengths.min(axis=1)
        is_ignored = page["ignore_tags"] | (shortest_edges < self.min_text_size)
        # Ignored polygons get targets too, as in PaddleOCR. The mask hides them.
        covered = cover(size, _shrunk(quads, edge_lengths).astype(np.int32), _STRIDE)
        steps = covered.points[:, np.newaxis] - quads.take(covered.owners, axis=0)
        weights = 1 / np.maximum(shortest_edges[covered.owners], 1)
        ignored_pixels = filled(size, quads[is_ignored].astype(np.int32))[np.newaxis, ::_STRIDE, ::_STRIDE]
        page["ignore_tags"] = is_ignored
        page["score_map"] = covered.as_map(np.ones((len(weights), 1)))
        page["geo_map"] = covered.as_map(np.column_stack([steps.reshape(-1, 2 * CORNERS), weights]))
        page["training_mask"] = Widened(1 - ignored_pixels, np.float32)


def _shrunk(quads: np.ndarray, edge_lengths: np.ndarray) -> np.ndarray:
    """Shorten each quad's two long edges, and then its two short edges."""
    top, right, bottom, left = edge_lengths.T
    is_wide = (top + bottom > left + right)[:, np.newaxis]
    distances = _SHRINK_RATIO * np.minimum(edge_lengths, edge_lengths.take(_PREVIOUS_EDGE, axis=1))
    rows = np.arange(len(quads))[:, np.newaxis]
    along_the_long_edges = np.where(is_wide, _NEIGHBOR_ALONG_THE_WIDTH, _NEIGHBOR_ALONG_THE_HEIGHT)
    along_the_short_edges = np.where(is_wide, _NEIGHBOR_ALONG_THE_HEIGHT, _NEIGHBOR_ALONG_THE_WIDTH)
    for neighbors in (along_the_long_edges, along_the_short_edges):
        quads = quads + unit_vectors(quads[rows, neighbors] - quads) * distances[..., np.newaxis]
    return quads
