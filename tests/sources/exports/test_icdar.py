import json

import pytest

from ppdata.base.errors import DataError
from ppdata.sources.exports.records import Region
from tests.sources.exports.public_sets import BOX, CORNERS, FLAT, converted, format_of, image, labels, write

CURVE = [[20, 30], [100, 20], [180, 30], [180, 70], [100, 60], [20, 70]]
CURVE_CELLS = "20,30,100,20,180,30,180,70,100,60,20,70"


def page(folder, lines, **settings):
    write(folder, {"gt_p.txt": "\n".join(lines)})
    (regions,) = labels(folder, **settings)
    return regions


def texts(folder, rests, **settings):
    regions = page(folder, [f"{CORNERS},{rest}" for rest in rests], **settings)
    assert all(region.points == BOX for region in regions)
    return ["###" if region.is_ignored else region.text for region in regions]


@pytest.mark.parametrize(
    "own_texts",
    [
        ["Oak,Elm", "###", "2024", "0"],
        ["1,000"],
        ["1,234,567", "12,50", "1,2,3"],
        ["1,234,567,890,123 kg"],
        ["Latin,Greek", "Oak", "Elm"],
        ['"Hello"', "Oak", '5"', ","],
        ['"Hello,"', "a,b", "C:\\\\x"],
        ["12,###", "###", "###"],
    ],
)
def test_the_texts_of_2015_stay_whole(tmp_path, own_texts):
    assert texts(tmp_path, own_texts) == own_texts


@pytest.mark.parametrize(
    ("rests", "expected"),
    [
        (["Latin,Oak,Elm", "Symbols,%+", "Latin,###", "None,###"], ["Oak,Elm", "%+", "###", "###"]),
        (["Latin,Latin,x", "Chinese,1,000", "null,###", "Arabic,"], ["Latin,x", "1,000", "###", None]),
        (['0,"金氏,眼镜"', '1,"城建店"', '0,"###"', '0,"a"b"', '0,"1"'], ["金氏,眼镜", "###", "###", 'a"b', "1"]),
        (['"Oak"', '"1,000"', "###", r'"a\"b\\"'], ["Oak", "1,000", "###", 'a"b\\']),
        (["Oak", '"Oak, Elm"', '"5"" nail"'], ["Oak", "Oak, Elm", '5" nail']),
        (["Oak,", "###,", "Elm,,", "12,"], ["Oak", "###", "Elm,", "12"]),
        (["####Oak", "#######", "####12"], ["Oak", "###", "12"]),
    ],
)
def test_columns_and_quotes_are_no_part_of_a_text(tmp_path, rests, expected):
    assert texts(tmp_path, rests) == expected


def test_the_padding_of_a_spreadsheet_is_refused(tmp_path):
    with pytest.raises(DataError, match="end with commas"):
        texts(tmp_path, ["Oak,,"] * 9 + ["a,b,c"])


def test_the_whole_set_decides_the_columns(tmp_path):
    write(tmp_path, {"gt_1.txt": f"{CORNERS},Latin,Greek", "gt_2.txt": f"{CORNERS},Oak\n{CORNERS},Elm"})
    assert labels(tmp_path)[0] == [Region(BOX, "Latin,Greek")]
    write(tmp_path, {"gt_2.txt": f"{CORNERS},Latin,Oak", "gt_3.txt": f"{CORNERS},Oak,Elm"})
    assert labels(tmp_path) == [[Region(BOX, "Greek")], [Region(BOX, "Oak")], "BAD: unknown script"]


@pytest.mark.parametrize("rests", [["1, a", "1, b", "1, c", "1, d"], ["Thai,a", "Thai,b", "Lao,c", "Thai,###"]])
def test_an_unknown_column_needs_a_decision(tmp_path, rests):
    with pytest.raises(DataError, match="--text-column 10"):
        texts(tmp_path, rests)
    assert texts(tmp_path, rests, text_column="10")[:3] == ["a", "b", "c"]
    assert texts(tmp_path, rests, text_column="9") == rests


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ('20, 30, 180, 70, "a,b"', "a,b"),
        (r'20 30 180 70 "say \"1\""', 'say "1"'),
        ('20,30,180,70,"1,2,3,4"', "1,2,3,4"),
        ("20,30,180,70,Oak", "Oak"),
        ("20,30,180,70", None),
        (CORNERS, None),
        (f"{CORNERS},", None),
        ("\ufeff20.0, 30., 1.8e+2, 30, 180, 70, 20, 70, Oak \r\n\r\n", "Oak"),
    ],
)
def test_boxes_and_lines_without_text(tmp_path, line, text):
    assert page(tmp_path, [line]) == [Region(BOX, text)]


def test_widths_and_heights_are_refused(tmp_path):
    with pytest.raises(DataError, match="left, top, right, bottom"):
        page(tmp_path, ["20,30,160,40,Oak", "200,30,160,40,Elm"])


