"""`check` finds the pages and tables from which a run would learn nothing."""

import json

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from ppdata import register_operator
from tests.helpers import DECODE, config_for, keep

WIDTH, HEIGHT = 1200, 600
TARGETS = ["MakeBorderMap", "MakeShrinkMap", keep("shrink_map")]
PLACES = [(250, 120), (700, 200), (300, 420), (900, 480)]


def box(x, y, width=150, height=36):
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)


BOXES = [box(*place) for place in PLACES]


def drawn_page(number=0):
    image = np.full((HEIGHT, WIDTH, 3), 250 - number, np.uint8)
    for x, y in PLACES:
        cv2.putText(image, "Harbor 8", (x + 2, y + 30), cv2.FONT_HERSHEY_SIMPLEX, 1.05, (0, 0, 0), 2)
    return image


def label(boxes, text="Harbor 8"):
    return json.dumps([{"transcription": text, "points": points.tolist()} for points in boxes])


@pytest.fixture
def pages(tmp_path):
    def write(labels, transforms=TARGETS, mode="Train", decode=DECODE):
        for number in range(len(labels)):
            cv2.imwrite(str(tmp_path / f"{number}.jpg"), drawn_page(number))
        (tmp_path / "pages.txt").write_text("".join(f"{n}.jpg\t{each}\n" for n, each in enumerate(labels)), "utf-8")
        transforms = [decode, "DetLabelEncode", *transforms]
        config = config_for({"name": "SimpleDataSet", "label_file_list": "pages.txt", "transforms": transforms})
        return {mode: config[mode]}

    return write


def test_good_pages_and_their_text_heights(check, pages):
    some_ignored = json.dumps(json.loads(label(BOXES)) + json.loads(label([box(0, 0)], "###")))
    resize = {"EastRandomCropData": {"size": [600, 600], "max_tries": 0}}
    result = check(pages([some_ignored, "[]", label(BOXES, "###")], [resize, *TARGETS]))
    assert result["clean"] and result["reasons"] == {"every polygon of the page is ignored": "notice"}
    assert result["summary"]["Train"]["polygons"] == {"labeled": 9, "ignored": 5, "too_small": 0}
    assert result["summary"]["Train"]["text_heights"]["median"] == 18


def test_text_heights_in_evaluation(check, pages):
    result = check(pages([label(BOXES)], [{"DetResizeForTest": {"image_shape": [300, 600]}}, keep("shape")], "Eval"))
    assert result["clean"] and result["summary"]["Eval"]["text_heights"]["median"] == 18


@pytest.mark.parametrize("mode", ["Train", "Eval"])
@pytest.mark.parametrize(
    ("page", "reason"),
    [
        (label(BOXES, "###"), "nothing to learn or to score"),
        (label(BOXES, "*"), "nothing to learn or to score"),
        ("[]", "no page has a polygon"),
    ],
)
def test_nothing_to_learn(check, pages, mode, page, reason):
    result = check(pages([page, page], mode=mode))
    assert not result["clean"] and result["reasons"][reason] == "lost"


@pytest.mark.parametrize(
    ("boxes", "resize"),
    [
        ([box(250, 130, 150, 5)], []),
        (BOXES, [{"EastRandomCropData": {"size": [160, 160], "max_tries": 0}}]),
        (BOXES, [{"IaaAugment": {"augmenter_args": [{"type": "Resize", "args": {"size": [0.1, 0.2]}}]}}]),
    ],
)
def test_too_small(check, pages, boxes, resize):
    result = check(pages([label(boxes)] * 2, [*resize, *TARGETS]))
    assert result["reasons"]["every polygon of the page is too small"] == "lost"
    assert result["reasons"]["most polygons are too small"] == "lost"


def test_small_text_is_fine_if_the_chain_enlarges_it(check, pages):
    enlarge = {"IaaAugment": {"augmenter_args": [{"type": "Resize", "args": {"size": [2.9, 3.1]}}]}}
    assert check(pages([label([box(250, 130, 150, 5)])], [enlarge, *TARGETS]))["clean"]


def test_too_small_in_evaluation(check, pages):
    result = check(pages([label(BOXES)], [{"DetResizeForTest": {"image_shape": [32, 64]}}, keep("shape")], "Eval"))
    assert result["reasons"] == {"most polygons are too small": "lost"}


