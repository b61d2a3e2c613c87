import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.sources.vl.html_tables import read_html, read_tokens, write_tokens
from ppdata.sources.vl.otsl import Cell, read_otsl, write_otsl

MERGED = "<fcel>A<lcel><fcel>B<nl><ucel><xcel><ecel><nl><fcel>1 < 2<fcel>D<ucel><nl>"


def test_merged_cells_are_read_with_their_spans():
    table = read_otsl(MERGED)
    assert (table.height, table.width) == (3, 3)
    assert table.cells == [
        Cell(0, 0, 2, 2, "A"),
        Cell(0, 2, 1, 1, "B"),
        Cell(1, 2, 2, 1, ""),
        Cell(2, 0, 1, 1, "1 < 2"),
        Cell(2, 1, 1, 1, "D"),
    ]
    assert write_otsl(table) == MERGED


@pytest.mark.parametrize(
    ("html", "otsl"),
    [
        (
            "<table><tr><th rowspan=2 colspan='2'><b>A</b></th><td>B</td></tr>\n<tr><td rowspan=2> </td></tr>"
            "<tr><td>1 &lt; 2<td>D</table>",
            MERGED,
        ),
        ("<tr><td rowspan=2>a<br>b</td></tr><tr></tr>", "<fcel>a\nb<nl><ucel><nl>"),
        ("<tr><td rowspan=9>a</td></tr>", "<fcel>a<nl>"),
    ],
)
def test_html_becomes_otsl(html, otsl):
    assert write_otsl(read_html(html, Context())) == otsl


def test_a_short_row_is_filled_and_reported():
    context = Context()
    table = read_html("<tr><td>a<td>b<tr><td>c", context)
    assert write_otsl(table) == "<fcel>a<fcel>b<nl><fcel>c<ecel><nl>"
    assert [note.detail for note in context.notes] == ["row 2"]


@pytest.mark.parametrize(
    ("html", "reason"),
    [
        ("<tr><td>a<td rowspan=2>b<tr><td colspan=2>c", "table is not rectangular"),
        ("<tr><td colspan=999999>a", "table too large"),
        ("<tr><td colspan=-1>a", "malformed table"),
        ("<table><tr><td><table><tr><td>a", "several tables in one label"),
        ("<tr><td>&lt;nl&gt;", "tag of OTSL in a cell's text"),
        ("hello", "table without cells"),
    ],
)
def test_html_that_otsl_cannot_hold(html, reason):
    with pytest.raises(BadSample) as caught:
        write_otsl(read_html(html, Context()))
    assert caught.value.reason == reason


@pytest.mark.parametrize(
    ("otsl", "message"),
    [
        ("<fcel>a<fcel>b<nl><fcel>c<nl>", "row 1 has 2 cells, but row 2 has 1"),
        ("<fcel>a<lcel><nl><ucel><fcel>b<nl>", "row 2, column 2 has <fcel>, but the cell around it needs <xcel>"),
        ("<lcel><fcel>a<nl>", "<lcel> in row 1, column 1 continues no cell"),
        ("<fcel>a<lcel><nl><fcel>b<ucel><nl>", "<ucel> in row 2, column 2 continues no cell"),
        ("<fcel><fcel>a<nl>", "has no text"),
        ("<ecel>a<nl>", "'a' follows <ecel>"),
        ("<table><tr><td>a", "not in OTSL"),
        ("<nl>", "without cells"),
    ],
)
def test_malformed_otsl_names_the_place(otsl, message):
    with pytest.raises(BadSample, match=message):
        read_otsl(otsl)


@given(
    st.lists(st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["", "a", "<", "表 1"])), min_size=1), min_size=1)
)
def test_any_table_survives_both_forms(rows):
    html = ""
    for row in rows:
        html += "<tr>" + "".join(f"<td rowspan={span}>{text.replace('<', '&lt;')}" for span, text in row)
    table = read_html(html, Context())
    assert read_otsl(write_otsl(table)) == table
    tokens = write_tokens(table)
    assert read_tokens(tokens["structure"]["tokens"], tokens["cells"], Context()) == table
