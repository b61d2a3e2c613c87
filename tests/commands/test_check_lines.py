"""`check` on words and lines: files, dictionaries, users' encoders, the order of labels, and the report itself."""

import json
import shutil
import time
from contextlib import suppress

import pytest
import yaml
from PIL import Image

from ppdata import Operator, register_operator
from ppdata.commands import main
from ppdata.imaug import CTCLabelEncode
from ppdata.loader.processes import CAN_FORK
from tests.commands import test_decoding  # noqa: F401 (it registers two encoders)
from tests.helpers import DECODE, RESIZE, config_for, keep, noise

ARABIC = ["المدرسة", "مدينة كبيرة", "الكتاب 12", "في الحديقة"]


def training(words, *transforms, settings=None, **keys):
    transforms = [DECODE, *(transforms or ["CTCLabelEncode"]), RESIZE, keep("image", "label")]
    config = config_for(words.section(transforms=transforms, **keys), global_config=settings)
    del config["Eval"]
    return config


def write_labels(words, labels):
    words.write([f"img/{number}.png\t{label}" for number, label in enumerate(labels)])


def test_a_label_file_without_a_config(check, words, tmp_path):
    assert check(words.label_file)["clean"]
    words.image(1).unlink()
    write_labels(words, ["a", "b", " ", '[{"transcription": "a", "points": []}]'])
    result = check(words.label_file, "--html", "report.html", "--write-clean", "clean.txt")
    assert result["reasons"] == {"missing image": "lost", "empty label": "lost", "polygons among texts": "lost"}
    assert "dictionary" in result["unchecked"][0] and "Not checked" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "clean.txt").read_text("utf-8") == "img/0.png\ta\n"


def test_an_lmdb_and_an_export_without_a_config(check, words, tmp_path):
    words.to_lmdb(tmp_path / "db")
    assert check(tmp_path / "db")["summary"]["Data"]["members"][0]["sources"][0]["samples"] == 40
    shape = {"label": "w", "shape_type": "rectangle", "points": [[2, 2], [90, 20]]}
    export = {"shapes": [shape], "imagePath": "0.png", "imageWidth": 30, "imageHeight": 24}
    words.image(0).with_suffix(".json").write_text(json.dumps(export), "utf-8")
    assert check(words.image(0).with_suffix(".json"))["reasons"] == {"polygons outside the image": "altered"}


@pytest.mark.parametrize("option", [["labels.txt"], ["--data-dir", "."]])
def test_a_config_takes_no_options_of_a_source(run_on_config, words, option):
    assert run_on_config("check", training(words), *option)[0] == 2


@pytest.mark.parametrize("prefix", ["", "words/", "C:\\Users\\me\\words\\", "/home/me/scans/"])
def test_the_printed_paths_work(check, words, tmp_path, prefix):
    words.write([prefix + line for line in words.lines])
    result = check(training(words, data_dir=str(tmp_path / "elsewhere")))
    settings = result["problems"][-1]["fix"].removeprefix("In Train.dataset, set ").removesuffix(".")
    assert check(training(words, **yaml.safe_load(settings.replace("' and ", "'\n"))))["clean"]


def test_every_alternative_of_a_line(check, words):
    names = [f"img/{number}.png" for number in range(30)]
    words.write([f"{json.dumps(names)}\tab"])
    assert check(training(words))["clean"]
    words.image(17).unlink()
    words.image(29).write_text("no image")
    assert check(training(words))["reasons"] == {"missing image": "lost", "unreadable image": "lost"}


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_further_pages(check, words, kind):
    first, second = (Image.fromarray(noise(24, 60, seed)) for seed in (1, 2))
    first.save(words.image(0), kind)
    assert check(training(words))["clean"]
    first.save(words.image(0), kind, save_all=True, append_images=[second])
    assert not check(training(words))["clean"]


@pytest.mark.parametrize(
    ("text", "adds_space", "effect"),
    [
        ("w\n0\n", True, None),
        ("w\n \n0", False, None),
        ("w\n0\n\n", True, "altered"),
        ("w\r\n0\r\n\r\n\r\n", True, "altered"),
        ("w\n0\n  \n", True, "altered"),
        ("\nw\n0\n", False, "altered"),
        ("w\n0\n\n", False, "notice"),
        ("w\n\n0\n", True, "notice"),
    ],
)
def test_blank_lines_in_a_dictionary(check, words, tmp_path, text, adds_space, effect):
    write_labels(words, ["w0"])
    (tmp_path / "dict.txt").write_bytes(text.encode())
    config = training(words, settings={"character_dict_path": "dict.txt", "use_space_char": adds_space})
    assert check(config)["reasons"].get("blank lines in the dictionary") == effect


@register_operator
class CutsLabelsShort(CTCLabelEncode):
    def _write_labels(self, sample, indices, context):
        super()._write_labels(sample, indices[:3], context)


@register_operator
class RemovesDashes(Operator):
    def apply(self, sample, context):
        sample["label"] = sample["label"].replace("-", "")
        return sample


@pytest.mark.parametrize("encoder", [{"EncodesInPaddleOCRsStyle": {"offset": 1}}, "CutsLabelsShort"])
def test_characters_that_a_users_encoder_drops(check, words, encoder):
    write_labels(words, ["w1", "w22", "w33x"])
    result = check(training(words, {"RecConAug": {"prob": 0}}, encoder))
    (problem,) = result["problems"]
    assert problem["location"].endswith(":3") and problem["detail"] == "'x', since 'w33x' is encoded as 'w33'"
    assert not result["clean"] and not result["unchecked"]


