import json

import pytest

from ppdata.base.errors import DataError
from ppdata.sources.exports.records import NO_TEXT, Region
from tests.sources.exports.public_sets import BOX, CORNERS, FLAT, converted, format_of, image, jsonl, labels, write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gt_train.txt", "1.jpg\tOak\n2.jpg\t1,2,3,4"),
        ("train.gt.txt", "1.jpg\tOak"),
        ("labels.txt", '1.jpg\t"Oak"\n2.jpg\tLatin,Elm'),
        ("labels.txt", "1.jpg Oak\n2.jpg Elm"),
        ("labels.txt", "1_meter_305.jpg 305\n2_meter_77.jpg 77"),
        ("labels.txt", "1_Oak_305.jpg\t305"),
        ("det.txt", "1.jpg\t" + json.dumps([{"transcription": "Oak", "points": BOX}])),
        ("tables.jsonl", jsonl({"filename": "1.png", "split": "train", "html": {"cells": []}})),
        ("labels.csv", 'path,text\n1.png,"Oak"\n2.png,"Elm"'),
        ("scores.csv", "a,b,c,d\n1,2,3,4\n1,2,3,4"),
        ("yolo.txt", "0 0.5 0.5 0.1 0.1"),
        ("classes.json", {"0": "Oak"}),
    ],
)
def test_other_files_are_not_claimed(tmp_path, name, content):
    assert format_of(write(tmp_path, {name: content})) is None


def test_a_training_set_and_a_test_set_are_not_joined(tmp_path):
    row = jsonl({"file_name": "1.png", "text": "Oak"})
    write(tmp_path, {"train/metadata.jsonl": row, "test/metadata.jsonl": row})
    with pytest.raises(DataError, match=r"2 files of labels.*Give one"):
        labels(tmp_path)


def test_mmocr_1(tmp_path):
    instances = [{"polygon": FLAT, "text": "Oak"}, {"bbox": [20, 30, 180, 70], "ignore": True}, {"polygon": FLAT}]
    pages = [{"img_path": "1.png", "instances": instances}, {"img_path": "2.png", "instances": []}]
    file = write(tmp_path, {"det.json": {"metainfo": {}, "data_list": pages}})
    assert labels(file) == [[Region(BOX, "Oak"), Region(BOX, None, True), Region(BOX, None)], []]
    words = [
        {"img_path": "1.png", "instances": its} for its in ([{"text": "Oak"}], [{"text": 7}], [{"text": None}], [])
    ]
    assert labels(write(tmp_path, {"rec.json": {"data_list": words}})) == ["Oak", "7", "LEFT OUT", "LEFT OUT"]


def test_mmocr_0(tmp_path):
    annotations = [{"iscrowd": 1, "segmentation": [FLAT]}, {"bbox": [20, 30, 160, 40]}, {"box": FLAT, "text": "Oak"}]
    file = write(tmp_path, {"instances.txt": jsonl({"file_name": "1.png", "annotations": annotations})})
    assert labels(file) == [[Region(BOX, None, True), Region(BOX, None), Region(BOX, "Oak")]]
    word = {"file_name": "1.png", "annotations": [{"char_text": "O", "char_box": FLAT}], "text": "Oak"}
    assert labels(write(tmp_path, {"chars.txt": jsonl(word)})) == ["Oak"]
    assert labels(write(tmp_path, {"label.txt": "a 1.jpg Fig lane"}), "mmocr") == ["Fig lane"]
    file = write(tmp_path, {"label.jsonl": jsonl({"filename": "1.png", "text": "Fig lane"}), "imgs/1.png": image(7)})
    assert converted(file) == {7: "Fig lane"}


def test_iam_words(tmp_path):
    lines = [
        "#--- words.txt ---#",
        "a01-000u-00-00 ok 154 408 768 27 51 NPTS M Ps",
        "a01-000u-00-01 err 154 -1 -1 -1 -1 NN MOVE",
        "a01-000u-00-02 ok 154 1 408 768 27 51 CD 12",
    ]
    files = {f"words/a01/a01-000u/a01-000u-00-0{number}.png": image(number) for number in range(3)}
    assert converted(write(tmp_path, {"ascii/words.txt": "\n".join(lines)} | files)) == {0: "M Ps", 2: "12"}


@pytest.mark.parametrize(("name", "column"), [("a01-003-09", ""), ("a01-003-s01-09", " 0")])
def test_iam_lines_and_sentences(tmp_path, name, column):
    line = f"{name}{column} err 161 29 313 2509 1975 125 12|M Ps|stop|."
    assert converted(write(tmp_path, {"lines.txt": line, f"{name}.png": image(7)})) == {7: "12 M Ps stop ."}


def test_doctr_recognition(tmp_path):
    file = write(tmp_path, {"labels.json": {"1.png": "Tarn 48", "2.png": ""}, "images/1.png": image(7)})
    assert converted(file) == {7: "Tarn 48"}


@pytest.mark.parametrize("size", [[100, 200], [200, 100]])
def test_doctr_detection(tmp_path, size):
    page = {"img_dimensions": size, "img_hash": "0", "polygons": [BOX]}
    file = write(tmp_path, {"labels.json": {"1.png": page}, "images/1.png": image(7)})
    assert json.loads(converted(file)[7]) == [{"transcription": NO_TEXT, "points": BOX}]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ({"polygons": [[BOX[3], BOX[1], BOX[0], BOX[2]], [BOX[2], BOX[0]]]}, [Region(BOX, None)] * 2),
        ({"polygons": [BOX[::-1]], "labels": ["Oak"], "types": ["words"]}, [Region(BOX[::-1], "Oak")]),
        ({"polygons": {"total": [BOX], "date": []}}, [Region(BOX, None, other_keys={"key_cls": "total"})]),
        ({"polygons": [BOX], "words": ["Oak"]}, "BAD: unknown key"),
    ],
)
def test_doctr_polygons(tmp_path, page, expected):
    assert labels(write(tmp_path, {"labels.json": {"1.png": page}})) == [expected]


