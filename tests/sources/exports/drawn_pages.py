"""What the tests of the labeling tools' formats share."""

import json
from pathlib import Path

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.sources.exports.export import Export
from ppdata.sources.exports.formats import find_format
from ppdata.sources.exports.input import Input

WIDTH, HEIGHT = 400, 200
BOX = [[20, 30], [120, 30], [120, 50], [20, 50]]
# BOX after a quarter turn to the right about its center. It starts at the corner that was the top left.
TURNED_BOX = [[80, -10], [80, 90], [60, 90], [60, -10]]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, ensure_ascii=False), "utf-8")
    return path


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def write_page(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png(np.full((HEIGHT, WIDTH), 255, np.uint8)))
    return path


def open_export(path, format_name, text_column=None, data_dir=None):
    """This also checks that the format, and no other, recognizes the input."""
    given = Input(path, text_column=text_column)
    format = find_format(given)
    assert format is not None and format.name == format_name
    return Export(format, given, data_dir)


def record_of(export, index=0):
    return export.read(index, Context(0))


def image_of(export, index=0):
    return Path(record_of(export, index)["img_path"]).resolve()


def polygons_of(export, index=0):
    return json.loads(record_of(export, index)["label"])


def texts_of(export, index=0):
    return [polygon["transcription"] for polygon in polygons_of(export, index)]


def assert_outlines(export, *outlines):
    for polygon, outline in zip(polygons_of(export), outlines, strict=True):
        np.testing.assert_allclose(polygon["points"], outline, atol=0.02)
