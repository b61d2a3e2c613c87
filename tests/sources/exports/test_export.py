import gc
import json
import tracemalloc
from io import BytesIO

import cloudpickle
import cv2
import numpy as np
import pytest
from PIL import Image

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.sources.exports import formats, mjsynth
from ppdata.sources.exports.export import Export
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Region, corners_of_box

BOX = corners_of_box(20, 10, 60, 30)


def image_file(width=200, height=100, orientation=1):
    """A black image of 200x100 has `BOX` in white."""
    pixels = np.zeros((100, 200), np.uint8)
    pixels[10:30, 20:60] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = BytesIO()
    Image.fromarray(pixels).resize((width, height)).save(file, "JPEG", exif=exif)
    return file.getvalue()


def export_of(folder, *parsers):
    entries = [Entry(f"entry {number}", parse) for number, parse in enumerate(parsers)]
    return Export(Format("mine", "Mine", lambda given: True, lambda given: iter(entries)), Input(folder))


def read(folder, regions, content=None, **fields):
    annotation = Annotation("p.jpg", regions, (folder,), image_bytes=content or image_file(), **fields)
    return json.loads(export_of(folder, lambda: annotation).read(0, Context(0))["label"])


def test_texts(tmp_path):
    regions = [Region(BOX, "text", other_keys={"id": 1}), Region(BOX, None), Region(BOX, "a", is_ignored=True)]
    label = read(tmp_path, regions)
    assert label[0] == {"transcription": "text", "points": BOX, "id": 1}
    assert [entry["transcription"] for entry in label[1:]] == ["<no text>", "###"]


@pytest.mark.parametrize(
    "region",
    [
        Region(BOX[:2], "a"),
        Region([[0, None], *BOX], "a"),
        Region([1, 2, 3], "a"),
        Region(BOX, 7),
        Region(BOX, "\ud800"),
    ],
)
def test_a_malformed_region_is_a_bad_sample(tmp_path, region):
    with pytest.raises(BadSample, match="malformed annotation"):
        read(tmp_path, [region])


def test_left_out_entries_are_counted_and_malformed_ones_stay(tmp_path):
    def left_out():
        raise LeftOut("not labeled yet")

    export = export_of(tmp_path, left_out, lambda: {}["shapes"], left_out)
    assert len(export) == 1 and export.locate(0) == "entry 1" and export.left_out == {"not labeled yet": 2}
    with pytest.raises(BadSample, match="no key 'shapes'"):
        export.read(0, Context(0))


def test_shapes_of_other_classes_are_counted(tmp_path):
    annotation = Annotation("p.jpg", [], (tmp_path,), other_classes=("seal", "table", "seal"))
    assert "no texts: 2 of 'seal', 1 of 'table'" in export_of(tmp_path, lambda: annotation).notices[0]


def test_points_follow_a_resized_image(tmp_path):
    half = image_file(100, 50)
    relative = (np.array(BOX) / (200, 100)).tolist()
    expected = corners_of_box(10, 5, 30, 15)
    assert read(tmp_path, [Region(BOX, "a")], half, stated_size=(200, 100))[0]["points"] == expected
    assert read(tmp_path, [Region(relative, "a")], half, has_relative_points=True)[0]["points"] == expected


@pytest.mark.parametrize("size", [(100, 200), (200, 80)])
def test_a_cut_or_turned_image_is_refused(tmp_path, size):
    with pytest.raises(BadSample, match="says 200x100"):
        read(tmp_path, [Region(BOX, "a")], image_file(*size), stated_size=(200, 100))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_points_on_the_stored_pixels_turn_with_the_photo(tmp_path, orientation):
    content = image_file(orientation=orientation)
    points = np.array(read(tmp_path, [Region(BOX, "a")], content, stated_size=(200, 100))[0]["points"])
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    shown = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert shown[top:bottom, left:right].shape == (40, 20) and shown[top:bottom, left:right].min() > 200


def test_two_formats_that_fit_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MODULE_BY_FORMAT", {"a": "a", "b": "b"})
    monkeypatch.setattr(formats, "format_named", lambda name: Format(name, name, lambda given: True, None))
    with pytest.raises(ConfigError, match="--from a or --from b"):
        formats.find_format(Input(tmp_path))


def test_a_long_list_keeps_little_more_than_its_text(tmp_path):
    count = 2000
    lines = [f"./{number}_w{number}_{number}.jpg {number}\n" for number in range(count)]
    for line in lines:
        (tmp_path / line.split()[0]).write_bytes(b"image")
    (tmp_path / "annotation.txt").write_text("".join(lines), "utf-8")
    tracemalloc.start()
    export = Export(mjsynth.FORMAT, Input(tmp_path / "annotation.txt"))
    kept_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept_bytes < 100 * count
    assert gc.isenabled()
    copy = cloudpickle.loads(cloudpickle.dumps(export))
    assert (copy.label(7), copy.locate(7)) == ("w7", f"{tmp_path / 'annotation.txt'}:8")
