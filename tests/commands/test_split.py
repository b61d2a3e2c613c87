import codecs
import hashlib
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.commands import main
from ppdata.commands.split.dividing import Division
from ppdata.commands.split.names import lines_related_by_name, origin_of
from ppdata.sources.image_list import ImageList
from tests.helpers import config_for


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def split(lines, *options, code=0):
    """Gives the lines of each part that exists afterwards."""
    Path("all.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    assert main(["split", "all.txt", *options]) == code
    paths = [Path(f"{name}.txt") for name in ("train", "val", "test")]
    return [path.read_text("utf-8").splitlines() for path in paths if path.exists()]


def labels(part):
    return {line.split("\t")[1] for line in part}


def fill_in(pattern, original, copy):
    digest = hashlib.sha1(f"{original} {copy}".encode()).hexdigest()[:32]
    return pattern.format(name=f"sign_{original}", n=copy, hash=digest, uuid=uuid.UUID(digest))


@pytest.mark.parametrize(
    "pattern",
    [
        "{name}_aug{n}.jpg",
        "{name}_crop{n}.png",
        "{name}_crop{n}_aug2.png",
        "{name}_crop{n}~2.png",
        "crop_img/{name}_crop_{n}.jpg",
        "export\\{name}_jpg.rf.{hash}.jpg",
        "part{n}/{name}_JPG.rf.{hash}.jpg",
        "{name}_jpg.rf.{hash}_jpg.rf.{hash}.jpg",
        "output/signs_original_{name}.jpg_{uuid}.jpg",
        "{name}-rot-{n}0.png",
        "{name}.jpg_flipped_blur{n}.png",
        "{name}_tile_0_{n}.png",
        "{name} - 副本 ({n}).jpg",
        "aug{n}_{name}.jpg",
    ],
)
def test_an_original_and_what_was_made_from_it_stay_together(pattern):
    copies = [f"{fill_in(pattern, original, copy)}\t{original}" for copy in range(3) for original in range(20)]
    lines = [*copies[:30], *(f"sign_{original}.jpg\t{original}" for original in range(20)), *copies[30:]]
    train, val = split(lines, "--ratios", "1", "1")
    assert not labels(train) & labels(val)
    assert len(labels(val)) in range(8, 13)
    assert sorted(train + val) == sorted(lines)


@pytest.mark.parametrize(
    "pattern",
    ["word_{}.png", "crop_{}.png", "scan-{}.jpg", "img ({}).jpg", "{}/1.png", "august_{}.png", "carrot{}.png"],
)
def test_a_plain_number_joins_nothing(pattern):
    assert [len(part) for part in split(f"{pattern.format(n)}\tw" for n in range(50))] == [40, 5, 5]


def test_equal_names_in_other_folders_stay_apart_if_each_has_its_original():
    paths = ["a/1.png", "b/1_aug1.png", "b/1.png", "a/1_aug1.png", "a/p_crop1.png", "b/p_crop1.png"]
    pairs = lines_related_by_name([(index, origin_of(path, True)) for index, path in enumerate(paths)])
    assert [(index, earlier) for index, earlier in pairs if index != earlier] == [(2, 1), (3, 0)]


def test_identical_images_stay_together_under_any_name():
    for number in range(60):
        Path(f"{number}.png").write_bytes(b"image %02d" % (number % 20))
    lines = [f"{number}.png\t{number % 20}" for number in range(59)] + ['["x.png", "59.png"]\t19']
    train, val = split(lines, "--ratios", "1", "1")
    assert len(train) == len(val) == 30
    assert not labels(train) & labels(val)


def test_the_crops_of_one_page_are_split_only_on_request(capsys):
    lines = [f"page_crop{n}{copy}.png\t{n}" for n in range(10) for copy in ("", "_aug1")]
    assert split(lines, code=2) == []
    assert "--ignore-suffixes" in capsys.readouterr().err
    assert [len(labels(part)) for part in split(lines, "--ignore-suffixes", "crop")] == [8, 1, 1]


def divide(relations, shares, seed):
    division = Division(shares, seed)
    for related_lines in relations:
        division.add_line(related_lines)
    return [part.indices for part in division.finish()]


@pytest.mark.parametrize("shares", [[0.8, 0.1, 0.1], [0.5, 0.5], [0.7, 0.3], [0.99, 0.01], [0.2, 0.6, 0.2]])
def test_small_sets_get_their_shares_and_no_part_is_empty(shares):
    for count in range(len(shares), 60):
        for seed in range(5):
            sizes = [len(part) for part in divide([[]] * count, shares, seed)]
            assert min(sizes) >= 1
            assert all(abs(size - share * count) < 2 for size, share in zip(sizes, shares, strict=True))


def test_validation_does_not_follow_a_rhythm_of_the_file():
    _, val = divide([[]] * 2000, [0.9, 0.1], 42)
    assert {index % 10 for index in val} == set(range(10))


@given(st.lists(st.none() | st.integers(0, 99), max_size=60), st.integers(0, 99), st.integers(0, 60))
def test_appended_lines_move_no_earlier_line(links, seed, appended_count):
    relations = [[], [], []]
    for link in links:
        relations.append([] if link is None else [link % len(relations)])
    old_count = max(3, len(relations) - appended_count)
    before = divide(relations[:old_count], [0.8, 0.1, 0.1], seed)
    after = divide(relations, [0.8, 0.1, 0.1], seed)
    assert [[index for index in part if index < old_count] for part in after] == before


def test_a_line_that_joins_two_parts_moves_only_the_validation_line():
    train, val = divide([[]] * 20, [0.5, 0.5], 1)
    assert divide([[]] * 20 + [[train[3], val[3]]], [0.5, 0.5], 1) == [sorted([*train, val[3], 20]), val[:3] + val[4:]]


def test_a_part_whose_only_group_moved_away_is_filled_again():
    _, (only_line,) = divide([[]] * 4, [0.99, 0.01], 1)
    train, val = divide([[]] * 4 + [[only_line, 3]], [0.99, 0.01], 1)
    assert len(val) == 1 and {only_line, 3, 4} <= set(train)


LINES = [f"{number}.png\tw{number}" for number in range(20)]


def test_an_old_test_part_is_removed():
    split(LINES)
    assert [len(part) for part in split(LINES, "--ratios", "3", "1", "--force")] == [15, 5]
    assert sorted(path.name for path in Path().iterdir()) == ["all.txt", "train.txt", "val.txt"]


def test_a_test_set_with_other_lines_is_not_lost():
    Path("test.txt").write_text("mine.png\tmine\n")
    assert split(LINES, "--ratios", "3", "1", code=2) == [["mine.png\tmine"]]
    assert len(split(LINES, "--ratios", "3", "1", "--force")) == 2
    assert Path("test.txt.old1").read_text() == "mine.png\tmine\n"


def test_a_source_called_test_stays():
    Path("test.txt").write_text("\n".join(LINES))
    assert main(["split", "test.txt", "--ratios", "3", "1", "--force"]) == 0
    assert Path("test.txt").read_text() == "\n".join(LINES)


def test_after_a_failed_write_all_old_parts_are_there(monkeypatch):
    before = split(LINES)
    write_copy = ImageList.write_copy

    def fail_on_val(file, path, indices, target):
        if path.name == "val.txt":
            raise OSError("No space left on device")
        write_copy(file, path, indices, target)

    monkeypatch.setattr(ImageList, "write_copy", fail_on_val)
    assert split(LINES, "--ratios", "1", "1", "--force", code=2) == before


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", "café"), ("gbk", "你好"), ("utf-16", "é字"), ("utf-8", "é字")]
)
def test_copies_keep_the_encoding(words, run_on_config, encoding, text):
    lines = [f"{line}{text}" for line in words.lines]
    words.label_file.write_text("\n".join([*lines, "gone.png\tx"]), encoding)
    config = config_for(words.section(encoding=encoding))
    run_on_config("check", config, "--write-clean", "clean.txt")
    assert Path("clean.txt").read_bytes() == "".join(f"{line}\n" for line in lines).encode(encoding)
    assert main(["split", "clean.txt", "--encoding", encoding]) == 0
    assert set(Path("val.txt").read_text(encoding).splitlines()) < set(lines)


def test_a_csv_keeps_its_delimiter_and_the_mark_that_excel_needs():
    Path("a.csv").write_text("path;text\n" + "".join(f"{n}.png;é,{n}\n" for n in range(10)), "utf-8-sig")
    assert main(["split", "a.csv"]) == 0
    assert Path("val.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"path;text\n")
