"""Geometry of polygons. A polygon is an array with one row (x, y) for each point.

All polygons of a page are one float32 array of shape (polygons, points, 2). A polygon with fewer points than the
others is padded: its last point is repeated.
"""

import cv2
import numpy as np
import pyclipper
from numba import float32, float64, int64

from ppdata.base.jit import helper, kernel, reads, writes

_MIN_AREA = 0.01  # In square pixels. A polygon with less encloses nothing.
# Rounding can make two edges on one straight line seem to cross. This margin prevents that.
_CROSSING_MARGIN = 1
# An edge counts as horizontal if it rises by less than this share of its length.
_MIN_RISE = 0.01

Point = tuple[float, float]


@helper
def _point(polygons: np.ndarray, number: int, index: int) -> Point:
    """A tuple is much quicker in a kernel than a view of the array is."""
    return polygons[number, index, 0], polygons[number, index, 1]


@helper
def _side(start: Point, end: Point, point: Point) -> float:
    """Twice the area of the triangle of these points. The sign tells on which side of the edge `point` lies."""
    dx = np.float64(end[0] - start[0])
    dy = np.float64(end[1] - start[1])
    return dx * (point[1] - start[1]) - dy * (point[0] - start[0])


@helper
def _separates(start: Point, end: Point, first: Point, second: Point) -> bool:
    """Whether the line through `start` and `end` has the two other points on opposite sides."""
    return _side(start, end, first) * _side(start, end, second) < -_CROSSING_MARGIN


@kernel(reads(float32, 3))
def are_doubtful(polygons: np.ndarray) -> np.ndarray:
    """Give one bool for each polygon: True if it encloses nothing, has a NaN, or crosses itself.

    Shapely's `is_valid` cannot do this job. It also refuses a polygon whose edges only touch or overlap, and such a
    polygon is good for training.
    """
    doubtful = np.zeros(len(polygons), np.bool_)
    for number in range(len(polygons)):
        area = 0.0
        for edge in range(polygons.shape[1]):
            start, end = _point(polygons, number, edge - 1), _point(polygons, number, edge)
            area += _side(_point(polygons, number, 0), start, end) / 2
            if start[0] == end[0] and start[1] == end[1]:
                continue  # This is padding.
            for earlier_edge in range(edge - 1):  # The edge just before this one can only touch it.
                other_start = _point(polygons, number, earlier_edge - 1)
                other_end = _point(polygons, number, earlier_edge)
                if _separates(start, end, other_start, other_end) and _separates(other_start, other_end, start, end):
                    doubtful[number] = True
        if np.isnan(area) or abs(area) <= _MIN_AREA:
            doubtful[number] = True
    return doubtful


