import base64
import csv
import json

import numpy as np
import pytest

from ppdata.base.errors import BadSample, DataError
from ppdata.sources.exports.records import NO_TEXT
from tests.sources.exports.drawn_pages import (
    BOX,
    HEIGHT,
    WIDTH,
    assert_outlines,
    image_of,
    open_export,
    png,
    record_of,
    texts_of,
    write,
    write_page,
)

SIZE = {"original_width": WIDTH, "original_height": HEIGHT}
RECTANGLE = {"x": 5, "y": 15, "width": 25, "height": 10, "rotation": 0}
POLYGON = {"points": [[5, 25], [30, 25], [30, 15], [5, 15]], "closed": True}
# Label Studio's own encoder made this, from a mask of 400 by 200 pixels in which BOX is painted.
BRUSH = list(
    base64.b64decode(
        "AATiADkb/7vPAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//w"
        "SvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx//wSvAOAx/////AP//4B//"
        "/APW74AA"
    )
)


def region(name, place=RECTANGLE, texts=("Oak",), kind="rectangle", label="Text", field="transcription", **keys):
    controls = [("shape", kind, {}), ("label", "labels", {"labels": [label]})]
    if texts:
        controls.append((field, "textarea", {"text": list(texts)}))
    common = SIZE | {"id": name} | keys
    return [common | {"from_name": control, "type": type, "value": place | value} for control, type, value in controls]


def whole_text(text):
    return [{"id": "w", "from_name": "transcription", "type": "textarea", "value": {"text": [text]}}]


def task(*annotations, url="a.png", **keys):
    annotations = [each if isinstance(each, dict) else {"result": each} for each in annotations]
    return {"id": 1, "annotations": annotations, "data": {"ocr": url}} | keys


def studio(folder, *tasks, text_column=None):
    write_page(folder / "a.png")
    return open_export(write(folder / "export.json", list(tasks)), "label-studio", text_column)


def flat(folder, suffix, *rows):
    rows = [{"ocr": "a.png", "id": 1, "annotator": 1, "annotation_id": 1} | row for row in rows]
    if suffix == "json":
        return studio(folder, *rows)
    write_page(folder / "a.png")
    with open(folder / f"export.{suffix}", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, sorted(rows[0]), delimiter="," if suffix == "csv" else "\t")
        writer.writeheader()
        for row in rows:
            writer.writerow({name: cell if isinstance(cell, str) else json.dumps(cell) for name, cell in row.items()})
    return open_export(folder, "label-studio")


def test_every_shape_with_an_area(tmp_path):
    results = region("a") + region("b", RECTANGLE | {"rotation": 90}) + region("c", POLYGON, kind="polygon")
    results += region("d", {"x": 17.5, "y": 20, "radiusX": 12.5, "radiusY": 5}, kind="ellipse")
    results += region("e", {"format": "rle", "rle": BRUSH}, kind="brush")
    results.append({"type": "relation", "from_id": "a", "to_id": "b"})
    turned_about_the_first_corner = [[20, 30], [20, 130], [0, 130], [0, 30]]
    assert_outlines(studio(tmp_path, task(results)), BOX, turned_about_the_first_corner, BOX[::-1], BOX, BOX)


def test_a_box_starts_at_the_top_left_of_the_turned_view(tmp_path):
    assert_outlines(studio(tmp_path, task(region("a", image_rotation=90))), BOX[3:] + BOX[:3])


@pytest.mark.parametrize("kind", ["keypoint", "videorectangle"])
def test_other_shapes_are_refused(tmp_path, kind):
    with pytest.raises(BadSample, match=f"'{kind}' cannot be the outline"):
        record_of(studio(tmp_path, task(region("a", {"x": 1, "y": 1, "width": 1}, kind=kind))))


def test_texts_are_joined_to_regions_by_id(tmp_path):
    results = region("a", texts=()) + region("b", texts=["Elm", "Elm"]) + region("c", label="Illegible")
    results += region("d", texts=["ignore"])
    results.sort(key=lambda result: result["type"])
    assert texts_of(studio(tmp_path, task(results))) == [NO_TEXT, "Elm", "###", "ignore"]


def test_unclear_texts_are_refused(tmp_path):
    with pytest.raises(BadSample, match="several texts"):
        record_of(studio(tmp_path, task(region("a", texts=["Oak", "Elm"]))))
    with pytest.raises(BadSample, match="text without a region"):
        record_of(studio(tmp_path, task(region("a", texts=()) + whole_text("Oak"))))
    with pytest.raises(DataError, match=r"\['answer'\].*--text-column"):
        studio(tmp_path, task(region("a", field="answer")))
    assert texts_of(studio(tmp_path, task(region("a", field="answer")), text_column="answer")) == ["Oak"]


