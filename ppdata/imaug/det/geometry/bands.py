"""The band along a text's center, and its distances to the text's borders. SAST and PGNet both learn these.

Their labels list the points of the upper side from left to right, and then those of the lower side from right to left.
"""

from typing import NamedTuple

import numpy as np

from ppdata.imaug.det.geometry.quads import (
    TINY,
    cross,
    edges_of,
    joined,
    lengths_of,
    mean_sides,
    outline_of,
)
from ppdata.imaug.det.geometry.sides import LongSides, Sides
from ppdata.pixels.lazy.sparse import Covered, Sparse

_BAND_RATIO = 0.3  # of the text's height
_TRIMMED_RATIO = 0.15  # Each end of a band loses this share of the text's height.
_TALL_RATIO = 2
_ROUNDING_MARGIN = 1e-6
_MIN_SINE = 1e-6  # Two lines with a smaller angle count as parallel.


class Bands(NamedTuple):
    """The bands of a page's texts. A band is a row of quads. Each array has one entry for each such quad."""

    quads: np.ndarray
    text_quads: np.ndarray  # the quad of the whole text that it lies in
    owners: np.ndarray  # the number of its text


class Texts(NamedTuple):
    """A page's texts, each cut into a row of quads. The rows follow each other in `quads`."""

    quads: np.ndarray
    owners: np.ndarray  # for each quad, the number of its text
    firsts: np.ndarray  # for each text, the index of its first quad
    lasts: np.ndarray


def paired_outline(polygon: np.ndarray) -> np.ndarray:
    """An outline in which each upper point has a lower one. An odd number of points needs new ones for that."""
    outline = outline_of(polygon)
    if len(outline) % 2 == 0:
        return outline
    sides = LongSides(outline, _TALL_RATIO).divided(len(outline) // 2)
    runs_to_the_left = sides.top[0, 0] > sides.top[-1, 0]
    if runs_to_the_left:
        sides = sides.backwards()
    return sides.outline().astype(np.float32)


def sides_of(outline: np.ndarray) -> Sides:
    """The two halves of a paired outline."""
    half = len(outline) // 2
    return Sides(outline[:half], outline[: half - 1 : -1])


def cut_into_quads(outlines: list[np.ndarray]) -> Texts:
    """The outlines must be paired."""
    rows = [sides_of(outline).quads() for outline in outlines]
    counts = np.array([len(row) for row in rows], np.intp)
    ends = counts.cumsum()
    return Texts(joined(rows).astype(np.float64), np.arange(len(rows)).repeat(counts), ends - counts, ends - 1)


def center_band_of(outline: np.ndarray) -> np.ndarray:
    """The outline of the whole band, with its ends. The text's outline must be paired."""
    return sides_of(outline).narrowed(_BAND_RATIO).outline()


def trimmed_bands(texts: Texts) -> Bands:
    """The center bands without their ends, so that the bands of two neighboring words do not touch."""
    quads, owners, firsts, lasts = texts
    # Both have a column for each quad's left edge, and one for its right edge.
    edges = Sides(top=quads[:, :2], bottom=quads[:, :1:-1])
    band = edges.narrowed(_BAND_RATIO)
    heights = lengths_of(edges.bottom - edges.top)

    # These are distances along the upper sides of the bands, as if all bands lay in one row.
    lengths = lengths_of(band.top[:, 1] - band.top[:, 0])
    stops = lengths.cumsum()
    starts = stops - lengths
    end_heights = np.minimum(heights[firsts, 0], heights[lasts, 1])
    trimmed_lengths = _TRIMMED_RATIO * np.minimum(end_heights, stops[lasts] - starts[firsts])
    band_starts = (starts[firsts] + trimmed_lengths)[owners]
    band_stops = (stops[lasts] - trimmed_lengths)[owners]

    begins_in_time = starts < band_stops - _ROUNDING_MARGIN
    begins_in_time[firsts] = True  # So even a text without length has a band.
    is_kept = begins_in_time & (stops >= band_starts - _ROUNDING_MARGIN)
    # Where each quad's new left and right edges lie between its old ones, from 0 to 1.
    shares = np.column_stack([band_starts - starts, band_stops - starts]) / (lengths[:, np.newaxis] + TINY)
    shares = np.minimum(np.maximum(shares, 0), 1)[..., np.newaxis]
    top, bottom = (line[:, :1] + shares * (line[:, 1:] - line[:, :1]) for line in band)
    trimmed_quads = np.concatenate([top, bottom[:, ::-1]], axis=1).astype(np.float32)
    return Bands(trimmed_quads[is_kept], quads[is_kept], owners[is_kept])


def border_map(covered: Covered, bands: Bands) -> Sparse:
    """For each pixel of a band: the step (y, x) to the upper border, the step to the lower border, and a weight.

    Both steps run parallel to the left and right edges of the text's quad. `covered` has the pixels of `bands.quads`.
    """
    quads = bands.text_quads
    edges = edges_of(quads)
    left_angles = _angles_of(edges[:, 3])
    right_angles = _angles_of(-edges[:, 1])
    across = _directions_of((left_angles + right_angles) / 2)
    owners = covered.owners
    columns = []
    for corner in (0, 2):  # The upper border starts at corner 0, and the lower one at corner 2.
        along = _directions_of(_angles_of(edges[:, corner]))
        sines = cross(across, along)
        sines[np.abs(sines) < _MIN_SINE] = np.inf  # Parallel lines never meet, so the step is 0.
        to_the_corner = quads[:, corner].take(owners, axis=0) - covered.points
        lengths = cross(to_the_corner, along.take(owners, axis=0)) / sines.take(owners)
        columns.append(lengths[:, np.newaxis] * across[:, ::-1].take(owners, axis=0))
    weights = 2 / np.maximum(np.minimum(*mean_sides(quads)), 1)
    return covered.as_map(np.column_stack([*columns, weights[owners]]))


def _angles_of(vectors: np.ndarray) -> np.ndarray:
    return np.arctan2(vectors[:, 1], vectors[:, 0])


def _directions_of(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])