def test_doctr_typed_words(tmp_path):
    page = {"typed_words": [{"value": "Oak", "geometry": [0.1, 0.3, 0.9, 0.7]}]}
    file = write(tmp_path, {"labels.json": {"1.png": page}, "images/1.png": image(7)})
    assert json.loads(converted(file)[7]) == [{"transcription": "Oak", "points": BOX}]


def test_tesstrain(tmp_path):
    for number, ending in enumerate(["tif", "png", "bin.png", "nrm.png", "jpg"]):
        stem = f"book{number % 2}/eng.exp{number // 2}"
        write(tmp_path / "set", {f"{stem}.{ending}": image(number), f"{stem}.gt.txt": f"{CORNERS},{number}\r\n"})
    assert converted(tmp_path / "set") == {number: f"{CORNERS},{number}" for number in range(5)}
    write(tmp_path / "odd", {"1.gt.txt": "\n", "2.gt.txt": "Oak\nElm\n"})
    assert labels(tmp_path / "odd") == ["LEFT OUT", "BAD: text of several lines"]


def test_mjsynth(tmp_path):
    names = {4: "./1/2/7_Marlow_4.jpg", 5: "./1/2/8_QUINCE_5.jpg", 6: "./1/3/9_1984_6.jpg"}
    content = "".join(f"{name} {number}\n" for number, name in names.items())
    file = write(tmp_path, {"annotation_train.txt": content} | {name: image(number) for number, name in names.items()})
    assert converted(file) == {4: "Marlow", 5: "QUINCE", 6: "1984"}
    file = write(tmp_path, {"imlist.txt": "7_Marlow_4.jpg\n7_Marlow_4.jpg 5"})
    assert labels(file, "mjsynth") == ["Marlow", "BAD: malformed line"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('filename,words\n1.jpg,a, b,\n2.jpg,"c,"\n3.jpg,"d\n4.jpg,NA', ["a, b,", '"c,"', '"d', "NA"]),
        ('filename,words\n1.jpg,"a"\n2.jpg,007\n3.jpg,\n4.jpg', ['"a"', "007", "LEFT OUT", "BAD: malformed line"]),
        ('\ufefffilename,words\r\n1.jpg,"a, b"\r\n2.jpg,"5"""\r\n3.jpg,c\r\n,\r\n', ["a, b", '5"', "c"]),
        ('"filename","words"\n"1.jpg","a"', ["a"]),
        ("filename,words,\n1.jpg,a,\n2.jpg,b,,", ["a", "b,"]),
        ("Words\nfilename;words\n1.jpg;a,b", ["a,b"]),
    ],
)
def test_easyocr(tmp_path, content, expected):
    assert labels(write(tmp_path, {"labels.csv": content})) == expected


def test_trdg_with_labels_txt(tmp_path):
    write(tmp_path / "out", {"labels.txt": "0.jpg Fig lane, 7\n1.jpg 1.jpg\n", "0.jpg": image(0), "1.jpg": image(1)})
    assert converted(tmp_path / "out") == {0: "Fig lane, 7", 1: "1.jpg"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Fig lane_0.jpg", "Fig lane_0_mask.png", "a_b_1.jpg"], ["Fig lane", "a_b"]),
        (["0_Fig_7.jpg", "1_mask.png", "2_" + "x" * 198 + ".jpg"], ["Fig_7", "mask", "BAD: name cut off"]),
        (["007_1.jpg", "42_0.jpg"], ["007", "42"]),
        (["0_42.jpg", "1_007.jpg"], ["42", "007"]),
    ],
)
def test_trdg_with_the_text_in_the_name(tmp_path, names, expected):
    write(tmp_path, dict.fromkeys(names, b""))
    assert format_of(tmp_path) is None
    assert labels(tmp_path, "trdg") == expected


def test_trdg_does_not_guess_between_two_numbers(tmp_path):
    write(tmp_path, {"5_7.jpg": b"", "6_9.jpg": b""})
    with pytest.raises(DataError, match="either number"):
        labels(tmp_path, "trdg")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.jsonl", jsonl({"file_name": "a/1.png", "text": '007, "b"'}, {"file_name": "2.png", "text": None})),
        ("metadata.jsonl", jsonl({"image_file_name": "a/1.png", "label": 3, "transcription": '007, "b"'})),
        ("metadata.csv", ',text,note,file_name\n0,"007, ""b""","two\nlines",a/1.png\n1,,,2.png\n'),
        ("metadata.csv", 'Title\nfile_name;text;\na/1.png;"007, ""b""";\n;;\n'),
    ],
)
def test_hugging_face(tmp_path, name, content):
    assert converted(write(tmp_path, {name: content, "a/1.png": image(7)})) == {7: '007, "b"'}


def test_hugging_face_does_not_guess_the_text_column(tmp_path):
    file = write(tmp_path, {"metadata.csv": "file_name,query,label\n1.png,Read it,Oak\n2.png,Read it,Oak,Elm"})
    with pytest.raises(DataError, match=r"'query', 'label'.*--text-column"):
        labels(file)
    assert labels(file, text_column="label") == ["Oak", "BAD: malformed line"]