def test_polygons_with_more_points(tmp_path):
    outlines = [(CURVE, "Oak"), (BOX, "2024"), (CURVE, "7"), (CURVE, "1,900"), (BOX, "1,000 kg"), (CURVE, "a,b")]
    lines = [f"{CORNERS if points == BOX else CURVE_CELLS},{text}" for points, text in outlines]
    assert page(tmp_path, lines) == [Region(*outline) for outline in outlines]
    assert page(tmp_path, [CURVE_CELLS, CORNERS]) == [Region(CURVE, None), Region(BOX, None)]


@pytest.mark.parametrize("text", ["1,234,567", "12,50"])
def test_a_polygon_never_takes_digits_as_a_point(tmp_path, text):
    lines = [f"{CURVE_CELLS},Oak", f"{CURVE_CELLS},{text}"]
    assert page(tmp_path, lines) == "BAD: malformed line"
    assert page(tmp_path, lines, text_column="13")[1] == Region(CURVE, text)
    assert page(tmp_path, [f'{CURVE_CELLS},"Oak"', f'{CURVE_CELLS},"{text}"'])[1] == Region(CURVE, text)


def test_an_ignored_dot_does_not_spoil_its_page(tmp_path):
    assert page(tmp_path, [f"{CURVE_CELLS},Oak", "39,292,###"]) == [Region(CURVE, "Oak")]


def test_one_polygon_among_many_quadrilaterals_is_in_doubt(tmp_path):
    with pytest.raises(DataError, match="--text-column 9"):
        page(tmp_path, [f"{CORNERS},Oak"] * 20 + [f"{CURVE_CELLS},Elm"])


def test_the_offsets_of_ctw1500(tmp_path):
    offsets = [[x, 0] for x in range(0, 70, 10)] + [[x, 20] for x in range(60, -10, -10)]
    line = "300,200,360,220," + ",".join(f"{x},{y}" for x, y in offsets)
    assert page(tmp_path, [line]) == [Region([[300 + x, 200 + y] for x, y in offsets], None)]


@pytest.mark.parametrize("name", ["gt_X1.txt", "X1.txt", "X1.csv"])
def test_pages_convert(tmp_path, name):
    write(tmp_path / "set", {name: f"{CORNERS},Oak", "X1.jpg": image(7), "readme.txt": "Receipts"})
    assert json.loads(converted(tmp_path / "set")[7]) == [{"transcription": "Oak", "points": BOX}]


def test_no_page_is_skipped(tmp_path):
    write(tmp_path, {"1.txt": f"{CORNERS},Oak", "2.txt": "", "3.txt": "20,30,Oak", "3.jpg": image()})
    write(tmp_path, {"4.txt": f"Oak\nElm\n{CORNERS},Fig"})
    assert labels(tmp_path) == [[Region(BOX, "Oak")], [], "BAD: malformed line", "BAD: malformed line"]


def test_another_encoding_does_not_hide_the_format(tmp_path):
    write(tmp_path, {"1.txt": f"{CORNERS},金氏".encode("gbk")})
    assert format_of(tmp_path) == "icdar"
    assert labels(tmp_path, encoding="gbk") == [[Region(BOX, "金氏")]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('1.png, "a, b"\r\n2.png, "5\\""\r\n3.png, "###"\r\n4', ["a, b", '5"', "LEFT OUT", "BAD: malformed line"]),
        ('1.png,Latin,a,b\n2.png,Korean,"가"\n3.png,Symbols,,', ["a,b", '"가"', ","]),
    ],
)
def test_word_lists(tmp_path, content, expected):
    file = write(tmp_path, {"gt.txt": content, "coords.txt": f"1.png,{CORNERS}"})
    assert labels(file) == labels(tmp_path) == expected


def test_art_and_lsvt(tmp_path):
    word = {"transcription": "燎申", "points": CURVE, "language": "Chinese", "illegibility": False}
    content = {"gt_0": [], "gt_1": [word, word | {"illegibility": True}], "gt_2": [word | {"blurry": True}]}
    file = write(tmp_path, {"train_labels.json": content | {"gt_3": [{"transcription": "weak"}]}})
    regions = [Region(CURVE, "燎申"), Region(CURVE, "燎申", True)]
    assert labels(file) == [[], regions, "BAD: unknown key", "BAD: text without an outline"]


def test_rects_gives_lines_and_not_characters(tmp_path):
    line = {"ignore": 0, "transcription": "TEA", "points": FLAT}
    content = {"chars": [line | {"transcription": "T"}], "lines": [line, line | {"ignore": 1}]}
    write(tmp_path, {"gt/p.json": content, "img/p.jpg": image(7)})
    assert [entry["transcription"] for entry in json.loads(converted(tmp_path / "gt")[7])] == ["TEA", "###"]
