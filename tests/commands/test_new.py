import csv
import os
import shutil
from pathlib import Path

import cv2
import pytest
import yaml

from ppdata import build_dataloader, load_config
from ppdata.commands import main
from ppdata.commands.new.starter import as_yaml
from tests.helpers import Words, noise


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new(task, *options):
    """Gives the config, after `check` has found it clean."""
    assert main(["new", task, *map(str, options)]) == 0
    assert "example" not in Path(f"{task}.yml").read_text("utf-8").replace("examples", "")
    assert main(["check", "-c", f"{task}.yml"]) == 0
    return load_config(f"{task}.yml")


@pytest.mark.parametrize("text", ["C:\\new\\数据 1", "a: b #c", 'it\'s "so"', "no", "007", "a\nb\x85\x1b", "\\1", ""])
def test_any_text_stays_that_text_in_yaml(text):
    assert yaml.safe_load(f"key: {as_yaml([text])}  # comment") == {"key": [text]}


def test_a_recognizer_fits_long_chinese_labels_in_an_unusual_folder(tmp_path):
    words = Words(tmp_path / ("我的 数据 #1" if os.name == "nt" else '我的: "数据" #1'), 8, "你好 " + "哈" * 30)
    (words.folder / "val.txt").write_text("img/7.png\t新\n", "gbk")
    words.label_file.write_text("\n".join(words.lines[:7]), "gbk")
    config = new("rec", "--train", words.label_file, "--val", words.folder / "val.txt", "--encoding", "gbk")
    assert Path("rec_dict.txt").read_text("utf-8").split() == sorted("0123456你好哈新")
    assert config["Global"]["max_text_length"] == 34
    assert [len(build_dataloader(config, mode).dataset) for mode in ("Train", "Eval")] == [7, 1]


def test_one_file_is_split_and_images_next_door_are_found(words):
    words.write(f"C:\\scans\\{line}" for line in words.lines)
    Path("my.txt").write_text("\n".join("w0123456789 "))
    config = new("rec", "--train", words.label_file, "--dict", "my.txt")
    assert config["Global"]["use_space_char"] is False
    assert [len(build_dataloader(config, mode).dataset) for mode in ("Train", "Eval")] == [32, 8]


def test_an_lmdb_and_a_csv(words):
    words.to_lmdb(Path("db"))
    Path("a.csv").write_text("path;text\n0.png;a b\n")
    config = new("handwriting", "--train", "db", "--val", "a.csv", "--data-dir", words.folder / "img")
    assert [config[mode]["dataset"]["name"] for mode in ("Train", "Eval")] == ["LMDBDataSet", "HandwritingDataSet"]


def test_classes_come_from_the_labels(words):
    words.write(f"img/{number}.png\t{90 * (number % 4)}" for number in range(40))
    assert new("cls", "--train", words.label_file)["Global"]["label_list"] == ["0", "90", "180", "270"]


@pytest.mark.parametrize(
    "options",
    [
        "det --train example:pages/val.txt",
        "formula --data-dir example:formulas/data.zip --dict example:formulas/dictionary.txt",
        "code --data-dir example:drawings",
    ],
)
def test_other_tasks_load_from_the_given_paths(options):
    assert main(["new", *options.split(), "--out", "my.yml"]) == 0
    assert "example:" not in Path("my.yml").read_text("utf-8")
    assert len(build_dataloader(load_config("my.yml"), "Eval").dataset) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("rec --val words/labels.txt", "also give --train"),
        ("rec --train gone.txt", "there is no"),
        ("rec --train lost.txt", "--data-dir"),
        ("rec --train twice.txt", "would leak"),
        ("rec --train words/labels.txt --val words/labels.txt", "are both"),
        ("rec --train words/labels.txt --out words/labels.txt --force", "replace the input"),
        ("rec --train example:pages/val.txt", "new det"),
        ("det --train words/labels.txt", "no polygons"),
        ("det --train words/labels.txt --dict twice.txt", "does not take --dict"),
    ],
)
def test_what_could_not_run_is_refused(words, capsys, options, message):
    shutil.copy(words.image(0), "same.png")
    Path("twice.txt").write_text("words/img/0.png\ta\nwords/img/1.png\tb\nsame.png\ta\n")
    Path("lost.txt").write_text("nowhere.png\ta\n")
    assert main(["new", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("*.yml")) and not Path("rec_dict.txt").exists()


@pytest.mark.parametrize(("width", "settings"), [(100, None), (600, {"tia_prob": 0})])
def test_long_lines_are_not_warped(tmp_path, width, settings):
    words = Words(tmp_path / "lines", 6)
    for number in range(6):
        cv2.imwrite(str(words.image(number)), noise(24, width, number))
    config = new("rec", "--train", words.label_file)
    assert {"RecAug": settings} in config["Train"]["dataset"]["transforms"]


def test_the_wrong_task_is_named_before_a_leak(words, capsys):
    words.write([*words.lines, words.lines[0]])
    assert main(["new", "det", "--train", str(words.label_file)]) == 2
    assert "ppdata new rec" in capsys.readouterr().err


@pytest.mark.parametrize("header", [[], [("文件名", "文本")], [("filename", "Label")]])
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_a_spreadsheet_with_two_columns_needs_no_options(words, header, delimiter):
    texts = ["中文", "1,000", '5" 管', "a;b"]
    with open(words.folder / "a.csv", "w", encoding="gbk", newline="") as file:
        rows = [(f"img\\{number}.png", text) for number, text in enumerate(texts)]
        csv.writer(file, delimiter=delimiter).writerows(header + rows)
    assert main(["convert", str(words.folder / "a.csv"), "out.txt", "--encoding", "gbk"]) == 0
    assert [line.split("\t")[1] for line in Path("out.txt").read_text("utf-8").splitlines()] == texts
    new("rec", "--train", words.folder / "a.csv", "--encoding", "gbk")


def test_a_second_column_of_another_meaning_is_not_taken_for_the_text(words, capsys):
    (words.folder / "a.csv").write_text("file,writer\nimg/0.png,Ann\n", "utf-8")
    assert main(["convert", str(words.folder / "a.csv"), "out.txt"]) == 2
    assert "--text-column" in capsys.readouterr().err
