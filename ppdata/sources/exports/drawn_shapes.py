"""Turning the shapes that labeling tools draw into the corners of a text."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_PIXELS
from ppdata.sources.exports.records import Points, corners_of_box

DECIMALS = 2  # of the points that are computed, in pixels


def unusable_shape(kind: object) -> BadSample:
    detail = f"a shape of the type {kind!r} cannot be the outline of a text"
    return BadSample("unusable shape", detail, "Redraw it as a polygon or a rectangle.")


def points_of_numbers(numbers: Sequence[float]) -> Points:
    """The numbers are x, y, x, y and so on."""
    if len(numbers) % 2:
        raise ValueError(f"an outline has {len(numbers)} numbers, but each point needs two")
    return [[x, y] for x, y in zip(numbers[::2], numbers[1::2], strict=True)]


def rotated(points: Points, degrees: float, pivot: Sequence[float]) -> Points:
    """Turn the points clockwise, as it is seen on the page."""
    if not degrees:
        return points
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    pivot_x, pivot_y = pivot
    offsets = [(x - pivot_x, y - pivot_y) for x, y in points]
    turned = [[pivot_x + x * cos - y * sin, pivot_y + x * sin + y * cos] for x, y in offsets]
    return np.round(turned, DECIMALS).tolist()


def rotated_box(left: float, top: float, right: float, bottom: float, degrees: float) -> Points:
    """The box is turned clockwise about its center."""
    center = ((left + right) / 2, (top + bottom) / 2)
    return rotated(corners_of_box(left, top, right, bottom), degrees, center)


def box_around_ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> Points:
    return rotated_box(x - x_radius, y - y_radius, x + x_radius, y + y_radius, degrees)


def check_mask_size(rows: int, columns: int) -> None:
    if not 0 < rows * columns <= MAX_PIXELS:
        raise ValueError(f"a mask has {rows} by {columns} pixels, but 1 to {MAX_PIXELS} pixels are allowed")


def mask_of_runs(runs: Sequence[int], rows: int, columns: int) -> NDArray[np.uint8]:
    """The runs count pixels row by row. The first run is outside the mask, the second is inside, and so on."""
    check_mask_size(rows, columns)
    if sum(runs) != rows * columns:
        raise ValueError(f"a mask's runs add up to {sum(runs)} pixels, but the mask has {rows * columns}")
    is_inside = (np.arange(len(runs)) % 2).astype(np.uint8)
    return np.repeat(is_inside, runs).reshape(rows, columns)


def box_around_mask(mask: NDArray[np.uint8], left: float = 0, top: float = 0) -> Points:
    """The smallest rotated box around a mask whose first pixel is at (left, top).

    A mask does not tell where its text starts. So the box is given as turned by at most 45 degrees.
    """
    contours, _ = cv2.findContours(np.ascontiguousarray(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        raise BadSample("empty mask", fix="Delete the mask, or paint it again.")
    (x, y), (width, height), degrees = cv2.minAreaRect(np.concatenate(contours))
    quarter_turns = round(degrees / 90)
    if quarter_turns % 2:
        width, height = height, width
    # OpenCV has measured between the centers of pixels. The box must hold the whole pixels.
    center_x = left + x + 0.5
    center_y = top + y + 0.5
    return box_around_ellipse(center_x, center_y, (width + 1) / 2, (height + 1) / 2, degrees - 90 * quarter_turns)
