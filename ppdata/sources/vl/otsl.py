"""OTSL, the text in which PaddleOCR-VL writes a table.

It has one tag for each place of the table's grid, row by row. Here `A` spans two columns, and `B` spans two rows:

    <fcel>A<lcel><nl><fcel>B<fcel>C<nl><ucel><ecel><nl>
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ppdata.base.errors import BadSample

_FULL = "<fcel>"  # a cell starts here, and its text follows
_EMPTY = "<ecel>"  # a cell without text starts here
_LEFT = "<lcel>"  # merged with the place to the left
_UP = "<ucel>"  # merged with the place above
_CROSS = "<xcel>"  # merged with both
_NEW_ROW = "<nl>"
_ANY_TAG = re.compile(f"({_FULL}|{_EMPTY}|{_LEFT}|{_UP}|{_CROSS}|{_NEW_ROW})")

NOT_RECTANGULAR = "table is not rectangular"
_MERGE_FIX = f"A merged cell has {_LEFT} in the rest of its first row, {_UP} below its start, and {_CROSS} elsewhere."


class Cell(NamedTuple):
    row: int  # of its top left place, from 0
    column: int
    height: int  # in rows
    width: int
    text: str

    def places(self) -> Iterator[tuple[int, int]]:
        for row in range(self.row, self.row + self.height):
            for column in range(self.column, self.column + self.width):
                yield row, column


class Table(NamedTuple):
    """The cells are in reading order, and cover each place of the grid exactly once."""

    height: int
    width: int
    cells: list[Cell]


class _Place(NamedTuple):
    tag: str
    text: str


def is_otsl(text: str) -> bool:
    return _ANY_TAG.match(text.lstrip()) is not None


def write_otsl(table: Table) -> str:
    rows = [[""] * table.width for _ in range(table.height)]
    for cell in table.cells:
        if tag := _ANY_TAG.search(cell.text):
            raise BadSample("tag of OTSL in a cell's text", tag[0], "OTSL cannot hold it. Remove the sample.")
        for row, column in cell.places():
            rows[row][column] = _tag_at(cell, row, column)
        rows[cell.row][cell.column] += cell.text
    return "".join("".join(row) + _NEW_ROW for row in rows)


def read_otsl(text: str) -> Table:
    """Raises `BadSample` unless the text is a whole grid of rectangular cells."""
    rows = _rows_of(text)
    width = len(rows[0])
    for number, places in enumerate(rows, start=1):
        if len(places) != width:
            detail = f"row 1 has {width} cells, but row {number} has {len(places)}"
            fix = f"Give all rows the same number of tags. An empty cell is {_EMPTY}. {_MERGE_FIX}"
            raise BadSample(NOT_RECTANGULAR, detail, fix)

    cells = []
    merged_places: set[tuple[int, int]] = set()
    for row, places in enumerate(rows):
        for column, place in enumerate(places):
            if place.tag in (_FULL, _EMPTY):
                cell = _cell_at(rows, row, column)
                cells.append(cell)
                merged_places.update(cell.places())
            elif (row, column) not in merged_places:
                detail = f"{place.tag} in {_name_of(row, column)} continues no cell"
                raise BadSample(NOT_RECTANGULAR, detail, _MERGE_FIX)
    return Table(len(rows), width, cells)


def _tag_at(cell: Cell, row: int, column: int) -> str:
    if row > cell.row:
        return _CROSS if column > cell.column else _UP
    if column > cell.column:
        return _LEFT
    return _FULL if cell.text else _EMPTY


def _rows_of(text: str) -> list[list[_Place]]:
    if not is_otsl(text):
        fix = f"Write the table with {_FULL}, {_EMPTY} and {_NEW_ROW}. `ppdata convert` turns HTML into OTSL."
        raise BadSample("table is not in OTSL", f"{text!r:.80}", fix)
    _, *tags_and_texts = _ANY_TAG.split(text)
    rows: list[list[_Place]] = [[]]
    for tag, following_text in zip(tags_and_texts[::2], tags_and_texts[1::2], strict=True):
        place = _Place(tag, following_text.strip())
        _check_text(place, len(rows) - 1, len(rows[-1]))
        if tag == _NEW_ROW:
            rows.append([])
        else:
            rows[-1].append(place)
    if not rows[-1]:  # PaddleOCR also takes a table whose last row is not ended
        rows.pop()
    if not any(rows):
        raise BadSample("table without cells", fix="Remove the sample.")
    return rows


def _check_text(place: _Place, row: int, column: int) -> None:
    """After a lone <fcel>, PaddleOCR would take the next tag for the cell's text."""
    fix = f"Write {_FULL} before each text, and {_EMPTY} for a cell without text."
    if place.tag == _FULL and not place.text:
        raise BadSample("malformed table", f"{_FULL} in {_name_of(row, column)} has no text", fix)
    if place.tag != _FULL and place.text:
        raise BadSample("malformed table", f"{place.text!r:.80} follows {place.tag} in {_name_of(row, column)}", fix)


def _cell_at(rows: list[list[_Place]], row: int, column: int) -> Cell:
    width = 1
    while column + width < len(rows[row]) and rows[row][column + width].tag == _LEFT:
        width += 1
    height = 1
    while row + height < len(rows) and rows[row + height][column].tag == _UP:
        height += 1
    cell = Cell(row, column, height, width, rows[row][column].text)
    for inner_row, inner_column in cell.places():
        tag = rows[inner_row][inner_column].tag
        expected_tag = _tag_at(cell, inner_row, inner_column)
        if tag != expected_tag:
            detail = f"{_name_of(inner_row, inner_column)} has {tag}, but the cell around it needs {expected_tag}"
            raise BadSample(NOT_RECTANGULAR, detail, _MERGE_FIX)
    return cell


def _name_of(row: int, column: int) -> str:
    return f"row {row + 1}, column {column + 1}"
