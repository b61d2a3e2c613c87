import errno
import shutil
import sys
from pathlib import Path

import pytest

from ppdata import SimpleDataSet
from ppdata.sources.lmdb_writer import write_lmdb
from tests.commands.test_conversion import lines_of
from tests.helpers import ROOT

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="a link needs special rights there")


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", ["list", "lmdb"])
def test_force_replaces_our_own_output(run, words, format):
    run(f"convert words/labels.txt 数据 --to {format}")
    words.write(words.lines[:2])
    run("convert words/labels.txt 数据 --to lmdb --force")
    run("convert 数据 back")
    assert lines_of("back/labels.txt") == lines_of(words.label_file)


@pytest.mark.parametrize("name", ["notes.txt", "img/mine.png", ".git/HEAD", "labels.txt", "img/0.png"])
def test_force_keeps_a_file_that_was_added_or_changed(run, words, name):
    run("convert words/labels.txt out --to list")
    Path("out", name).parent.mkdir(exist_ok=True)
    Path("out", name).write_text("my work")
    before = files_in("out")
    assert name in run("convert words/labels.txt out --to list --force", 2)
    assert files_in("out") == before


def test_force_replaces_a_folder_without_our_list_only_if_nothing_is_lost(run, words):
    run("convert words/labels.txt old --to list")
    Path("old/.ppdata-files.json").unlink()
    shutil.copytree("old", "mine")
    run("convert words/labels.txt old --to list --force")
    before = files_in("mine")
    words.write(words.lines[:2])
    assert "Even --force" in run("convert words/labels.txt mine --to list --force", 2)
    assert files_in("mine") == before


def test_force_replaces_an_lmdb_of_an_earlier_release_but_not_another_programs(run, words):
    shutil.copytree(ROOT / "tests/stored/converted_lmdb_1", "old")
    run("convert words/labels.txt old --force")
    write_lmdb(Path("other"), [(b"num-samples", b"0")])
    assert "data.mdb" in run("convert words/labels.txt other --force", 2)


def test_the_draft_of_a_killed_run_is_named_and_never_loaded(run, words):
    run("convert words/labels.txt tree/a")
    Path("tree/.b.x1.partial/b").mkdir(parents=True)
    Path("tree/.b.x1.partial/b/data.mdb").write_bytes(b"half")
    assert "Wrote 40 samples" in run("convert tree back")
    assert ".b.x1.partial" in run("convert words/labels.txt tree/b")


@pytest.mark.parametrize("target", ["out", "out --to list", "out.txt"])
def test_an_empty_file_or_a_web_page_is_no_image(run, words, target):
    words.image(0).write_bytes(b"")
    words.image(1).write_text("<!DOCTYPE html><title>404</title>")
    output = run(f"convert words/labels.txt {target}", 2)
    assert "the file is empty" in output and "<!DOCTYPE" in output and "2 samples are bad" in output


@needs_links
def test_paths_through_links(run, words):
    Path("deep/er").mkdir(parents=True)
    Path("link").symlink_to("deep/er")
    Path("deep/er/labels.txt").write_text("../../words/img/0.png\ta\n")
    run("convert link/labels.txt out.txt")
    assert lines_of("out.txt") == ["words/img/0.png\ta"]
    run("convert out.txt link/again.txt")
    assert lines_of("link/again.txt") == ["../../words/img/0.png\ta"]


@needs_links
def test_a_target_that_is_a_link_stays_one(run, words):
    Path("large_disk").mkdir()
    Path("out").symlink_to("large_disk")
    run("convert words/labels.txt out")
    assert Path("out").is_symlink() and Path("large_disk/data.mdb").exists()


@pytest.mark.parametrize("target", ["out", "out.txt"])
def test_every_label_reads_back_the_same(run, words, target):
    labels = ['"a""b"', '"1,000"', '"', " a ", "a\u2028b", "[1]", "\\t"]
    words.write([f"img/{number}.png\t{label}" for number, label in enumerate(labels)])
    run(f"convert words/labels.txt {target} --to list --label-quotes text")
    label_file = target if target.endswith(".txt") else "out/labels.txt"
    assert [sample["label"] for sample in SimpleDataSet({"label_file_list": label_file, "transforms": []})] == labels


def test_images_of_one_name_stay_apart(run, words):
    for number in range(3):
        Path(str(number)).mkdir()
        shutil.copy(words.image(number), f"{number}/a.png")
    words.write([f"../{number}/a.png\tx" for number in (0, 1, 2, 1)])
    run("convert words/labels.txt out --to list")
    assert lines_of("out/labels.txt") == [f"images/a{ending}.png\tx" for ending in ("", "~2", "~3", "~2")]
    assert Path("out/images/a~3.png").read_bytes() == words.image(2).read_bytes()


def test_a_full_disk(run, words, monkeypatch):
    def fail(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert "Cannot write out: No space left" in run("convert words/labels.txt out --to list", 2)
    assert [path.name for path in Path().iterdir()] == ["words"]


def test_paths_of_another_machine(run, words):
    words.write(["C:\\data\\img\\0.png\ta"])
    assert "strip_prefix: 'C:/data/'" in run("convert words/labels.txt a.txt")
    assert "warning" not in run("convert words/labels.txt b.txt --strip-prefix C:\\data")
    assert "strip_prefix: 'C:/data/'" in run("convert words/labels.txt c.txt --strip-prefix D:", 2)
    assert lines_of("a.txt") == lines_of("b.txt") == ["words/img/0.png\ta"]


def test_an_option_that_would_do_nothing_is_refused(run, words):
    assert "needs -c" in run("convert words/labels.txt out -o Train.dataset.data_dir=x", 2)
    assert "--data-dir is for" in run("convert out -c my.yml --data-dir x", 2)


@pytest.mark.parametrize(
    ("name", "text", "command", "message"),
    [
        ("a.json", "[" * 100_000, "convert a.json out", "nested too deeply"),
        ("a.yml", "Global:\n  day: 2024-13-45", "convert out -c a.yml", "a.yml:2: not valid YAML: '2024-13-45'"),
        ("a.yml", "Global: !!bool perhaps", "convert out -c a.yml", "no valid bool"),
        ("a.yml", 'Global: "\\U99999999"', "convert out -c a.yml", "not valid YAML"),
    ],
    ids=["deep", "date", "tag", "escape"],
)
def test_impossible_json_and_yaml(run, name, text, command, message):
    Path(name).write_text(text)
    assert message in run(command, 2)


def test_size_limits(run, words, monkeypatch):
    monkeypatch.setattr("ppdata.base.json_files.MAX_JSON_BYTES", 5)
    monkeypatch.setattr("ppdata.text.dictionary.MAX_DICTIONARY_BYTES", 5)
    Path("a.json").write_text("[1, 2]")
    assert "has 6 bytes, but the limit is 5" in run("convert a.json out", 2)
    assert "has 6 bytes, but the limit is 5" in run("dict words/labels.txt --dict a.json", 2)