def areas_and_perimeters(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = polygons.astype(np.float64)
    next_points = _next_points(points)
    crosswise = points * next_points[..., ::-1]
    areas = np.abs((crosswise[..., 0] - crosswise[..., 1]).sum(axis=-1)) / 2  # This is the shoelace formula.
    edges = next_points - points
    perimeters = np.hypot(edges[..., 0], edges[..., 1]).sum(axis=-1)
    return areas, perimeters


def _next_points(points: np.ndarray) -> np.ndarray:
    """For each point, the one after it in its polygon. This is several times quicker than `np.roll`."""
    return np.concatenate([points[..., 1:, :], points[..., :1, :]], axis=-2)


def offset(polygon: np.ndarray, distance: float) -> list[np.ndarray]:
    """Widen a polygon by `distance` pixels, or shrink it if `distance` is negative.

    The result is a list of int32 polygons, because a polygon that shrinks may vanish or fall into pieces.
    """
    clipper = pyclipper.PyclipperOffset()
    clipper.AddPath(polygon.astype(np.int64).tolist(), pyclipper.JT_ROUND, pyclipper.ET_CLOSEDPOLYGON)
    return [np.array(outline, np.int32) for outline in clipper.Execute(distance)]


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a 3x3 matrix to points. The last axis of `points` is (x, y), and the result is float32."""
    mapped = points.reshape(-1, 2).dot(matrix[:, :2].T) + matrix[:, 2]
    return (mapped[:, :2] / mapped[:, 2:]).astype(np.float32).reshape(points.shape)


def without_padding(polygon: np.ndarray) -> np.ndarray:
    count = len(polygon)
    while count > 1 and polygon[count - 1].tolist() == polygon[count - 2].tolist():
        count -= 1
    return polygon[:count]


def upright(polygon: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Give the matrix that moves a polygon into an upright box at the origin, and that box's width and height.

    A convex polygon with four corners is stretched until it fills the box. Any other polygon keeps its shape.
    """
    has_four_corners = len(polygon) == 4 and cv2.isContourConvex(polygon)
    corners = polygon if has_four_corners else _smallest_turned_box(polygon)
    edges = _next_points(corners) - corners
    top, right, bottom, left = np.hypot(edges[:, 0], edges[:, 1]).tolist()
    width = max(1, int(max(top, bottom)))
    height = max(1, int(max(left, right)))
    return cv2.getPerspectiveTransform(corners, box_corners(0, 0, width, height)), width, height


def _smallest_turned_box(polygon: np.ndarray) -> np.ndarray:
    """The corners go clockwise, and start with the one nearest to the polygon's first point."""
    corners = cv2.boxPoints(cv2.minAreaRect(polygon))
    steps = corners - polygon[0]
    nearest = int(np.hypot(steps[:, 0], steps[:, 1]).argmin())
    return np.roll(corners, -nearest, axis=0)


def spans_inside(outline: np.ndarray, width: int, height: int) -> np.ndarray:
    """For each row of an image, the start and the stop of its pixels in a convex outline. A row with none has 0, 0."""
    top, bottom = outline[:, 1].argmin(), outline[:, 1].argmax()
    count = len(outline)
    rows = np.arange(height)
    # Two ways lead from the highest corner down to the lowest one.
    crossings = []
    for direction in (1, -1):
        steps = np.arange((bottom - top) * direction % count + 1)
        way = outline[(top + direction * steps) % count]
        crossings.append(np.interp(rows, way[:, 1], way[:, 0], left=-1, right=-1))
    spans = np.column_stack([np.minimum(*crossings), np.maximum(*crossings)])
    return np.minimum(np.maximum(np.ceil(spans), 0), width).astype(np.int32)


def box_corners(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """The four corners of an upright box, clockwise from the top left."""
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


@kernel(writes(float32, 2), reads(float32, 2), float64, float64, float64, int64, int64, int64, int64)
def draw_border(
    canvas: np.ndarray,
    points: np.ndarray,
    reach: float,
    low: float,
    high: float,
    box_x: int,
    box_y: int,
    box_width: int,
    box_height: int,
) -> None:
    """Draw one polygon into DB's threshold map. Only pixels inside the box change, and they can only rise.

    A pixel on an edge gets `high`. The value falls with the distance from the edge, and is `low` at `reach` pixels.

    The distance is that of DB's own code. Think of the circle that has the edge as its diameter. Inside that circle, a
    pixel is measured to the edge. Outside it, a pixel is measured to the nearer end of the edge.
    """
    peak = np.float32(high)
    slope = np.float32((high - low) / reach)
    for edge in range(len(points)):
        # The edge runs from point a to point b.
        a_x, a_y = points[edge - 1, 0], points[edge - 1, 1]
        b_x, b_y = points[edge, 0], points[edge, 1]
        dx, dy = b_x - a_x, b_y - a_y
        length = np.sqrt(dx * dx + dy * dy)
        if length == 0:
            continue
        normal_x, normal_y = dy / length, -dx / length

        # Only the pixels within reach of the edge can change.
        left = max(0, box_x, int(min(a_x, b_x) - reach))
        right = min(canvas.shape[1], box_x + box_width, int(max(a_x, b_x) + reach) + 2)
        top = max(0, box_y, int(min(a_y, b_y) - reach))
        bottom = min(len(canvas), box_y + box_height, int(max(a_y, b_y) + reach) + 2)
        for y in range(top, bottom):
            start, stop = left, right
            if abs(normal_x) > _MIN_RISE:
                # A slanted edge is within reach only near the place where it crosses this row.
                crossing = a_x + (y - a_y) * dx / dy
                half_width = reach / abs(normal_x)
                start = max(start, int(crossing - half_width) - 1)
                stop = min(stop, int(crossing + half_width) + 2)
            pixels = canvas[y, start : max(start, stop)]
            y_from_a, y_from_b = np.float32(y) - a_y, np.float32(y) - b_y
            # This loop computes both distances and then picks one. Without a branch, it can be vectorized.
            for index in range(len(pixels)):
                x = np.float32(start + index)
                x_from_a, x_from_b = x - a_x, x - b_x
                squared_to_a = x_from_a * x_from_a + y_from_a * y_from_a
                squared_to_b = x_from_b * x_from_b + y_from_b * y_from_b
                to_nearer_end = np.sqrt(min(squared_to_a, squared_to_b))
                to_edge = abs(x_from_a * normal_x + y_from_a * normal_y)
                is_outside_circle = x_from_a * x_from_b + y_from_a * y_from_b > 0
                distance = to_nearer_end if is_outside_circle else to_edge
                pixels[index] = max(pixels[index], peak - distance * slope)