def test_tasks_without_a_persons_work_are_left_out(tmp_path):
    skipped = {"result": whole_text("wrong"), "was_cancelled": True}
    predicted = task(predictions=[{"result": whole_text("guess")}])
    export = studio(tmp_path, task(skipped, whole_text("Oak")), task(skipped), task(), task([]), predicted)
    assert len(export) == 1 and record_of(export)["label"] == "Oak"
    assert list(export.left_out.values()) == [1, 1, 1, 1]


def test_several_annotators(tmp_path):
    old = {"result": region("a"), "updated_at": "2024-01-01"}
    new = {"result": region("b", POLYGON), "updated_at": "2024-02-01"}
    other = {"result": region("c", texts=["0ak"])}
    assert_outlines(studio(tmp_path, task(old, new)), BOX[::-1])
    assert texts_of(studio(tmp_path, task(new, other | {"ground_truth": True}))) == ["0ak"]
    with pytest.raises(BadSample, match="annotators disagree"):
        record_of(studio(tmp_path, task(new, other)))


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("/data/upload/3/0a1b2c3d-b.png", "upload/3/0a1b2c3d-b.png"),
        ("http://localhost:8080/data/upload/3/0a1b2c3d-b.png", "b.png"),
        ("/data/local-files/?d=scans%5C%E5%8F%91+1.png", "scans/发+1.png"),
        ("s3://bucket/scans/b.png", "scans/b.png"),
        ("/tasks/1/presign/?fileuri=" + base64.urlsafe_b64encode(b"gs://bucket/b.png").decode(), "b.png"),
    ],
)
def test_the_image_of_a_url(tmp_path, url, path):
    image = write_page(tmp_path / path)
    assert image_of(studio(tmp_path, task(region("a"), url=url))) == image


def test_an_embedded_image(tmp_path):
    content = png(np.zeros((HEIGHT, WIDTH), np.uint8))
    url = "data:image/png;base64," + base64.b64encode(content).decode()
    assert record_of(studio(tmp_path, task(region("a"), url=url)))["image"] == content


def test_a_document_with_several_pages(tmp_path):
    image = write_page(tmp_path / "b.png")
    results = region("a", item_index=0) + region("b", texts=["Elm"], item_index=1)
    export = studio(tmp_path, task(results, url=["a.png", "b.png"]))
    assert [texts_of(export, 0), texts_of(export, 1)] == [["Oak"], ["Elm"]] and image_of(export, 1) == image


@pytest.mark.parametrize("suffix", ["json", "csv", "tsv"])
class TestTheFlatForm:
    def test_the_list_of_all_regions_gives_the_order(self, tmp_path, suffix):
        labels = [POLYGON | SIZE | {"labels": ["Text"]}, RECTANGLE | SIZE | {"labels": ["Text"]}]
        row = {"bbox": [RECTANGLE | SIZE], "poly": [POLYGON | SIZE], "label": labels, "transcription": ["a,b", "榆"]}
        export = flat(tmp_path, suffix, row)
        assert_outlines(export, BOX[::-1], BOX)
        assert texts_of(export) == ["a,b", "榆"]

    def test_one_region(self, tmp_path, suffix):
        assert texts_of(flat(tmp_path, suffix, {"bbox": [RECTANGLE | SIZE], "transcription": "Oak"})) == ["Oak"]

    @pytest.mark.parametrize(
        "row",
        [
            {"bbox": [RECTANGLE, RECTANGLE | {"x": 50}], "transcription": "Oak"},
            {"bbox": [RECTANGLE], "poly": [POLYGON], "transcription": ["Oak", "Elm"]},
        ],
    )
    def test_texts_are_never_matched_by_a_guess(self, tmp_path, suffix, row):
        with pytest.raises(BadSample, match="Export the project as JSON"):
            record_of(flat(tmp_path, suffix, row))

    def test_words(self, tmp_path, suffix):
        unlabeled = {"id": 3, "annotation_id": "", "transcription": ""}
        export = flat(tmp_path, suffix, {"transcription": "007"}, {"id": 2, "transcription": "[1]"}, unlabeled)
        assert [record_of(export, index)["label"] for index in range(len(export))] == ["007", "[1]"]

    def test_the_input_of_a_task_is_not_its_text(self, tmp_path, suffix):
        rows = [{"text": "0ak", "transcription": "Oak"}, {"id": 2, "text": "E1m", "transcription": ""}]
        export = flat(tmp_path, suffix, *rows)
        assert len(export) == 1 and record_of(export)["label"] == "Oak"
        with pytest.raises(DataError, match="--text-column"):
            flat(tmp_path, suffix, {"text": "0ak", "answer": "Oak"})


def test_a_cell_that_is_cut_off_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"csv:2: .* not valid JSON"):
        flat(tmp_path, "csv", {"bbox": json.dumps([RECTANGLE])[:20], "transcription": "Oak"})
