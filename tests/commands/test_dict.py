import json

import pytest

from ppdata.commands import main
from tests.helpers import config_for


def entries_from(folder, text, *options, encoding="utf-8"):
    (folder / "source.txt").write_text(text, encoding)
    assert main(["dict", str(folder / "source.txt"), "--out", str(folder / "dict.txt"), *options]) == 0
    return "".join((folder / "dict.txt").read_text("utf-8").splitlines())


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("你好\n\n世界", "世你好界"),
        ("\tba ab\n\tc\n", "abc"),
        ("a\tb\nc\nd\n", "abcd"),
        ("a.png\nb\nb\n", ".abgnp"),
        ('["points"]\n', '"[]inopst'),
    ],
)
def test_a_plain_text_gives_all_its_characters(tmp_path, text, entries):
    assert entries_from(tmp_path, text) == entries


@pytest.mark.parametrize("text", ["a.png\tx y\n", "a.png x y\n", "path label\na.png x\nb.png y\n", "1\tx\n2\ty\n"])
def test_a_label_file_gives_only_its_labels(tmp_path, text):
    assert entries_from(tmp_path, text) == "xy"


def test_a_text_with_many_tabs_needs_the_option(tmp_path):
    assert entries_from(tmp_path, "你\t好\n", "--corpus", "--encoding", "gbk", encoding="gbk") == "你好"


def test_the_filler_for_a_missing_text_is_not_counted(tmp_path):
    label = json.dumps([{"transcription": text, "points": []} for text in ("<no text>", "###", "ab")])
    assert entries_from(tmp_path, f"a.png\t{label}\n") == "ab"


@pytest.mark.parametrize(("order", "bracket"), [("logical", "("), ("visual", ")")])
def test_labels_are_counted_as_the_encoder_gets_them(run_on_config, words, tmp_path, order, bracket):
    words.write(["img/0.png\tب) ب"])
    config = config_for(words.section(), global_config={"label_order": order})
    assert run_on_config("dict", config, "--out", "dict.txt")[0] == 0
    assert (tmp_path / "dict.txt").read_text("utf-8").split() == [bracket, "ب"]
