"""Inputs above the limits are refused. Each is read in a child process that has little memory and little time.

Windows has no such limits for a process, so there only the message is checked.
"""

import json
import struct
import zipfile
import zlib

import cv2
import numpy as np
import pytest

from ppdata.base import limits
from tests.helpers import own_session

LIMITED_SCRIPT = """
import signal, sys
import psutil
from ppdata import FormulaDataSet, PpdataError, SimpleDataSet, load_config

if sys.platform != "win32":
    import resource

    max_bytes = psutil.Process().memory_info().vms + (400 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    signal.alarm(20)
page = lambda: SimpleDataSet({"label_file_list": "labels.txt", "transforms": ["DetLabelEncode", "DecodeImage"]})[0]
formula = lambda: FormulaDataSet({"data_dir": "a.zip", "split": "s"})[0]
try:
    {"yaml": lambda: load_config("a.yml"), "page": page, "zip": formula}[sys.argv[1]]()
except PpdataError as error:
    print("REFUSED", error)
"""


def refusal_message(folder, kind):
    with own_session("-c", LIMITED_SCRIPT, kind, cwd=folder) as child:
        output, _ = child.communicate()
    assert child.returncode == 0 and "REFUSED" in output, output[-2000:]
    return output


def image_with_false_size(suffix, width, height):
    """Make the file of a small image, whose header claims this size."""
    content = bytearray(cv2.imencode(suffix, np.zeros((8, 8, 3), np.uint8))[1])
    if suffix == ".png":
        content[16:24] = struct.pack(">II", width, height)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif suffix == ".jpg":
        start = content.index(b"\xff\xc0") + 5
        content[start : start + 4] = struct.pack(">HH", height, width)
    else:
        content[18:26] = struct.pack("<ii", width, height)
    return content


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
def test_image_pixels(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_bytes(image_with_false_size(suffix, 30_000, 30_000))
    (tmp_path / "labels.txt").write_text(f"a{suffix}\t[]")
    assert "image too large" in refusal_message(tmp_path, "page")


def test_file_size(tmp_path):
    with (tmp_path / "a.png").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    (tmp_path / "labels.txt").write_text("a.png\t[]")
    assert "file too large" in refusal_message(tmp_path, "page")


@pytest.mark.parametrize(
    ("count", "points", "message"),
    [
        (limits.MAX_POLYGONS + 1, 4, "too many polygons"),
        (1, limits.MAX_POINTS + 1, "too many polygons"),
        (9000, 400, "is over 16,777,216 bytes"),
    ],
)
def test_polygons_and_line_length(tmp_path, count, points, message):
    (tmp_path / "a.png").touch()
    polygon = {"transcription": "", "points": [[1, 2]] * points}
    (tmp_path / "labels.txt").write_text("a.png\t" + json.dumps([polygon] * count))
    assert message in refusal_message(tmp_path, "page")


def test_size_of_a_file_in_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s/caption.txt", "f1 x")
        archive.writestr("s/f1.bmp", "x")
        archive.getinfo("s/f1.bmp").file_size = limits.MAX_FILE_BYTES + 1
    assert "file too large" in refusal_message(tmp_path, "zip")


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 100_000,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
        "a: &a [*a]",
        "#" * (limits.MAX_YAML_BYTES + 1),
    ],
    ids=["nesting", "aliases", "nesting by aliases", "recursion", "size"],
)
def test_yaml(tmp_path, text):
    (tmp_path / "a.yml").write_text(text)
    assert "is over" in refusal_message(tmp_path, "yaml")
