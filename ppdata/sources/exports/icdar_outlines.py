"""The start of an ICDAR line: the coordinates of a box, of four corners, or of a polygon with more points.

A text may be made of digits and commas too. So all lines of a set decide together where the coordinates end.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.sources.exports import lists
from ppdata.sources.exports.icdar_texts import stated_column_number
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import Points, corners_of_box

BOX = 4  # the number of its coordinates
QUADRILATERAL = 8
_BOX_AND_OFFSETS = 32  # CTW1500's first release has a box, and then 14 points in it
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+][0-9]+)?"
_NUMBER_CELL = re.compile(rf"\s*{_NUMBER}\s*")
# ICDAR 2013 has `left, top, right, bottom, "text"`, and its training set has no commas. Such a line is never in doubt.
QUOTED_BOX = re.compile(r"\s*" + rf"({_NUMBER})[,\s]+" * BOX + r'(".*")\s*')
_MIN_CLEAR_POLYGON = 12  # a text like `1,000` can pass for one more point, but hardly for two
_MIN_SHARE_OF_POLYGONS = 0.1
_TOO_MANY_FOR_A_TEXT = 16
_MAX_STEP = 1  # how far a polygon's next point may be from the earlier ones, in multiples of their extent


class Outlines(NamedTuple):
    coordinate_count: int | None  # on each line. It is None if each polygon has its own number of points.
    have_texts: bool = True
    are_offsets: bool = False  # whether a box comes first, and the points are measured from its top left corner

    def split(self, line: str) -> tuple[Points, str]:
        """Return the outline, and the rest of the line."""
        cells = line.split(",")
        numbers = _leading_numbers(cells)
        count = self.coordinate_count or self._count_of_polygon(numbers, cells)
        if count < BOX or len(numbers) < count:
            expected = self.coordinate_count or "enough"
            raise BadSample("malformed line", f"{line!r:.200} does not start with {expected} numbers")
        rest = ",".join(cells[count:]).strip()
        if self.are_offsets:
            left, top = numbers[:2]
            return [[left + x, top + y] for x, y in lists.points_of(numbers[BOX:count])], rest
        if count > BOX:
            return lists.points_of(numbers[:count]), rest
        if self.coordinate_count is None or not _is_box(numbers):
            raise BadSample("malformed line", f"{line!r:.200} does not have an outline like the other lines")
        return corners_of_box(*numbers[:BOX]), rest

    def _count_of_polygon(self, numbers: list[float], cells: list[str]) -> int:
        count = _even(len(numbers))
        has_only_numbers = len(numbers) == len(cells)
        # An even count of numbers ends with a text like `1,000`, or it has no text.
        if count == len(cells) and self.have_texts and count > QUADRILATERAL and not _is_one_outline(numbers):
            count -= 2
        is_in_doubt = count == len(cells) and self.have_texts and count > QUADRILATERAL
        if is_in_doubt or (has_only_numbers and not _is_one_outline(numbers[:count])):
            detail = f"it is not clear where the text starts in {','.join(cells)!r:.200}"
            raise BadSample("malformed line", detail, "Put all texts of the set in double quotes.")
        return count


def starts_with_outline(line: str) -> bool:
    return bool(QUOTED_BOX.fullmatch(line)) or len(_leading_numbers(line.split(","))) >= BOX


def find_outlines(given: Input, lines: Sequence[str]) -> Outlines:
    stated_number = stated_column_number(given)
    if stated_number is not None and stated_number <= BOX:
        raise ConfigError(f"--text-column is {stated_number}, but the first {BOX} columns are always coordinates.")
    if lists.are_most(lines, _has_box_and_offsets):
        return Outlines(_BOX_AND_OFFSETS, are_offsets=True)
    counts = []
    polygons = []  # the lines that plainly have more than four points, and their counts of coordinates
    have_texts = False
    for line in lines:
        cells = line.split(",")
        numbers = _leading_numbers(cells)
        count = _even(len(numbers))
        counts.append(len(numbers))
        have_texts |= len(cells) > count
        is_long = count >= _MIN_CLEAR_POLYGON or (count > QUADRILATERAL and len(cells) > len(numbers))
        if is_long and _is_one_outline(numbers[:count]):
            polygons.append((line, count))

    if stated_number is not None:
        return Outlines(_even(stated_number - 1))
    if lists.are_most(counts, lambda count: count == BOX):
        _check_boxes(given, lines)
        return Outlines(BOX)
    has_clear_polygon = any(count >= _MIN_CLEAR_POLYGON for _, count in polygons)
    if has_clear_polygon and len(polygons) >= _MIN_SHARE_OF_POLYGONS * len(lines):
        return Outlines(None, have_texts)
    if polygons or lists.are_most(counts, lambda count: count >= _TOO_MANY_FOR_A_TEXT):
        example = polygons[0][0] if polygons else lines[0]
        raise DataError(
            f"{given.path} has lines like {example!r:.200}. The numbers after the first {QUADRILATERAL} may be more "
            "points, or a part of the text. Give the column in which the text starts, such as --text-column 9."
        )
    return Outlines(QUADRILATERAL)


def _check_boxes(given: Input, lines: Sequence[str]) -> None:
    """With a width and a height in place of the right and the bottom, some boxes would look right, and be wrong."""
    for line in lines:
        numbers = _leading_numbers(line.split(","))
        if len(numbers) >= BOX and not _is_box(numbers):
            raise DataError(f"{given.path}: the line {line!r:.200} does not start with left, top, right, bottom.")


def _has_box_and_offsets(line: str) -> bool:
    if line.count(",") < _BOX_AND_OFFSETS - 1:
        return False
    numbers = _leading_numbers(line.split(","))
    if _even(len(numbers)) != _BOX_AND_OFFSETS:
        return False
    left, top, right, bottom = numbers[:BOX]
    offsets = lists.points_of(numbers[BOX:_BOX_AND_OFFSETS])
    return all(x <= right - left + 1 and y <= bottom - top + 1 for x, y in offsets)


def _is_box(numbers: Sequence[float]) -> bool:
    left, top, right, bottom = numbers[:BOX]
    return left <= right and top <= bottom


def _leading_numbers(cells: Sequence[str]) -> list[float]:
    numbers = []
    for cell in cells:
        if not _NUMBER_CELL.fullmatch(cell):
            break
        numbers.append(float(cell))
    return numbers


def _even(count: int) -> int:
    return count - count % 2


def _is_one_outline(numbers: Sequence[float]) -> bool:
    """Whether each point after the fourth is near the earlier ones. The digits of a text mostly land far away."""
    if len(numbers) <= QUADRILATERAL:
        return True
    xs, ys = numbers[0:QUADRILATERAL:2], numbers[1:QUADRILATERAL:2]
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    for x, y in lists.points_of(numbers[QUADRILATERAL:]):
        distance = max(left - x, x - right, top - y, y - bottom)
        if distance > _MAX_STEP * max(right - left, bottom - top):
            return False
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return True
