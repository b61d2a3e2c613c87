"""Tables as HTML, either as one text or as PubTabNet's tokens."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import product

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample
from ppdata.sources.vl.otsl import NOT_RECTANGULAR, Cell, Table

_MAX_PLACES = 100_000  # far more than the model can write, and few enough that a wrong span costs no time
_CELL_TAGS = ("td", "th")
_SCRIPT_TAGS = ("sup", "sub")
_TAG_TOKEN = re.compile(r"</?([a-z]+) ?/?>")  # each other token of a cell is text
_SCRIPT_NOTE = "cells have a superscript or a subscript, which became plain text"


@dataclass
class _HtmlCell:
    rowspan: int
    colspan: int
    text: str = ""
    has_script: bool = False


def read_html(html: str, context: Context) -> Table:
    return _lay_out(_parse(html), context)


def read_tokens(structure: Sequence[str], cells: Sequence[Mapping[str, Sequence[str]]], context: Context) -> Table:
    """`structure` has the tags of the table. `cells` has the characters of each cell, with tags such as `<b>`."""
    try:
        rows = _parse("".join(structure))
        html_cells = [cell for row in rows for cell in row]
        if len(html_cells) != len(cells):
            detail = f"it has {len(cells)} cells, but {len(html_cells)} <td> tags"
            raise BadSample("cells and tags disagree", detail, "Give each <td> one entry in `cells`.")
        for html_cell, cell in zip(html_cells, cells, strict=True):
            _add_tokens(html_cell, cell["tokens"])
    except (LookupError, TypeError) as error:
        raise BadSample("malformed table", f"{type(error).__name__}: {error}", "Give each cell its `tokens`.") from None
    return _lay_out(rows, context)


def write_tokens(table: Table) -> dict[str, object]:
    """The value of `html` in a line of PubTabNet. OTSL marks no header, so all rows are in the body."""
    rows: list[list[str]] = [[] for _ in range(table.height)]
    for cell in table.cells:
        spans = {"rowspan": cell.height, "colspan": cell.width}
        attributes = [f' {name}="{span}"' for name, span in spans.items() if span > 1]
        opening = ["<td", *attributes, ">"] if attributes else ["<td>"]
        rows[cell.row] += [*opening, "</td>"]
    structure = ["<tbody>"]
    for row in rows:
        structure += ["<tr>", *row, "</tr>"]
    structure.append("</tbody>")
    return {"structure": {"tokens": structure}, "cells": [{"tokens": list(cell.text)} for cell in table.cells]}


def _add_tokens(cell: _HtmlCell, tokens: Sequence[str]) -> None:
    for token in tokens:
        if tag := _TAG_TOKEN.fullmatch(token):
            _add_tag(cell, tag[1])
        else:
            cell.text += token


def _add_tag(cell: _HtmlCell, tag: str) -> None:
    if tag == "br":
        cell.text += "\n"
    if tag in _SCRIPT_TAGS:
        cell.has_script = True


def _parse(html: str) -> list[list[_HtmlCell]]:
    parser = _RowParser()
    parser.feed(html)
    parser.close()
    if not any(parser.rows):
        raise BadSample("table without cells", f"{html!r:.80}", "Write the table in OTSL, or with <tr> and <td>.")
    return parser.rows


class _RowParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[_HtmlCell]] = []
        self._open_cell: _HtmlCell | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table" and self.rows:
            raise BadSample("several tables in one label", fix="OTSL holds one table. Give each its own image.")
        if tag == "tr":
            self.rows.append([])
            self._open_cell = None
        elif tag in _CELL_TAGS:
            if not self.rows:
                raise BadSample("malformed table", f"<{tag}> comes before the first <tr>", "Start each row with <tr>.")
            attributes = dict(attrs)
            self._open_cell = _HtmlCell(_span_in(attributes, "rowspan"), _span_in(attributes, "colspan"))
            self.rows[-1].append(self._open_cell)
        elif self._open_cell is not None:
            _add_tag(self._open_cell, tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in (*_CELL_TAGS, "tr", "table"):
            self._open_cell = None

    def handle_data(self, data: str) -> None:
        if self._open_cell is not None:
            self._open_cell.text += re.sub(r"[ \t\r\n]+", " ", data)  # as a browser shows it


def _span_in(attributes: Mapping[str, str | None], name: str) -> int:
    text = (attributes.get(name) or "1").strip()
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise BadSample("malformed table", f"{name}={text!r:.40}", "A span is a whole number of 1 or more.")
    return int(text)


def _lay_out(rows: list[list[_HtmlCell]], context: Context) -> Table:
    """Each cell takes the first free place in its row. Places that stay free become empty cells."""
    cells = []
    taken: set[tuple[int, int]] = set()
    width = 0
    for row, html_cells in enumerate(rows):
        column = 0
        for html_cell in html_cells:
            while (row, column) in taken:
                column += 1
            height = min(html_cell.rowspan, len(rows) - row)  # a browser also ends a span at the last row
            cell = Cell(row, column, height, html_cell.colspan, html_cell.text.strip())
            column += cell.width
            width = max(width, column)
            if width * len(rows) > _MAX_PLACES:
                raise BadSample("table too large", f"{len(rows)} rows of {width} columns", "Check its spans.")
            if not taken.isdisjoint(cell.places()):
                detail = f"the cell in row {row + 1}, column {cell.column + 1} overlaps another"
                raise BadSample(NOT_RECTANGULAR, detail, "Correct its colspan, or the rowspan above it.")
            taken.update(cell.places())
            cells.append(cell)
            if html_cell.has_script:
                context.notes += (Note(_SCRIPT_NOTE, f"{cell.text!r:.80}", r"To keep one, write it as \( x^{2} \)."),)

    gaps = [place for place in product(range(len(rows)), range(width)) if place not in taken]
    if gaps:
        first_row, _ = gaps[0]
        reason = "tables have short rows, which were filled with empty cells"
        context.notes += (Note(reason, f"row {first_row + 1}", "Check that no cell or span is missing there."),)
    cells += [Cell(row, column, 1, 1, "") for row, column in gaps]
    return Table(len(rows), width, sorted(cells))
