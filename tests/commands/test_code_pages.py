"""Paths with Chinese and spaces, on a stream that cannot show every character. Windows gives a pipe such a stream."""

import io
import json
import sys
from pathlib import Path

import pytest

from ppdata.commands import main
from tests.helpers import Words, held_open

pytestmark = pytest.mark.windows_check


@pytest.fixture
def labels(tmp_path, monkeypatch):
    words = Words(tmp_path / "words", 10, "字😀")
    folder = words.folder.rename(tmp_path / "我的 数据")
    (folder / "img").rename(folder / "图 片")
    lines = [line.replace("img/", "图 片\\") for line in words.lines]
    (folder / "标 签.txt").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    monkeypatch.chdir(folder)
    return words.labels


def run_with(code_page, *words):
    """Returns the exit code and all output."""
    output = io.BytesIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(output, code_page, write_through=True))
        patch.setattr(sys, "stderr", io.TextIOWrapper(output, code_page, "backslashreplace", write_through=True))
        return main(words), output.getvalue().decode(code_page)


@pytest.mark.parametrize(("code_page", "shown_name"), [("gbk", "配 置.yml"), ("cp1252", r"\u914d \u7f6e.yml")])
def test_from_a_label_file_to_a_checked_config(labels, code_page, shown_name):
    def run(*words):
        code, output = run_with(code_page, *words)
        assert code == 0, output
        return output

    run("convert", "标 签.txt", "库 一")
    run("convert", "库 一", "列 表", "--to", "list")
    assert Path("列 表/labels.txt").read_text("utf-8").splitlines()[9] == f"图 片/9.png\t{labels[9]}"
    run("split", "标 签.txt", "--ratios", "0.8", "0.2")
    assert shown_name in run("new", "rec", "--train", "train.txt", "--val", "val.txt", "--out", "配 置.yml")
    assert "😀" in Path("配 置_dict.txt").read_text("utf-8")
    run("preview", "-c", "配 置.yml", "--out", "预 览.png")
    assert Path("预 览.png").read_bytes().startswith(b"\x89PNG")
    report = run("check", "-c", "配 置.yml", "--json")
    assert json.JSONDecoder().raw_decode(report, report.index("{"))


def test_a_label_file_that_is_open_in_another_program_is_named(labels):
    run_with("gbk", "split", "标 签.txt", "--ratios", "0.8", "0.2")
    before = [Path(name).read_bytes() for name in ("train.txt", "val.txt")]
    with held_open(Path("val.txt")):
        code, output = run_with("gbk", "split", "标 签.txt", "--ratios", "0.5", "0.5", "--force")
    assert code == 2 and "Cannot replace val.txt, because another program has it open" in output
    assert [Path(name).read_bytes() for name in ("train.txt", "val.txt")] == before
