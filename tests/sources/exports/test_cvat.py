import pytest

from ppdata.base.errors import BadSample, DataError
from ppdata.sources.exports.records import NO_TEXT
from tests.sources.exports.drawn_pages import (
    BOX,
    HEIGHT,
    TURNED_BOX,
    WIDTH,
    assert_outlines,
    image_of,
    open_export,
    record_of,
    texts_of,
    write,
    write_page,
)

SIDES = 'xtl="20" ytl="30" xbr="120" ybr="50"'
META = """<meta><task><labels><label><name>word</name><attributes>
<attribute><name>text</name><input_type>text</input_type><default_value>type here</default_value></attribute>
<attribute><name>script</name><input_type>select</input_type><default_value>Latin</default_value></attribute>
</attributes></label></labels></task></meta>"""


def shape(tag="box", place=SIDES, label="word", **attributes):
    children = "".join(f'<attribute name="{name}">{value}</attribute>' for name, value in attributes.items())
    return f'<{tag} label="{label}" {place}>{children}</{tag}>'


def cvat(folder, *shapes, text_column=None, more="", prolog=""):
    write_page(folder / "images/a.png")
    image = f'<image id="0" name="a.png" width="{WIDTH}" height="{HEIGHT}">{"".join(shapes)}</image>'
    content = f"<annotations><version>1.1</version>{META}{image}{more}</annotations>"
    write(folder / "annotations.xml", f'<?xml version="1.0" encoding="utf-8"?>{prolog}{content}')
    return open_export(folder, "cvat", text_column)


def test_every_shape_with_an_area(tmp_path):
    export = cvat(
        tmp_path,
        shape(),
        shape(place=SIDES + ' rotation="90.00"'),
        shape("polygon", 'points="20,50;120,50;120,30;20,30"'),
        shape("ellipse", 'cx="70" cy="40" rx="50" ry="10" rotation="90"'),
        shape("mask", 'rle="100, 2000" left="20" top="29" width="100" height="21"'),
    )
    assert_outlines(export, BOX, TURNED_BOX, BOX[::-1], TURNED_BOX, BOX)


@pytest.mark.parametrize("tag", ["polyline", "points", "cuboid", "skeleton"])
def test_other_shapes_are_refused(tmp_path, tag):
    with pytest.raises(BadSample, match=f"'{tag}' cannot be the outline"):
        record_of(cvat(tmp_path, shape(tag, 'points="1,1;9,1;9,9"')))


def test_texts_defaults_and_ignore_flags(tmp_path):
    export = cvat(
        tmp_path,
        shape(text="Oak &amp; 榆"),
        shape(text="type here"),
        shape(text=""),
        shape(text="Elm", illegible="true"),
        shape(text="007", illegible="false"),
        shape(label="ignore"),
    )
    assert texts_of(export) == ["Oak & 榆", NO_TEXT, NO_TEXT, "###", "007", "###"]


def test_a_class_or_a_choice_is_a_text_only_if_it_is_named(tmp_path):
    assert texts_of(cvat(tmp_path, shape(script="Greek"))) == [NO_TEXT]
    assert texts_of(cvat(tmp_path, shape(label="7"), text_column="label")) == ["7"]


def test_an_unknown_attribute_must_be_named(tmp_path):
    with pytest.raises(DataError, match=r"\['plate'\].*--text-column"):
        cvat(tmp_path, shape(plate="AB 12"))
    assert texts_of(cvat(tmp_path, shape(plate="AB 12"), text_column="plate")) == ["AB 12"]


def test_a_tag_is_the_text_of_a_whole_image(tmp_path):
    image = write_page(tmp_path / "images/Test/a.png")
    more = f'<image id="1" name="a.png" subset="Test">{shape("tag", "", text="Oak")}</image>'
    export = cvat(tmp_path, more=more)
    assert record_of(export)["label"] == "Oak" and image_of(export) == image
    assert export.left_out == {"nobody has labeled it": 1}


def test_files_that_are_refused(tmp_path):
    with pytest.raises(DataError, match="CVAT for images"):
        cvat(tmp_path, more='<track id="0"/>')
    with pytest.raises(DataError, match="DOCTYPE"):
        cvat(tmp_path, shape(text="&b;"), prolog='<!DOCTYPE a [<!ENTITY a "x"><!ENTITY b "&a;&a;">]>')
    with pytest.raises(DataError, match="not valid XML"):
        cvat(tmp_path, shape(text="a & b"))


@pytest.mark.parametrize("place", ['rle="0, 9" width="2" height="2"', 'rle="0, 1" width="99999" height="99999"'])
def test_a_malformed_mask(tmp_path, place):
    with pytest.raises(BadSample, match="a mask"):
        record_of(cvat(tmp_path, shape("mask", f'left="0" top="0" {place}')))


def test_a_class_without_the_text_attribute_is_no_text(tmp_path):
    export = cvat(tmp_path, shape(label="receipt"), shape("polyline", "", "fold"), shape(label="total", text="5.11"))
    assert texts_of(export) == ["5.11"]
