"""Finding the two long sides of a text's outline, as TextSnake (Long et al., 2018) needs them.

The two short edges, where the text begins and ends, are called its "ends".
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ppdata.imaug.det.geometry.quads import CORNERS, TINY, edges_of, lengths_of, quads_between, unit_vectors

# How much each sign counts toward an edge's being an end. The trained models of FCENet and DRRG depend on these.
_WEIGHT_OF_CORNERS = 0.5  # the outline turns sharply at both points of the edge
_WEIGHT_OF_U_TURN = 0.15  # the edges before and after it run in opposite directions
_WEIGHT_OF_DISTANCE = 0.35  # it is far from the center
_WEIGHT_OF_POSITION = 0.1  # it is the middle edge or the last edge, as in most labels
_WEIGHT_OF_SECOND_END = 0.3


class Sides(NamedTuple):
    """Two lines that run in the same direction. Point i of `top` faces point i of `bottom`."""

    top: np.ndarray
    bottom: np.ndarray

    @property
    def center(self) -> np.ndarray:
        return (self.top + self.bottom) / 2

    def quads(self) -> np.ndarray:
        return quads_between(self.top, self.bottom)

    def outline(self) -> np.ndarray:
        return np.concatenate([self.top, self.bottom[::-1]])

    def narrowed(self, ratio: float) -> "Sides":
        """The band around the center line that has this share of the text's height."""
        step = (self.bottom - self.top) * ((1 - ratio) / 2)
        return Sides(self.top + step, self.bottom - step)

    def backwards(self) -> "Sides":
        return Sides(self.top[::-1], self.bottom[::-1])

    def without_ends(self, first_count: int, last_count: int) -> "Sides":
        """Drop so many points at each end, unless fewer than three would be left."""
        stop = len(self.top) - last_count
        if stop - first_count < 3:
            return self
        return Sides(self.top[first_count:stop], self.bottom[first_count:stop])


class LongSides:
    """The upper and the lower side of any outline. They may have different numbers of points.

    A quad counts as a vertical text if its height is more than `tall_ratio` times its width.
    """

    def __init__(self, outline: np.ndarray, tall_ratio: float) -> None:
        points = outline.astype(np.float64)
        count = len(points)
        ends = _ends_of_quad(points, tall_ratio) if count == CORNERS else _ends_of_curve(points)
        # Edge i leads from point i to the next one. So a side starts after one end, and stops at the other.
        first_start, second_start = sorted((end + 1) % count for end in ends)
        first = points[first_start:second_start]
        second = np.concatenate([points[second_start:], points[:first_start]])
        is_first_lower = first[:, 1].sum() / len(first) > second[:, 1].sum() / len(second)
        top, bottom = (second, first) if is_first_lower else (first, second)
        self.top = top
        self.bottom = bottom[::-1]  # Now both run in the same direction.
        self._top_distances = distances_along(self.top)
        self._bottom_distances = distances_along(self.bottom)
        self.length = float(self._top_distances[-1] + self._bottom_distances[-1]) / 2

    def divided(self, piece_count: int) -> Sides:
        """Cut each side into this many pieces of equal length."""
        shares = np.arange(piece_count + 1) / piece_count
        top = points_along(self.top, self._top_distances, shares * self._top_distances[-1])
        bottom = points_along(self.bottom, self._bottom_distances, shares * self._bottom_distances[-1])
        return Sides(top, bottom)


def distances_along(line: np.ndarray) -> np.ndarray:
    """For each point of a line, the length of the way to it from the first point."""
    distances = np.zeros(len(line))
    lengths_of(line[1:] - line[:-1]).cumsum(out=distances[1:])
    return distances


def points_along(line: np.ndarray, distances: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The points at the `wanted` distances. `distances` says where each point of the line is."""
    points = np.empty((len(wanted), 2))
    points[:, 0] = np.interp(wanted, distances, line[:, 0])
    points[:, 1] = np.interp(wanted, distances, line[:, 1])
    return points


def _ends_of_quad(quad: np.ndarray, tall_ratio: float) -> tuple[int, int]:
    edges = edges_of(quad)
    slopes = np.abs(edges[:, 1] / (edges[:, 0] + TINY)).tolist()
    lengths = lengths_of(edges).tolist()
    flat_edges, steep_edges = (0, 2), (1, 3)
    if slopes[0] + slopes[2] >= slopes[1] + slopes[3]:
        flat_edges, steep_edges = steep_edges, flat_edges
    width = sum(lengths[edge] for edge in flat_edges)
    height = sum(lengths[edge] for edge in steep_edges)
    return flat_edges if height > width * tall_ratio else steep_edges


def _ends_of_curve(points: np.ndarray) -> tuple[int, int]:
    """Give each edge a score, and take the best pair. A pair gains from lying opposite each other."""
    count = len(points)
    tables = _tables_for(count)
    directions = unit_vectors(points[tables.next] - points)
    turns = _half_turns_between(directions[tables.previous], directions)
    u_turns = _half_turns_between(directions[tables.previous], directions[tables.next])
    point_distances = lengths_of(points - points.sum(axis=0) / count)
    distances = np.maximum(point_distances, point_distances[tables.next])
    scores = (
        _WEIGHT_OF_CORNERS * (turns + turns[tables.next])
        + _WEIGHT_OF_U_TURN * u_turns
        + _WEIGHT_OF_DISTANCE * distances / (distances.max() + TINY)
        + tables.position_scores
    )
    pair_scores = scores[:, np.newaxis] + scores[tables.partners] * tables.partner_weights
    first, column = divmod(int(pair_scores.argmax()), pair_scores.shape[1])
    return first, int(tables.partners[first, column])


def _half_turns_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angles between unit vectors, from 0 to 1."""
    cosines = first[:, 0] * second[:, 0] + first[:, 1] * second[:, 1]
    return np.arccos(np.minimum(np.maximum(cosines, -1), 1)) / np.pi


class _Tables(NamedTuple):
    """What `_ends_of_curve` needs for all outlines with one number of points."""

    next: np.ndarray
    previous: np.ndarray
    position_scores: np.ndarray
    partners: np.ndarray  # for each edge, the edges that do not touch it
    partner_weights: np.ndarray


@lru_cache(maxsize=32)
def _tables_for(count: int) -> _Tables:
    edges = np.arange(count)
    position_scores = np.zeros(count)
    if count % 2 == 0:
        position_scores[[count // 2 - 1, count - 1]] = _WEIGHT_OF_POSITION
    partners = (edges[:, np.newaxis] + np.arange(2, count - 1)) % count
    bell = np.exp(-(np.linspace(-1, 1, count - 3) ** 2) / 2)
    weights = _WEIGHT_OF_SECOND_END * bell / bell.max()
    return _Tables((edges + 1) % count, (edges - 1) % count, position_scores, partners, weights)
