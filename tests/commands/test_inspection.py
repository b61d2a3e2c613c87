import json
import shutil

import cv2
import numpy as np
import pytest
import yaml

from tests.helpers import AUGMENTED, ROOT, config_for, keep
from tests.imaug.test_detection import BOX, label_of, pages_config


def training_on(words, **keys):
    config = config_for(words.section(transforms=[*AUGMENTED, keep("image", "label")], **keys))
    return {"Global": config["Global"], "Train": config["Train"]}


@pytest.fixture
def faulty(words):
    words.image(1).unlink()
    words.image(2).write_text("oops")
    lines = ["img/3.png", "img/4.png\t" + "x" * 26, "img/5.png\ta<script>", "img/6.png\t" + "a" * 20, words.lines[0]]
    words.write(["path\tlabel", *words.lines[:3], *lines, *words.lines[7:]])
    return words


def test_every_problem_with_its_line(run_on_config, faulty):
    code, output = run_on_config("check", training_on(faulty), "--json")
    result = json.loads(output)
    assert code == 1 and not result["clean"]
    assert {
        (problem["location"].rpartition(":")[2], problem["reason"], problem["effect"]) for problem in result["problems"]
    } == {
        ("3", "missing image", "lost"),
        ("4", "unreadable image", "lost"),
        ("5", "malformed line", "lost"),
        ("6", "label too long", "lost"),
        ("7", "characters outside the dictionary", "altered"),
        ("8", "label longer than CTC's output", "lost"),
        ("9", "duplicate", "notice"),
    }
    assert result["summary"]["Train"]["members"][0]["sources"] == [
        {"name": str(faulty.label_file), "samples": 41, "lost": 5}
    ]
    assert f"\n{faulty.label_file}:6: label too long" in run_on_config("check", training_on(faulty))[1]


def test_the_clean_file_passes_and_nothing_is_overwritten(run_on_config, faulty, tmp_path):
    run_on_config("check", training_on(faulty), "--write-clean", "clean.txt", "--html", "report.html")
    assert len((tmp_path / "clean.txt").read_text().splitlines()) == 36
    assert run_on_config("check", training_on(faulty, label_file_list="clean.txt"))[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;&gt;" in page and "data:image/jpeg" in page
    assert run_on_config("check", training_on(faulty), "--html", "report.html") == (
        2,
        "error: report.html exists. To replace it, add --force.\n",
    )
    assert run_on_config("check", training_on(faulty), "--write-clean", str(faulty.label_file), "--force")[0] == 2


def test_images_in_both_modes_and_what_a_mix_draws(run_on_config, words, tmp_path):
    shutil.copy(words.image(7), tmp_path / "copy.png")
    (tmp_path / "val.txt").write_text("copy.png\tseven")
    datasets = [words.section(batch_ratio=3), words.to_lmdb(tmp_path / "db") | {"batch_ratio": 1}]
    config = config_for({"name": "BalancedDataSet", "datasets": datasets})
    code, output = run_on_config(
        "check", config | {"Eval": config_for({"name": "SimpleDataSet", "file_list": "val.txt"})["Eval"]}
    )
    assert code == 0 and f"val.txt:1: image also in Train: same as {words.label_file}:8" in output
    assert "an epoch draws 14 samples (0.35 times this data), 25.0%" in output


def test_polygons(run_on_config, tmp_path):
    pages = [((99, 199), label_of(BOX, [[0, 0], [50, 50], [50, 0], [0, 40]])), ((40, 60), label_of(BOX))]
    code, output = run_on_config("check", pages_config(tmp_path, pages, [{"MakeShrinkMap": None}, keep("shrink_map")]))
    assert code == 1 and "pages.txt:1: degenerate or self-crossing polygons: 1 of 2" in output
    assert "pages.txt:2: polygons outside the image: numbers [1] pass the edge of 60x40" in output
    assert "polygons on a page: min 1," in output and "label lengths" not in output


@pytest.mark.parametrize("path", sorted((ROOT / "configs").iterdir()), ids=lambda path: path.stem)
def test_every_shipped_config_is_clean_and_can_be_seen(run_on_config, path, tmp_path):
    config = yaml.safe_load(path.read_text())
    assert run_on_config("check", config)[0] == 0
    for arguments in [], ["--steps", "--force", "--mode", "Eval"]:
        assert run_on_config("preview", config, *arguments)[0] == 0
        assert cv2.imread("preview.png").std() > 10
    assert not (tmp_path / "output").exists()


def test_preview_shows_the_pixels_and_the_decoded_labels(run_on_config, words):
    cv2.imwrite(str(words.image(0)), np.full((20, 90, 3), (200, 30, 0), np.uint8))
    config = config_for(words.section(transforms=[AUGMENTED[0], *AUGMENTED[3:], keep("image", "label")]))
    expected = f"{words.label_file}:1: 'w0'\n{words.label_file}:2: 'w1'\nWrote preview.png\n"
    assert run_on_config("preview", config, "--mode", "Eval", "--count", "2") == (0, expected)
    assert cv2.imread("preview.png")[20, 20].tolist() == [200, 30, 0]


def test_profile_names_each_operator_and_a_setting(run_on_config, words):
    code, output = run_on_config("profile", training_on(words), "--seconds", "0.05")
    assert code == 0 and all(text in output for text in ("DecodeImage", "RecAug", "Use Train.loader.num_workers="))
