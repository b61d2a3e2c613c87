import pytest

from ppdata.commands import main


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
