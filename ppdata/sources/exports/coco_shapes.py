"""The outlines of an annotation, in COCO and its dialects."""

from typing import Any

import numpy as np

from ppdata.sources.exports.drawn_shapes import DECIMALS, box_around_mask, mask_of_runs, points_of_numbers, rotated_box
from ppdata.sources.exports.records import Points

# TextOCR has `points`. COCO-Text has `mask` in version 2, and `polygon` in version 1.
_KEYS_OF_OUTLINE = ("segmentation", "points", "mask", "polygon")
_POINTS_ON_CURVE = 8
_STRAIGHT_PIXELS = 1.5  # a curve that stays this near to a line is a line. The control points are often rounded.

# A compressed mask has six bits in each character: five of a number, and one that says whether more follow.
_FIRST_CHARACTER = ord("0")
_NUMBER_BITS = 5
_MORE_FOLLOWS = 1 << _NUMBER_BITS
_MOST_BITS_OF_RUN = 40


def outlines_of(annotation: dict[str, Any]) -> list[Points]:
    """There are several outlines if the annotation has several parts."""
    if annotation.get("bezier_pts"):
        return [_outline_of_curves(annotation["bezier_pts"])]
    for key in _KEYS_OF_OUTLINE:
        outline = annotation.get(key)
        if outline and outline != [[]]:
            return _outlines_in(outline)
    box = annotation["bbox"]
    if len(box) != 4:
        raise ValueError(f"a bbox must be left, top, width and height, but it is {box!r:.100}")
    left, top, width, height = map(float, box)
    attributes = annotation.get("attributes") or {}
    degrees = float(attributes.get("rotation") or 0)  # CVAT writes the box as it was before its rotation
    right = round(left + width, DECIMALS)
    bottom = round(top + height, DECIMALS)
    return [rotated_box(left, top, right, bottom, degrees)]


def _outlines_in(value: Any) -> list[Points]:
    if isinstance(value, dict):
        height, width = value["size"]
        counts = value["counts"]
        runs = _decompressed_runs(counts) if isinstance(counts, str) else counts
        return [box_around_mask(mask_of_runs(runs, width, height).T)]  # COCO counts column by column
    if not isinstance(value[0], list):
        return [points_of_numbers(value)]
    is_list_of_points = all(len(item) == 2 for item in value)
    if is_list_of_points:
        return [value]
    return [points_of_numbers(part) for part in value]


def _decompressed_runs(text: str) -> list[int]:
    runs: list[int] = []
    number = 0
    bits = 0
    for character in text:
        code = ord(character) - _FIRST_CHARACTER
        number += (code % _MORE_FOLLOWS) << bits
        bits += _NUMBER_BITS
        if bits > _MOST_BITS_OF_RUN:
            raise ValueError("a mask has a run that is too long")
        if code & _MORE_FOLLOWS:
            continue
        is_negative = number >> (bits - 1)
        if is_negative:
            number -= 1 << bits
        if len(runs) > 2:  # from the fourth run on, the text has only the difference to the last run of its kind
            number += runs[-2]
        runs.append(number)
        number = 0
        bits = 0
    return runs


def _outline_of_curves(numbers: list[float]) -> Points:
    """ABCNet has two cubic Bezier curves: the top side from left to right, then the bottom side from right to left."""
    if len(numbers) != 16:
        raise ValueError(f"bezier_pts must have 16 numbers, but it has {len(numbers)}")
    curves = np.array(numbers, float).reshape(2, 4, 2)
    count = 2 if all(map(_is_straight, curves)) else _POINTS_ON_CURVE
    t = np.linspace(0, 1, count)
    weights = np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], axis=1)
    return (weights @ curves).reshape(-1, 2).round(DECIMALS).tolist()


def _is_straight(control_points: np.ndarray) -> bool:
    xs, ys = (control_points - control_points[0]).T
    length = np.hypot(xs[-1], ys[-1])
    distances_times_length = np.abs(xs * ys[-1] - ys * xs[-1])
    return bool((distances_times_length <= _STRAIGHT_PIXELS * length).all())
