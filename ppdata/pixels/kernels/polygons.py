"""Polygons, each an array of (x, y). A page's are one float32 array, padded by repeating each one's last point."""

import cv2
import numpy as np
import pyclipper
from numba import float32, float64, int64

from ppdata.base.jit import helper, kernel, reads, writes


@helper
def _side(a: np.ndarray, b: np.ndarray, point: np.ndarray) -> float:
    return np.float64(b[0] - a[0]) * (point[1] - a[1]) - np.float64(b[1] - a[1]) * (point[0] - a[0])


@kernel((reads(float32, 3),))
def are_doubtful(polygons: np.ndarray) -> np.ndarray:
    """Whether each encloses nothing, or crosses itself."""
    result = np.zeros(len(polygons), np.bool_)
    for number, points in enumerate(polygons):
        area = 0.0
        for i in range(len(points)):
            a, b = points[i - 1], points[i]
            area += _side(points[0], a, b) / 2
            for j in range(i - 1 if a[0] != b[0] or a[1] != b[1] else 0):
                c, d = points[j - 1], points[j]
                # The margin keeps rounding from making collinear edges cross.
                if _side(a, b, c) * _side(a, b, d) < -1 and _side(c, d, a) * _side(c, d, b) < -1:
                    result[number] = True
        result[number] |= not abs(area) > 0.01
    return result


def areas_and_perimeters(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.moveaxis(polygons.astype(np.float64), -1, 0)
    next_x, next_y = np.roll(x, -1, -1), np.roll(y, -1, -1)
    return np.abs((x * next_y - next_x * y).sum(-1)) / 2, np.hypot(next_x - x, next_y - y).sum(-1)


def offset(polygon: np.ndarray, distance: float) -> list[np.ndarray]:
    """The outlines at `distance` outside a polygon, or inside if it is negative, in whole pixels."""
    clipper = pyclipper.PyclipperOffset()
    clipper.AddPath(polygon.astype(np.int64).tolist(), pyclipper.JT_ROUND, pyclipper.ET_CLOSEDPOLYGON)
    return [np.array(outline, np.int32) for outline in clipper.Execute(distance)]


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return (mapped[..., :2] / mapped[..., 2:]).astype(np.float32)


def without_padding(polygon: np.ndarray) -> np.ndarray:
    count = len(polygon)
    while count > 1 and polygon[count - 1].tolist() == polygon[count - 2].tolist():
        count -= 1
    return polygon[:count]


def upright(polygon: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The matrix that takes a polygon to a box at the origin, and that box's width and height.

    A quadrilateral fills the box. Any other polygon keeps its shape.
    """
    is_quad = len(polygon) == 4 and cv2.isContourConvex(polygon)
    quad = polygon if is_quad else _box_along(polygon)
    top, right, bottom, left = np.hypot(*(np.roll(quad, -1, 0) - quad).T).tolist()
    width, height = max(1, int(max(top, bottom))), max(1, int(max(left, right)))
    return cv2.getPerspectiveTransform(quad, box_corners(0, 0, width, height)), width, height


def _box_along(polygon: np.ndarray) -> np.ndarray:
    """The smallest box, clockwise from the corner nearest to the first point."""
    box = cv2.boxPoints(cv2.minAreaRect(polygon))
    return np.roll(box, -int(np.hypot(*(box - polygon[0]).T).argmin()), 0)


def box_corners(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


@kernel((writes(float32, 2), reads(float32, 2), float64, float64, float64, int64, int64, int64, int64))
def draw_border(
    canvas: np.ndarray, points: np.ndarray, reach: float, low: float, high: float, x: int, y: int, w: int, h: int
) -> None:
    """Within a box, raise `canvas` to `high` on the polygon's edges, falling to `low` at `reach` from them.

    As in DB's own code, a pixel outside the circle that has an edge as its diameter is measured to the edge's ends.
    """
    peak, slope = np.float32(high), np.float32((high - low) / reach)
    for i in range(len(points)):
        ax, ay, bx, by = points[i - 1, 0], points[i - 1, 1], points[i, 0], points[i, 1]
        dx, dy = bx - ax, by - ay
        length = np.sqrt(dx * dx + dy * dy)
        if length == 0:
            continue
        normal_x, normal_y = dy / length, -dx / length
        first, last = max(0, x, int(min(ax, bx) - reach)), min(canvas.shape[1], x + w, int(max(ax, bx) + reach) + 2)
        for row in range(max(0, y, int(min(ay, by) - reach)), min(len(canvas), y + h, int(max(ay, by) + reach) + 2)):
            start, stop = first, last
            if abs(normal_x) > 0.01:  # only where the row crosses the band along the edge
                center, half = ax + (row - ay) * dx / dy, reach / abs(normal_x)
                start, stop = max(start, int(center - half) - 1), min(stop, int(center + half) + 2)
            line = canvas[row, start : max(start, stop)]
            from_ay, from_by = np.float32(row) - ay, np.float32(row) - by
            for at in range(len(line)):
                from_ax, from_bx = np.float32(start + at) - ax, np.float32(start + at) - bx
                to_ends = np.sqrt(min(from_ax * from_ax + from_ay * from_ay, from_bx * from_bx + from_by * from_by))
                to_edge = abs(from_ax * normal_x + from_ay * normal_y)
                distance = to_ends if from_ax * from_bx + from_ay * from_by > 0 else to_edge
                line[at] = max(line[at], peak - distance * slope)
