"""The band along a text's center, and its distances to the text's borders. SAST and PGNet both learn these.

Their labels list the points of the upper side from left to right, and then those of the lower side from right to left.
"""

from typing import NamedTuple

import numpy as np

from ppdata.imaug.det.geometry.quads import (
    cross,
    edges_of,
    joined,
    lengths_of,
    mean_sides,
    outline_of,
    rounded,
)
from ppdata.imaug.det.geometry.sides import LongSides, Sides, distances_along, points_along
from ppdata.pixels.lazy.sparse import Sparse, cover

BAND_RATIO = 0.3  # of the text's height
_TRIMMED_RATIO = 0.15  # Each end of a band loses this share of the text's height.
_TALL_RATIO = 2
_ROUNDING_MARGIN = 1e-6
_MIN_SINE = 1e-6  # Two lines with a smaller angle count as parallel.


class Band(NamedTuple):
    """A band is a row of quads. Each lies in one quad of the whole text."""

    quads: np.ndarray
    text_quads: np.ndarray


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


def trimmed_band(text: Sides) -> Band:
    """The center band without its ends, so that the bands of two neighboring words do not touch."""
    band = text.narrowed(BAND_RATIO)
    distances = distances_along(band.top)
    length = float(distances[-1])
    heights = lengths_of(text.bottom - text.top)
    trimmed_length = _TRIMMED_RATIO * min(float(heights[0]), float(heights[-1]), length)
    start, stop = trimmed_length, length - trimmed_length
    first_quad, last_quad = distances[1:].searchsorted([start - _ROUNDING_MARGIN, stop - _ROUNDING_MARGIN]).tolist()
    wanted = distances[first_quad : last_quad + 2].copy()
    wanted[0] = start
    wanted[-1] = stop
    trimmed = Sides(points_along(band.top, distances, wanted), points_along(band.bottom, distances, wanted))
    return Band(trimmed.quads().astype(np.float32), text.quads()[first_quad : last_quad + 1])


def border_map(size: tuple[int, int], bands: list[Band]) -> Sparse:
    """For each pixel of a band: the step (y, x) to the upper border, the step to the lower border, and a weight.

    Both steps run parallel to the left and right edges of the text's quad.
    """
    covered = cover(size, rounded(joined([band.quads for band in bands])))
    quads = joined([band.text_quads for band in bands]).astype(np.float64)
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
        lengths = cross(quads[owners, corner] - covered.points, along[owners]) / sines[owners]
        columns += [lengths * across[owners, 1], lengths * across[owners, 0]]
    weights = 2 / np.maximum(np.minimum(*mean_sides(quads)), 1)
    return covered.as_map(np.column_stack([*columns, weights[owners]]))


def _angles_of(vectors: np.ndarray) -> np.ndarray:
    return np.arctan2(vectors[:, 1], vectors[:, 0])


def _directions_of(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])