@pytest.mark.parametrize("mode", ["Train", "Eval"])
@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ((1 / WIDTH, 1 / HEIGHT), "from 0 to 1,"),
        ((100 / WIDTH, 100 / HEIGHT), "from 0 to 100,"),
        ((1000 / WIDTH, 1000 / HEIGHT), "from 0 to 1000"),
        ((0.5, 0.5), "typically 2 times"),
        ((2, 2), "reach x=2100"),
    ],
)
def test_wrong_scale(check, pages, mode, factors, expected):
    result = check(pages([label([each * factors for each in BOXES])] * 2, [keep("polys")], mode))
    serious = [problem["detail"] for problem in result["problems"] if problem["effect"] != "notice"]
    assert any(expected in detail for detail in serious)


@pytest.mark.parametrize(("wrong_pages", "is_clean"), [(2, True), (3, False)])
def test_a_wrong_scale_that_shows_on_only_some_pages(check, pages, wrong_pages, is_clean):
    labels = [label([each / 2 for each in BOXES])] * wrong_pages + [label(BOXES)] * 5
    assert check(pages(labels, [keep("polys")]))["clean"] == is_clean


@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
def test_polygons_drawn_without_the_exif_orientation(check, pages, tmp_path, orientation):
    obeying = pages([label(BOXES)])
    ignoring = pages([label(BOXES)], decode={"DecodeImage": {"ignore_orientation": True}})
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(drawn_page()).save(tmp_path / "0.jpg", exif=exif)
    assert check(obeying)["reasons"] == {"polygons drawn in another orientation": "lost"}
    assert check(ignoring)["reasons"] == {}


def test_polygons_drawn_with_an_orientation_that_the_config_ignores(check, pages, tmp_path):
    obeying = pages([label(BOXES)])
    ignoring = pages([label(BOXES)], decode={"DecodeImage": {"ignore_orientation": True}})
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(drawn_page())).save(tmp_path / "0.jpg", exif=exif)
    assert check(obeying)["reasons"] == {}
    assert check(ignoring)["problems"][0]["fix"] == "Remove ignore_orientation from DecodeImage."


@register_operator
class ResizesOnlyThePixels:
    def __init__(self, **settings):
        pass

    def __call__(self, data):
        data["image"] = cv2.resize(data["image"], (64, 64))
        return data


def test_sizes_that_a_users_operator_hides(check, pages):
    result = check(pages([label(BOXES)], ["ResizesOnlyThePixels", keep("image")]))
    assert result["summary"]["Train"]["text_heights"] == {}
    assert "too small after ResizesOnlyThePixels" in result["unchecked"][0]


TAGS = ["<tr>", "<td>", "</td>", "<td", ' rowspan="2"', ">", "</td>", "</tr>"]
CELLS = [{"tokens": ["H"], "bbox": [x, y, x + 150, y + 36]} for x, y in PLACES]


@pytest.mark.parametrize("transforms", [["TableLabelEncode"], ["TableMasterLabelEncode"], []])
@pytest.mark.parametrize(
    ("tags", "cells", "reasons"),
    [
        (TAGS, CELLS[:2], []),
        (TAGS, [CELLS[0], {"tokens": []}], []),
        (TAGS, CELLS[:3], ["cells and tags disagree"]),
        (TAGS, CELLS[:1], ["cells and tags disagree"]),
        (TAGS[:2] + TAGS[3:], CELLS[:2], ["malformed table"]),
        (TAGS, [cell | {"tokens": []} for cell in CELLS[:2]], ["no cell with a box has tokens"]),
        (TAGS, [cell | {"bbox": [0.1, 0.1, 0.4, 0.2]} for cell in CELLS[:2]], ["coordinates on the wrong scale"]),
    ],
)
def test_tables(check, tmp_path, transforms, tags, cells, reasons):
    cv2.imwrite(str(tmp_path / "table.jpg"), drawn_page())
    table = {"filename": "table.jpg", "html": {"structure": {"tokens": tags}, "cells": cells}}
    (tmp_path / "tables.jsonl").write_text(json.dumps(table), "utf-8")
    (tmp_path / "tags.txt").write_text("\n".join(dict.fromkeys(TAGS)), "utf-8")
    dataset = {"name": "PubTabDataSet", "label_file_list": "tables.jsonl", "transforms": [DECODE, *transforms]}
    config = config_for(dataset, global_config={"character_dict_path": "tags.txt"})
    del config["Eval"]
    result = check(config)
    assert list(result["reasons"]) == reasons and result["clean"] == (not reasons)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("det_ic15/test_icdar2015_label.txt", []),
        ("table_pubtabnet/PubTabNet_Examples.jsonl", []),
        ("det_totaltext/test.txt", ["polygons drawn in another orientation"]),  # img651.jpg really has this fault
    ],
)
def test_real_pages_get_no_false_alarm(check, corpus, labels, expected):
    assert [problem["reason"] for problem in check(corpus / labels)["problems"]] == expected
