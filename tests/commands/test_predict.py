import json
import shutil

import numpy as np
import pytest

from ppdata.commands.models.line_input import MAX_WIDTH, LineInput
from tests.commands import bar_reader
from tests.commands.bar_reader import draw, save, write_description, write_onnx
from tests.helpers import noise

LONG_TEXT = "abcc é" * 20


@pytest.fixture
def images(tmp_path):
    write_onnx(tmp_path / "bars.onnx")
    save(tmp_path / "img" / "1.png", draw("cab"))
    save(tmp_path / "img" / "长.png", draw(LONG_TEXT))
    return ["cab", LONG_TEXT]


def readings(run, options):
    return [row["prediction"] for row in json.loads(run(f"predict img --json {options}"))["predictions"]]


def test_words_and_long_lines_are_read(run, images):
    assert readings(run, "--model bars.onnx") == images
    path, text, confidence = run("predict img/1.* --model bars.onnx").split("\t")
    assert path.endswith("1.png") and text == "cab" and float(confidence) > 0.99


def test_the_label_file_is_found_right_by_audit(run, images, tmp_path):
    run("predict img --model bars.onnx --out new/labels.txt")
    assert (tmp_path / "new/labels.txt").read_text("utf-8") == f"../img/1.png\tcab\n../img/长.png\t{LONG_TEXT}\n"
    assert json.loads(run("audit new/labels.txt --model bars.onnx --json"))["accuracy"] == 1
    assert "--force" in run("predict img --model bars.onnx --out new/labels.txt", code=2)
    assert "replace the input" in run("predict img --model bars.onnx --out img/1.png --force", code=2)


def test_a_bad_image_is_named_and_the_others_are_read(run, images, tmp_path):
    (tmp_path / "img" / "0.png").write_text("no image")
    output = run("predict img --model bars.onnx", code=1)
    assert "0.png" in output and "\tcab\t" in output
    assert "no image at" in run("predict nowhere --model bars.onnx", code=2)


def test_the_least_sure_reading_can_come_first(run, images, tmp_path):
    save(tmp_path / "img" / "2.png", draw("a") + 17)
    assert "2.png" in run("predict img --model bars.onnx --least-sure-first").splitlines()[0]


def test_right_to_left_text_comes_in_typing_order(run, tmp_path):
    write_onnx(tmp_path / "bars.onnx", "אבג12")
    save(tmp_path / "img" / "1.png", draw("12 גבא", "אבג12"))
    assert readings(run, "--model bars.onnx") == ["אבג 12"]
    assert readings(run, "--model bars.onnx --label-order visual") == ["12 גבא"]


def test_the_dictionary_must_be_known_and_must_fit(run, images, tmp_path):
    write_onnx(tmp_path / "bare.onnx", entries=None)
    assert "--dict" in run("predict img --model bare.onnx", code=2)
    for entries in (bar_reader.ENTRIES, bar_reader.ENTRIES + " "):
        (tmp_path / "dict.txt").write_text("\n".join(entries), "utf-8")
        assert readings(run, "--model bare.onnx --dict dict.txt") == images
    (tmp_path / "dict.txt").write_text("a\nb")
    assert "has 2 entries" in run("predict img --model bare.onnx --dict dict.txt", code=2)


def test_a_model_of_one_width_gets_only_that_width(run, images, tmp_path):
    write_onnx(tmp_path / "fixed.onnx", width=96)
    assert readings(run, "--model fixed.onnx")[0] == "cab"


def test_an_inference_folder_and_a_distilled_one(run, images, tmp_path):
    bar_reader.write_inference_files(tmp_path / "one")
    shutil.copytree(tmp_path / "one", tmp_path / "pair" / "Student")
    assert "--dict" in run("predict img --model one", code=2)
    for folder in ("one", "pair"):
        write_description(tmp_path / folder)
    for model in ("one", "one/inference.pdiparams", "pair", "pair/Student"):
        assert readings(run, f"--model {model}") == images


@pytest.mark.parametrize("changes", [{"decoder": "DBPostProcess"}, {"resizer": "ABINetRecResizeImg"}])
def test_a_model_that_would_be_misread_is_refused(run, images, tmp_path, changes):
    (tmp_path / "model").mkdir()
    write_onnx(tmp_path / "model" / "inference.onnx", entries=None)
    write_description(tmp_path / "model")
    assert readings(run, "--model model") == images
    write_description(tmp_path / "model", **changes)
    assert next(iter(changes.values())) in run("predict img --model model", code=2)


@pytest.mark.parametrize("name", ["bad.onnx", "bad.pdparams", "bad.tar", "bad.pdiparams", "img", "missing"])
def test_what_is_no_model_gets_a_message(run, images, tmp_path, name):
    if name.startswith("bad"):
        (tmp_path / name).write_text("no model")
    assert name in run(f"predict img --model {name}", code=2)


@pytest.mark.parametrize(
    ("width", "input_width", "used_width"), [(25, 320, 50), (500, 1000, 1000), (9000, MAX_WIDTH, MAX_WIDTH)]
)
def test_a_short_line_is_padded_and_a_long_one_widens_the_input(width, input_width, used_width):
    batch = LineInput().prepare(noise(24, width))
    assert batch.shape == (1, 3, 48, input_width)
    assert np.count_nonzero(batch.any(axis=(0, 1, 2))) == used_width
