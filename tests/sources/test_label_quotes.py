import csv

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ppdata import BadSample, SimpleDataSet
from ppdata.sources.label_file import label_line

REFUSED = "label quoted by a spreadsheet"


def open_lines(folder, lines, **settings):
    (folder / "labels.txt").write_bytes("".join(f"{line}\n" for line in lines).encode())
    return SimpleDataSet({"label_file_list": folder / "labels.txt", **settings}).sources[0]


def labels_or_reasons(file):
    found = []
    for index in range(len(file)):
        try:
            found.append(file.label(index))
        except BadSample as problem:
            found.append(problem.reason)
    return found


def read_labels(folder, labels, **settings):
    return labels_or_reasons(open_lines(folder, [f"a.png\t{label}" for label in labels], **settings))


@given(st.lists(st.text('"a,; \\你\u2028\x0c\x85'), min_size=1))
@example(['"a""b"', '"1,000"', '""', '""""', "", " "])
def test_each_written_label_reads_back_here_and_as_paddleocr_reads_it(tmp_path_factory, labels):
    lines = [label_line("a.png", label) for label in labels]
    assert labels_or_reasons(open_lines(tmp_path_factory.mktemp("labels"), lines)) == labels
    assert [line.split("\t")[:2] for line in lines] == [["a.png", label] for label in labels]


@pytest.mark.parametrize("name", ['"a".png', " a.png", "[a.png]", "~/a.png", "\ufeffa.png"])
def test_an_unusual_name_is_written_so_that_it_names_the_same_file(tmp_path, name):
    file = open_lines(tmp_path, [label_line(name, '"Hello"')])
    assert (file.listed_name(0), file.label(0)) == (f"./{name}", '"Hello"')


@pytest.mark.parametrize("character", "\t\r\n\0\udcff", ids=ascii)
def test_what_no_line_can_hold_is_refused(character):
    with pytest.raises(BadSample, match="in a label"):
        label_line("a.png", f"a{character}b")
    with pytest.raises(BadSample, match="cannot hold the path"):
        label_line(f"a{character}b.png", "a")


@pytest.mark.parametrize("label", ['"1,000"', '"1;000"', '"5"" nail"', '"""Hello"""', '"1,000"\t\t', '"1,0"\t30\t24'])
def test_a_spreadsheets_quotes_are_named(tmp_path, label):
    assert read_labels(tmp_path, ["plain", label]) == ["plain", REFUSED]


@pytest.mark.parametrize("evidence", ["1,000", '5" nail', '"Hello"', '"你好，世界"', 'say "no"', '"open'])
def test_one_plain_label_anywhere_shows_that_a_quotation_is_text(tmp_path, evidence):
    labels = ['"Yes, sir"', *["word"] * 300, evidence]
    assert read_labels(tmp_path, labels) == labels


def test_a_bare_comma_does_not_excuse_doubled_quotes(tmp_path):
    """Python's csv module and pandas double a quote, but leave a comma alone in a file with tabs."""
    with (tmp_path / "saved.txt").open("w", encoding="utf-8", newline="") as saved:
        csv.writer(saved, delimiter="\t").writerows([["a.png", "1,000"], ["a.png", '5" nail']])
    lines = (tmp_path / "saved.txt").read_text("utf-8").splitlines()
    assert labels_or_reasons(open_lines(tmp_path, lines)) == ["1,000", REFUSED]


def test_the_config_can_say_what_the_quotes_are(tmp_path):
    labels = ['"1,000"', '"5"" nail"', "plain"]
    assert read_labels(tmp_path, labels, label_quotes="text") == labels
    assert read_labels(tmp_path, labels, label_quotes="spreadsheet") == ["1,000", '5" nail', "plain"]


def test_quotes_around_every_label_get_a_warning(tmp_path, caplog):
    assert read_labels(tmp_path, ['"word"'] * 5) == ['"word"'] * 5
    assert "label_quotes" in caplog.text


def test_a_copy_of_some_lines_reads_as_those_lines_did(tmp_path):
    file = open_lines(tmp_path, ['a.png\t"Yes, sir"', "b.png\tword", "c.png\t1,000"])
    assert list(file.with_header([0, 2])) == [file.line(0), file.line(2)]
    assert labels_or_reasons(open_lines(tmp_path, file.with_header([0, 1]))) == ['"Yes, sir"', "word"]


def test_half_of_a_cell_with_a_line_break_is_no_label(tmp_path):
    file = open_lines(tmp_path, ['a.png\t"one', 'two"', 'b.png\t"1,000"'])
    assert labels_or_reasons(file) == [REFUSED, "malformed line", REFUSED]
    assert read_labels(tmp_path, ['"one', 'two"']) == ['"one', 'two"']
