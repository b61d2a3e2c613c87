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
    polygons_of,
    record_of,
    texts_of,
    write,
    write_page,
)

FLAT = [number for point in BOX for number in point]
IMAGE = {"id": 1, "file_name": "a.png", "width": WIDTH, "height": HEIGHT}
COMPRESSED_BOX = "nm3d0d5" + "0" * 197 + "Ref1"  # pycocotools made this from a mask of BOX
STRAIGHT_CURVES = [20, 30, 53, 30, 87, 31, 120, 30, 120, 50, 87, 50, 53, 50, 20, 50]


def content_of(annotations):
    common = {"image_id": 1, "category_id": 1, "bbox": [20, 30, 100, 20], "segmentation": [], "iscrowd": 0}
    categories = [{"id": 1, "name": "text"}]
    return {"categories": categories, "images": [IMAGE], "annotations": [common | each for each in annotations]}


def coco(folder, *annotations, text_column=None):
    write_page(folder / "a.png")
    return open_export(write(folder / "_annotations.coco.json", content_of(annotations)), "coco", text_column)


def with_dicts(folder, name, *annotations):
    anns = {str(number): {"image_id": 1, "bbox": [0, 0, 9, 9]} | each for number, each in enumerate(annotations)}
    content = {"anns": anns, "imgs": {"1": IMAGE | {"file_name": name}}, "imgToAnns": {"1": list(anns)}}
    return open_export(write(folder / "set.json", content), "coco")


def abcnet(text):
    return {"bezier_pts": STRAIGHT_CURVES, "rec": [min(ord(each) - 32, 95) for each in text] + [96] * (8 - len(text))}


def test_a_class_is_a_text_only_if_it_is_named(tmp_path):
    assert polygons_of(coco(tmp_path, {})) == [{"transcription": NO_TEXT, "points": BOX}]
    assert texts_of(coco(tmp_path, {}, text_column="category")) == ["text"]


def test_texts_and_ignore_flags(tmp_path):
    annotations = [{"transcription": "a"}, {"text": "."}, {"utf8_string": "c"}, {"attributes": {"Text": 0}}]
    annotations += [{"text": ""}, {"text": "e", "iscrowd": 1}, {"ignore": True}, {"attributes": {"illegible": True}}]
    assert texts_of(coco(tmp_path, *annotations)) == ["a", ".", "c", "0", NO_TEXT, "###", "###", "###"]


def test_unclear_texts_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"\['plate'\].*--text-column"):
        coco(tmp_path, {"attributes": {"plate": "AB 12", "occluded": False}})
    with pytest.raises(BadSample, match="several texts"):
        record_of(coco(tmp_path, {"text": "a", "transcription": "b"}))
    with pytest.raises(BadSample, match="not a text"):
        record_of(coco(tmp_path, {"text": 1.5}))


def test_every_kind_of_outline(tmp_path):
    runs = [20 * HEIGHT + 30, *[20, HEIGHT - 20] * 99, 20, (WIDTH - 120) * HEIGHT + 150]
    export = coco(
        tmp_path,
        {"segmentation": [FLAT[::-1]]},
        {"segmentation": FLAT},
        {"attributes": {"rotation": 90.0}},
        {"segmentation": {"size": [HEIGHT, WIDTH], "counts": runs}},
        {"segmentation": {"size": [HEIGHT, WIDTH], "counts": COMPRESSED_BOX}},
    )
    assert_outlines(export, [point[::-1] for point in BOX[::-1]], BOX, TURNED_BOX, BOX, BOX)


def test_no_part_of_an_annotation_gets_its_whole_text(tmp_path):
    assert texts_of(coco(tmp_path, {"segmentation": [FLAT, FLAT], "text": "two lines"})) == [NO_TEXT, NO_TEXT]


def test_a_box_with_an_angle_of_unknown_meaning_is_refused(tmp_path):
    with pytest.raises(BadSample, match="bbox must be"):
        record_of(coco(tmp_path, {"bbox": [20, 30, 100, 20, 0.5]}))


def test_the_folders_of_cvat(tmp_path):
    write_page(tmp_path / "images/Test/a.png")
    image = write_page(tmp_path / "images/Train/a.png")
    write(tmp_path / "annotations/instances_Train.json", content_of([{}]))
    assert image_of(open_export(tmp_path, "coco")) == image
    write(tmp_path / "annotations/instances_Test.json", content_of([{}]))
    with pytest.raises(DataError, match="convert each by itself"):
        open_export(tmp_path, "coco")


def test_ids_must_be_clear(tmp_path):
    with pytest.raises(DataError, match="image 2, which is not listed"):
        coco(tmp_path, {"image_id": 2})
    with pytest.raises(DataError, match="same id"):
        open_export(write(tmp_path / "twice.json", content_of([]) | {"images": [IMAGE, IMAGE]}), "coco")


def test_coco_text(tmp_path):
    write_page(tmp_path / "a.png")
    legible = {"mask": FLAT, "utf8_string": ".", "legibility": "legible", "class": "handwritten"}
    export = with_dicts(tmp_path, "a.png", legible, {"polygon": FLAT, "legibility": "illegible"})
    assert_outlines(export, BOX, BOX)
    assert texts_of(export) == [".", "###"]


def test_textocr(tmp_path):
    write_page(tmp_path / "train_images/a.png")
    export = with_dicts(tmp_path, "train/a.png", *({"points": FLAT, "utf8_string": text} for text in ("Oak", ".")))
    assert_outlines(export, BOX, BOX)
    assert texts_of(export) == ["Oak", "###"]


def test_abcnet_texts_that_are_not_whole_are_no_texts(tmp_path):
    export = coco(tmp_path, *map(abcnet, ["No 7~", "café", "", "12345678", "###"]))
    assert texts_of(export) == ["No 7~", NO_TEXT, NO_TEXT, NO_TEXT, "###"]
    assert polygons_of(export)[0]["points"] == BOX


def test_an_abcnet_curve(tmp_path):
    arch = [0, 98, 70, 0, 140, 0, 210, 98, 210, 118, 140, 20, 70, 20, 0, 118]
    points = polygons_of(coco(tmp_path, abcnet("Oak") | {"bezier_pts": arch}))[0]["points"]
    top = [[30 * step, 98 - 6 * step * (7 - step)] for step in range(8)]
    assert points == top + [[x, y + 20] for x, y in reversed(top)]


@pytest.mark.parametrize("indices", [[1, 2, 37], [900, 96, 5462]])
def test_another_abcnet_dictionary_is_refused(tmp_path, indices):
    with pytest.raises(DataError, match="dictionary"):
        coco(tmp_path, {"rec": indices})
    assert texts_of(coco(tmp_path, {"rec": indices}, text_column="none")) == [NO_TEXT]


def test_a_class_without_the_text_attribute_is_no_text(tmp_path):
    write_page(tmp_path / "a.png")
    content = content_of([{"attributes": {"text": "5.11"}}, {"category_id": 2}, {"category_id": 2, "iscrowd": 1}])
    content["categories"].append({"id": 2, "name": "receipt"})
    assert texts_of(open_export(write(tmp_path / "set.json", content), "coco")) == ["5.11", "###"]


def test_numbers_that_are_written_as_texts(tmp_path):
    annotation = {"image_id": "1", "bbox": ["20", "30", "100", "20"], "area": "2000", "iscrowd": "0"}
    export = coco(tmp_path, annotation, annotation | {"iscrowd": "1"})
    assert_outlines(export, BOX, BOX)
    assert texts_of(export) == [NO_TEXT, "###"]
