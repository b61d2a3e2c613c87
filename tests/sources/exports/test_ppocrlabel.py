import json

import pytest

from ppdata.base.errors import BadSample
from ppdata.sources.exports.formats import find_format
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import NO_TEXT
from tests.sources.exports.drawn_pages import (
    BOX,
    image_of,
    open_export,
    polygons_of,
    record_of,
    texts_of,
    write,
    write_page,
)


def line(name, *texts, **keys):
    boxes = [{"transcription": text, "points": BOX, "difficult": False} | keys for text in texts]
    return f"{name}\t{json.dumps(boxes, ensure_ascii=False)}\n"


@pytest.mark.parametrize("named", ["", "Label.txt", "fileState.txt"])
def test_only_checked_pages_are_read(tmp_path, named):
    folder = tmp_path / "scans"
    image = write_page(folder / "a.png")
    write(folder / "Label.txt", line("scans/a.png", "发票"))
    write(folder / "Cache.cach", line("scans/a.png", "友票") + line("scans/b.png", "guess"))
    write(folder / "fileState.txt", "D:\\scans\\a.png\t1\nD:\\scans\\empty.png\t1\n")
    export = open_export(folder / named, "ppocrlabel")
    assert len(export) == 1 and image_of(export) == image
    assert polygons_of(export) == [{"transcription": "发票", "points": BOX}]
    assert export.left_out == {"not yet checked in PPOCRLabel": 1, "checked, but without a box": 1}
    assert texts_of(open_export(folder / "Cache.cach", "ppocrlabel")) == ["友票"]


def test_a_renamed_folder_keeps_its_own_images(tmp_path):
    write_page(tmp_path / "scans/a.png")
    image = write_page(tmp_path / "first batch/a.png")
    labels = write(tmp_path / "first batch/Label.txt", line("scans/a.png", "a"))
    assert image_of(open_export(labels, "ppocrlabel")) == image


def test_a_joined_file_keeps_its_folders(tmp_path):
    images = [write_page(tmp_path / name) for name in ("one/a.png", "two/a.png")]
    export = open_export(
        write(tmp_path / "one/Label.txt", line("one/a.png", "a") + line("two/a.png", "b")), "ppocrlabel"
    )
    assert [image_of(export, 0), image_of(export, 1)] == images


def test_placeholders_are_no_texts(tmp_path):
    write_page(tmp_path / "a.png")
    placeholders = ["TEMPORARY", "待识别", "NULL", "无法识别", "锁定框：待检测", ""]
    labels = write(tmp_path / "train.txt", line("a.png", "Temporary", *placeholders))
    assert texts_of(open_export(labels, "ppocrlabel")) == ["Temporary"] + [NO_TEXT] * 6


def test_difficult_is_ignored_and_the_key_class_is_kept(tmp_path):
    write_page(tmp_path / "a.png")
    labels = write(tmp_path / "train.txt", line("a.png", "a", difficult=True, key_cls="name"))
    assert polygons_of(open_export(labels, "ppocrlabel")) == [
        {"transcription": "###", "points": BOX, "key_cls": "name"}
    ]


@pytest.mark.parametrize(
    "content",
    [
        line("a.png", "word"),
        "a.png\t" + json.dumps([{"transcription": "TEMPORARY", "points": BOX}]),
        "a.png\tNULL\n",
        "crop_img/a_crop_0.jpg\tword\n",
    ],
)
def test_a_plain_label_file_is_not_taken(tmp_path, content):
    assert find_format(Input(write(tmp_path / "train.txt", content))) is None


def test_the_last_line_of_an_image_counts(tmp_path):
    write_page(tmp_path / "a.png")
    export = open_export(write(tmp_path / "Label.txt", line("a.png", "old") + line("a.png", "new")), "ppocrlabel")
    assert len(export) == 1 and texts_of(export) == ["new"]


def test_a_broken_line_is_one_bad_sample(tmp_path):
    write_page(tmp_path / "a.png")
    export = open_export(write(tmp_path / "Label.txt", line("a.png", "a") + line("b.png", "b")[:30]), "ppocrlabel")
    assert texts_of(export) == ["a"] and export.locate(1).endswith("Label.txt:2")
    with pytest.raises(BadSample, match="malformed"):
        record_of(export, 1)


def test_crops_with_a_placeholder_are_left_out(tmp_path):
    write_page(tmp_path / "crop_img/a_crop_0.jpg")
    labels = write(tmp_path / "rec_gt.txt", "crop_img/a_crop_0.jpg\tNo 7\ncrop_img/a_crop_1.jpg\t待识别\n")
    export = open_export(labels, "ppocrlabel")
    assert len(export) == 1 and record_of(export)["label"] == "No 7"


@pytest.mark.parametrize("start", ["a.png\t", '"a.png",', "a.png;"])
def test_a_file_that_a_spreadsheet_has_saved(tmp_path, start):
    write_page(tmp_path / "a.png")
    label = line("", 'a "b"', "").strip().replace('"', '""')
    export = open_export(write(tmp_path / "Label.txt", f'{start}"{label}"\t\n'), "ppocrlabel")
    assert texts_of(export) == ['a "b"', NO_TEXT]


def test_an_image_in_a_folder_below_keeps_its_name(tmp_path):
    write_page(tmp_path / "images/a.png")
    export = open_export(write(tmp_path / "Label.txt", line("images/a.png", "a")), "ppocrlabel")
    assert export.image_name(0, record_of(export)) == "images/a.png"
