"""The outline of a region in Label Studio. Its numbers are percentages of the image's width and height."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdata.base.errors import BadSample
from ppdata.sources.exports.drawn_shapes import (
    box_around_ellipse,
    box_around_mask,
    check_mask_size,
    rotated,
    unusable_shape,
)
from ppdata.sources.exports.records import Points, corners_of_box

# A result's `value`, together with its `original_width`, `original_height` and `image_rotation`.
Shape = dict[str, Any]

KEYS_OF_PLACE = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle", "vertices")
_PERCENT = 100
_BRUSH_CHANNELS = 4  # red, green, blue and alpha


def has_place(value: object) -> bool:
    return isinstance(value, dict) and any(key in value for key in KEYS_OF_PLACE)


def stated_size(shape: Shape) -> tuple[int, int] | None:
    if shape.get("original_width") and shape.get("original_height"):
        return int(shape["original_width"]), int(shape["original_height"])
    return None


def relative_outline(shape: Shape) -> Points:
    """In the result, x and y go from 0 to 1."""
    if "points" in shape:
        return [[x / _PERCENT, y / _PERCENT] for x, y in shape["points"]]
    size = stated_size(shape)
    if size is None and (shape.get("rotation") or "rle" in shape):
        raise BadSample(
            "no image size",
            "a rotated or painted region needs original_width and original_height",
            "Open the task in Label Studio, and save it again.",
        )
    # A rotation is right only in pixels, because a percent of the width is not a percent of the height.
    width, height = size or (1, 1)
    return [[x / width, y / height] for x, y in _corners_in_pixels(shape, width, height)]


def _corners_in_pixels(shape: Shape, image_width: int, image_height: int) -> Points:
    if "rle" in shape:
        return box_around_mask(_brush_mask(shape["rle"], image_height, image_width))
    if "height" not in shape and "radiusX" not in shape:
        raise unusable_shape("vector" if "vertices" in shape else "keypoint")
    x_unit = image_width / _PERCENT
    y_unit = image_height / _PERCENT
    x = shape["x"] * x_unit
    y = shape["y"] * y_unit
    degrees = shape.get("rotation") or 0
    if "radiusX" in shape:
        corners = box_around_ellipse(x, y, shape["radiusX"] * x_unit, shape["radiusY"] * y_unit, degrees)
    else:
        box = corners_of_box(x, y, x + shape["width"] * x_unit, y + shape["height"] * y_unit)
        corners = rotated(box, degrees, pivot=(x, y))
    if not shape.get("image_rotation"):
        return corners
    # The annotator turned the view to read the text. So start at the corner that was at the top left in that view.
    first = -round((degrees + shape["image_rotation"]) / 90) % len(corners)
    return corners[first:] + corners[:first]


class _BitReader:
    def __init__(self, content: list[int]) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in content)
        self._position = 0

    def read(self, count: int) -> int:
        start = self._position
        self._position += count
        if self._position > len(self._bits):
            raise ValueError("a painted region ends too early")
        return int(self._bits[start : self._position], 2)


def _brush_mask(content: list[int], rows: int, columns: int) -> NDArray[np.uint8]:
    """A painted region is a picture of the image's size, stored as runs. A run repeats one value, or lists values."""
    check_mask_size(rows, columns)
    bits = _BitReader(content)
    value_count = bits.read(32)
    if value_count != rows * columns * _BRUSH_CHANNELS:
        raise ValueError(f"a painted region does not have the image's size, which is {columns} by {rows}")
    bits_of_value = bits.read(5) + 1
    bits_of_length = [bits.read(4) + 1 for _ in range(4)]
    is_painted = np.zeros(value_count, np.uint8)
    start = 0
    while start < value_count:
        is_repeated = bits.read(1)
        length = bits.read(bits_of_length[bits.read(2)]) + 1
        if is_repeated:
            is_painted[start : start + length] = bits.read(bits_of_value) > 0
        else:
            is_painted[start : start + length] = [bits.read(bits_of_value) > 0 for _ in range(length)]
        start += length
    return is_painted.reshape(rows, columns, _BRUSH_CHANNELS)[:, :, -1]
