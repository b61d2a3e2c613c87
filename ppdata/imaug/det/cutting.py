"""Cutting polygons at the edge of a crop."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely

_MIN_PIECE_AREA = 80  # in square pixels
_MIN_SHARE_OF_TEXT_HEIGHT = 0.35
_TOLERANCE_PRECISION = 0.01  # in pixels


class Box(NamedTuple):
    """An upright rectangle, in pixels. (x, y) is its top left corner."""

    x: int
    y: int
    width: int
    height: int


def legible_pieces(polygons: np.ndarray, indices: np.ndarray, crop: Box) -> dict[int, np.ndarray]:
    """Cut the polygons with these indices to the crop. Return the pieces that are large enough to read, by index."""
    if len(indices) == 0:
        return {}
    shapes = shapely.make_valid(shapely.polygons(polygons[indices]))
    window = shapely.box(crop.x, crop.y, crop.x + crop.width, crop.y + crop.height)
    pieces = {}
    for index, intersection in zip(indices.tolist(), shapely.intersection(shapes, window), strict=True):
        outline = _largest_outline(intersection)
        if outline is None or len(outline) < 4:
            continue
        piece = _at_most_four_corners(outline)
        if _is_legible(piece, polygons[index]):
            pieces[index] = piece
    return pieces


def _largest_outline(shape: shapely.Geometry) -> np.ndarray | None:
    """A cut can leave several parts. The result is None if it leaves only lines or points."""
    if not isinstance(shape, shapely.Polygon):
        shape = max(shapely.get_parts(shape), key=shapely.area, default=None)
    if not isinstance(shape, shapely.Polygon):
        return None
    closed_ring = shapely.get_coordinates(shape.exterior)
    return closed_ring[:-1].astype(np.float32)


def _at_most_four_corners(outline: np.ndarray) -> np.ndarray:
    """Simplify an outline as little as possible. A binary search finds the smallest tolerance that is enough."""
    if len(outline) <= 4:
        return outline
    best = outline
    low = 0.0
    high = cv2.arcLength(outline, closed=True) / 2
    while high - low > _TOLERANCE_PRECISION:
        tolerance = (low + high) / 2
        simpler = cv2.approxPolyDP(outline, tolerance, closed=True)
        if len(simpler) <= 4:
            best = simpler.reshape(-1, 2)
            high = tolerance
        else:
            low = tolerance
    return best


def _is_legible(piece: np.ndarray, whole_polygon: np.ndarray) -> bool:
    if len(piece) < 3 or cv2.contourArea(piece) < _MIN_PIECE_AREA:
        return False
    min_length = _MIN_SHARE_OF_TEXT_HEIGHT * _text_height(whole_polygon)
    if _text_height(piece) < min_length:
        return False
    if len(piece) == 3:
        return True
    edges = piece - piece[[3, 0, 1, 2]]
    return np.hypot(edges[:, 0], edges[:, 1]).min() >= min_length


def _text_height(polygon: np.ndarray) -> float:
    """The shorter side of the smallest rotated rectangle around the polygon."""
    _, sides, _ = cv2.minAreaRect(polygon)
    return min(sides)
