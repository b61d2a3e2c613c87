import base64

import numpy as np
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
    png,
    polygons_of,
    record_of,
    texts_of,
    write,
    write_page,
)

X_ANYLABELING_KEYS = {"difficult": False, "attributes": {}, "kie_linking": []}


def write_file(folder, shapes, **keys):
    shapes = [{"label": "word 1", "points": BOX, "group_id": None, "flags": {}} | shape for shape in shapes]
    content = {"flags": {}, "shapes": shapes, "imagePath": "a.png", "imageWidth": WIDTH, "imageHeight": HEIGHT}
    return write(folder / "a.json", content | keys)


def labelme(folder, shapes, text_column=None):
    write_page(folder / "a.png")
    write_file(folder, shapes)
    return open_export(folder, "labelme", text_column)


def x_anylabeling(folder, shapes, text_column=None):
    write_page(folder / "a.png")
    write_file(folder, [X_ANYLABELING_KEYS | shape for shape in shapes])
    return open_export(folder, "x-anylabeling", text_column)


def test_every_shape_with_an_area(tmp_path):
    mask = np.zeros((30, 110), np.uint8)
    mask[5:25, 5:105] = 1
    shapes = [
        {"shape_type": "rectangle", "points": [[120, 30], [20, 50]]},
        {"shape_type": "polygon", "points": BOX[::-1]},
        {"shape_type": "oriented_rectangle", "points": TURNED_BOX},
        {"shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"shape_type": "mask", "points": [[15, 25], [124, 54]], "mask": base64.b64encode(png(mask)).decode()},
    ]
    export = labelme(tmp_path, [shape | {"label": f"word {number}"} for number, shape in enumerate(shapes)])
    assert_outlines(export, BOX, BOX[::-1], TURNED_BOX, [[45, 45], [55, 45], [55, 55], [45, 55]], BOX)


@pytest.mark.parametrize("kind", ["point", "points", "line", "linestrip", "cuboid", "star"])
def test_other_shapes_are_refused(tmp_path, kind):
    with pytest.raises(BadSample, match=f"'{kind}' cannot be the outline"):
        record_of(labelme(tmp_path, [{"shape_type": kind}]))


def test_a_rotated_box_keeps_its_corners_and_a_rectangle_starts_at_the_top_left(tmp_path):
    shapes = [
        {"label": "Oak", "description": "", "shape_type": "rotation", "points": TURNED_BOX, "direction": 1.57},
        {"label": "Elm", "description": None, "shape_type": "rectangle", "points": BOX[2:] + BOX[:2]},
    ]
    export = x_anylabeling(tmp_path, shapes)
    assert_outlines(export, TURNED_BOX, BOX)
    assert texts_of(export) == ["Oak", "Elm"]


@pytest.mark.parametrize("tool", [labelme, x_anylabeling])
def test_a_class_is_no_text(tmp_path, tool):
    assert texts_of(tool(tmp_path, [{"label": "text"}, {"label": "###"}])) == [NO_TEXT, "###"]
    assert texts_of(tool(tmp_path, [{"label": "text", "description": "Oak"}, {"label": "text"}])) == ["Oak", NO_TEXT]
    assert texts_of(tool(tmp_path, [{"label": "text"}], text_column="label")) == ["text"]


def test_words_stay_words(tmp_path):
    shapes = [{"label": "text"}, {"label": "ignore"}, {"label": "Oak", "description": "blurred"}]
    assert texts_of(labelme(tmp_path, shapes)) == ["text", "ignore", "Oak"]
    assert texts_of(labelme(tmp_path, [{"label": "7"}] * 9)) == ["7"] * 9


def test_an_unclear_field_must_be_named(tmp_path):
    plates = [{"label": "plate"}] * 5
    with pytest.raises(DataError, match="look like classes"):
        labelme(tmp_path, plates)
    assert texts_of(labelme(tmp_path, plates, "none")) == [NO_TEXT] * 5
    both = [{"label": "date", "description": "3 May"}]
    with pytest.raises(DataError, match="--text-column description"):
        labelme(tmp_path, both)
    assert texts_of(labelme(tmp_path, both, "description")) == ["3 May"]
    with pytest.raises(DataError, match="no field 'descripton'"):
        labelme(tmp_path, both, "descripton")


def test_ignore_flags(tmp_path):
    shapes = [{"difficult": True}, {"flags": {"illegible": True}}, {"flags": {"illegible": False}}, {"flags": None}]
    assert texts_of(x_anylabeling(tmp_path, shapes)) == ["###", "###", "word 1", "word 1"]


def test_links_between_fields_are_kept(tmp_path):
    shape = {"label": "question", "description": "Name:", "group_id": 7, "kie_linking": [[7, 8]]}
    expected = {"transcription": "Name:", "points": BOX, "label": "question", "id": 7, "linking": [[7, 8]]}
    assert polygons_of(x_anylabeling(tmp_path, [shape])) == [expected]


def test_an_embedded_image(tmp_path):
    content = png(np.zeros((HEIGHT, WIDTH), np.uint8))
    write_file(tmp_path, [{}], imageData=base64.b64encode(content).decode())
    assert record_of(open_export(tmp_path, "labelme"))["image"] == content


def test_a_renamed_image_and_other_files(tmp_path):
    image = write_page(tmp_path / "a.png")
    write_file(tmp_path, [{}], imagePath="..\\camera\\IMG_1.png")
    write(tmp_path / "broken.json", '{"shapes": [')
    write(tmp_path / "settings.json", {"theme": "dark"})
    export = open_export(tmp_path, "labelme")
    assert len(export) == 2 and image_of(export) == image
    with pytest.raises(BadSample, match="JSON"):
        record_of(export, 1)


def test_numbers_that_are_written_as_texts(tmp_path):
    assert_outlines(labelme(tmp_path, [{"shape_type": "rectangle", "points": [["20", "30"], ["120", "50"]]}]), BOX)
