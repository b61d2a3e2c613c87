import csv

import pytest

from ppdata import DataError, HandwritingDataSet
from tests.sources.test_label_quotes import REFUSED, labels_or_reasons, open_lines


@pytest.mark.parametrize("settings", [{}, {"delimiter": " "}])
def test_all_that_follows_the_images_name_is_the_label(tmp_path, settings):
    lines = ["0.jpg Fig lane 7", "my scan.PNG see b.png now", '["a.jpg", "b.jpg"] two', "3.jpg ", '4.jpg "a b"']
    file = open_lines(tmp_path, lines, **settings)
    assert labels_or_reasons(file) == ["Fig lane 7", "see b.png now", "two", "", '"a b"']
    assert [file.listed_name(index) for index in range(3)] == ["0.jpg", "my scan.PNG", '["a.jpg", "b.jpg"]']


def test_quotes_around_each_label_with_a_space_are_named(tmp_path):
    assert labels_or_reasons(open_lines(tmp_path, ["0.jpg one", '1.jpg "two words"'])) == ["one", REFUSED]


def test_sizes_may_follow_spaces(tmp_path):
    file = open_lines(tmp_path, ["0.jpg Fig lane 7 90 30"], ds_width=True)
    assert (file.label(0), file.aspect_ratios().tolist()) == ("Fig lane 7", [3])


@pytest.mark.parametrize(
    ("line", "cause"),
    [("./1/2/7_Elm_31.jpg 31", "MJSynth"), ("a.jpg 263 82 29", "indices"), ("a.jpg | Elm", "part of the delimiter")],
)
def test_a_doubtful_space_needs_the_users_word(tmp_path, line, cause):
    with pytest.raises(DataError, match=f"{cause}.*`delimiter`"):
        open_lines(tmp_path, [line])
    assert open_lines(tmp_path, [line], delimiter=" ").label(0) == line.partition(" ")[2]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_csvs_header_shows_its_delimiter(tmp_path, delimiter, quoting):
    labels = ["1,000", "a;b", '5" nail', "plain"]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as saved:
        saved.write(f"sep={delimiter}\n" + f"{delimiter}\n" * 4)
        rows = [["Text", "Path"], *([label, "a.png"] for label in labels)]
        csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows(rows)
        saved.write(f"{delimiter}\n")
    (file,) = HandwritingDataSet({"label_file_list": tmp_path / "a.csv"}).sources
    assert labels_or_reasons(file) == labels
    assert file.locate(0).endswith("a.csv:7")


def test_a_label_file_with_commas_may_quote_a_comma(tmp_path):
    lines = ['a.png,"1,000"', "b.png,plain"]
    with pytest.raises(DataError, match=r"`delimiter`.*seems to be ','"):
        open_lines(tmp_path, lines)
    assert labels_or_reasons(open_lines(tmp_path, lines, delimiter=",")) == ["1,000", "plain"]


def test_swapped_columns_are_named(tmp_path):
    with pytest.raises(DataError, match="Put the path first"):
        open_lines(tmp_path, ["label\tpath", "Elm\ta.png", "Oak\tb.png"])