def test_an_extra_samples_characters_are_not_blamed_on_another_line(check, words):
    write_labels(words, ["w1", "x2"])
    result = check(training(words, {"RecConAug": {"prob": 1}}, "EncodesInPaddleOCRsStyle"))
    assert [problem["location"][-2:] for problem in result["problems"]] == [":2"]


def test_a_users_operator_that_changes_the_text(check, words):
    write_labels(words, ["a-b", "C"])
    assert check(training(words, "RemovesDashes", "CTCLabelEncode"))["reasons"] == {
        "label changed by RemovesDashes": "notice"
    }


def test_it_does_not_vouch_for_an_encoder_that_it_cannot_read(run_on_config, words):
    _, output = run_on_config("check", training(words, "RecConAug", "EncodesInSecret"))
    assert "Not checked: Train.dataset: whether EncodesInSecret drops" in output
    assert "No sample would be lost" not in output


@pytest.mark.parametrize("encoder", ["CTCLabelEncode", "CutsLabelsShort"])
@pytest.mark.parametrize(
    ("order", "label_order", "is_right"),
    [
        ("logical", "logical", True),
        ("visual", "visual", True),
        ("visual", None, True),
        ("logical", None, False),
        ("logical", "visual", False),
        ("visual", "logical", False),
    ],
)
def test_the_order_of_right_to_left_labels(check, words, tmp_path, encoder, order, label_order, is_right):
    write_labels(words, [label if order == "logical" else label[::-1] for label in ARABIC])
    (tmp_path / "dict.txt").write_text("\n".join(sorted(set("".join(ARABIC)))), "utf-8")
    result = check(training(words, encoder, settings={"character_dict_path": "dict.txt", "label_order": label_order}))
    assert result["summary"]["Train"]["label_orders"] == {str(words.label_file): order}
    assert ("order of right-to-left labels" not in result["reasons"]) == is_right
    assert result["clean"] == (is_right and encoder == "CTCLabelEncode")


def test_two_labels_for_one_image(check, words):
    shutil.copy(words.image(0), words.image(1))
    (problem,) = check(training(words))["problems"]
    assert all(text in problem["detail"] for text in ("'w0'", "'w1'", "0.png", "1.png"))


def test_spawned_workers_find_the_same(check, words, monkeypatch):
    write_labels(words, ["w1", "w22", "w33x", "w1"])
    shutil.copy(words.image(0), words.image(3))
    config = training(words, "EncodesInPaddleOCRsStyle")
    expected = check(config)
    monkeypatch.setattr("ppdata.loader.processes.DEFAULT_START_METHOD", "spawn")
    assert check(config) == expected and "duplicate" in expected["reasons"]


def test_long_lists_are_capped_and_names_stay_text(run_on_config, check, words, tmp_path):
    words.write([f"\x1b[2J<b>{number}.png\ta" for number in range(50)])
    code, output = run_on_config("check", training(words), "--html", "report.html")
    assert code == 1 and output.count(r"\x1b[2J") == 20 and "and 30 more" in output
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "\x1b" not in output + page and page.count(r"\x1b[2J&lt;b&gt;") == 50
    assert len(check(training(words))["problems"]) == 50


def test_a_split_of_a_folder_inside_the_training_tree(run_on_config, words, tmp_path):
    inner = words.to_lmdb(tmp_path / "tree" / "a") | {"validation_split": 0.2}
    outer = {"name": "LMDBDataSet", "data_dir": tmp_path / "tree"}
    code, output = run_on_config("check", config_for(outer) | {"Eval": config_for(inner)["Eval"]})
    assert code == 2 and "would overlap" in output


@register_operator
class HangsOnOneSample(Operator):
    def apply(self, sample, context):
        if sample["label"] == "w2":
            time.sleep(600)
        return sample


def test_the_loaders_timeout(run_on_config, words):
    config = training(words, "HangsOnOneSample")
    # A spawned worker loads its compiled code during its first sample.
    config["Train"]["loader"]["timeout"] = 1 if CAN_FORK else 15
    code, output = run_on_config("check", config)
    assert code == 2 and f"{words.label_file}:3" in output


@pytest.mark.parametrize(
    ("name", "label", "effect"),
    [
        ("a.jpg", "<no text>", "lost"),
        ("a.jpg", "###", "lost"),
        ("a_crop_0.jpg", "TEMPORARY", "lost"),
        ("a.jpg", "TEMPORARY", "notice"),
    ],
)
def test_a_placeholder_is_no_label(check, words, name, label, effect):
    shutil.copy(words.image(0), words.folder / name)
    words.write([f"{name}\t{label}"])
    assert check(words.label_file)["reasons"] == {"placeholder in the place of a text": effect}


def test_one_label_for_all_images_teaches_nothing(check, words):
    write_labels(words, ["text"] * 12)
    assert check(training(words))["reasons"] == {"all labels are the same": "lost"}
    assert check(words.label_file)["reasons"] == {"all labels are the same": "notice"}
    write_labels(words, ["text"] * 11 + ["other"])
    assert check(training(words))["clean"]


def test_the_help_says_that_all_modes_are_checked(capsys):
    with suppress(SystemExit):
        main(["check", "--help"])
    assert "Test (default: all of them)" in " ".join(capsys.readouterr().out.split())
