import json

import cv2
import numpy as np
import pytest
from fontTools.ttLib import TTCollection
from PIL import ImageFont

from ppdata import BadSample, DataError, SynthPageDataSet, SynthTextDataSet, build_dataloader
from ppdata.commands import main
from tests.helpers import DECODE, config_for, digests, keep, labels_of
from tests.text.small_fonts import ALEF, BEH, SIZE, arabic_font, bar_font, bar_heights

# Release 0620cb7 saved this state for the corpus of `synthetic`, and then gave these texts.
OLD_STATE = {
    "version": 1,
    "epoch": 1,
    "step": 1,
    "world_size": 1,
    "seed": 1024,
    "data": "3406ccd7e01e1712",
    "plan": "1d5d4d7cac8e9632",
}
OLD_TEXTS = [
    "xxxxxxxxxxxxxxxxxxxxxxx",
    "words many short words",
    "world 42",
    "xxxxxx",
    "words many short words",
    "hello",
]


@pytest.fixture
def synthetic(tmp_path):
    (tmp_path / "corpus.txt").write_text("hello\nworld 42\n" + "many short words " * 9 + "\n" + "x" * 60, "utf-8")
    return {"name": "SynthTextDataSet", "corpus": str(tmp_path / "corpus.txt")}


def test_lines_are_seeded_new_each_epoch_and_within_the_length(synthetic):
    loaders = [build_dataloader(config_for(synthetic, num_workers=n), "Train") for n in (0, 2)]
    assert len(set(first := digests(loaders[0], 3))) == 3 and first == digests(loaders[1], 3)
    labels = [label for _ in range(20) for label in labels_of(loaders[0])]
    assert max(map(len, labels)) == 23 and {"hello", "world 42"} <= set(labels)
    assert {word for label in labels if "r" in label for word in label.split()} <= {
        "many",
        "short",
        "words",
        "world",
        "42",
    }


def test_no_glyph_that_the_font_lacks(synthetic, tmp_path, caplog):
    (tmp_path / "fonts").mkdir()
    (tmp_path / "fonts" / "a.ttf").write_bytes(ImageFont.load_default(12).font_bytes)
    (tmp_path / "corpus.txt").write_text("one\ntwo\nsix\nten\nok 你好", "utf-8")
    assert labels_of(build_dataloader(config_for(synthetic | {"fonts": tmp_path / "fonts"}), "Eval")) == [
        "one",
        "two",
        "six",
        "ten",
    ]
    assert "corpus.txt:5: no font has its characters: '你好'" in caplog.text
    (tmp_path / "fonts" / "b.ttf").write_text("no font")
    with pytest.raises(DataError, match=r"b\.ttf"):
        SynthTextDataSet(synthetic | {"fonts": tmp_path / "fonts"})


def test_backgrounds_and_mixing(synthetic, words, tmp_path):
    cv2.imwrite(str(tmp_path / "paper.png"), np.full((20, 20, 3), (10, 200, 250), np.uint8))
    image = SynthTextDataSet(synthetic | {"backgrounds": tmp_path / "paper.png", "transforms": [DECODE]})[0]["image"]
    assert image[0, 0].tolist() == [10, 200, 250] and image[..., 1].min() < 130
    mix = {"name": "BalancedDataSet", "datasets": [synthetic | {"batch_ratio": 1}, words.section(batch_ratio=3)]}
    assert [len(set(labels) & set(words.labels)) for _, labels in build_dataloader(config_for(mix), "Train")] == [6, 6]


@pytest.fixture
def ink_of(tmp_path):
    """Draws a corpus in the fonts that a test has saved, and gives the ink of the first line."""

    def draw(*lines, **settings):
        (tmp_path / "corpus.txt").write_text("\n".join(lines), "utf-8")
        section = {"corpus": tmp_path / "corpus.txt", "fonts": tmp_path, "font_size": [SIZE, SIZE], "look": "plain"}
        return ~SynthTextDataSet(section | {"transforms": [DECODE], **settings})[0]["image"][..., 0]

    return draw


@pytest.mark.parametrize(
    ("lines", "settings", "height"),
    [
        (["直"], {}, 3),
        (["直", "繁體"], {}, 4),
        (["直", "直す"], {}, 2),
        (["直", "直", "直", "直", "直す"], {}, 3),
        (["直す", "直", "直", "直", "直"], {}, 2),
        (["直"], {"language": "ja"}, 2),
        (["直"], {"language": "zh-TW"}, 4),
    ],
)
def test_a_collection_gives_the_face_of_the_language(tmp_path, ink_of, lines, settings, height):
    collection = TTCollection()
    heights = {"JP": 2, "SC": 3, "TC": 4, "KR": 5, "HK": 6}
    collection.fonts = [bar_font(dict.fromkeys("直す", size), f"Bars CJK {name}") for name, size in heights.items()]
    collection.save(tmp_path / "all.ttc")
    assert set(bar_heights(ink_of(*lines, **settings))) == {height}


def test_each_script_of_a_line_gets_its_font(tmp_path, ink_of):
    bar_font({"a": 8}).save(tmp_path / "latin.ttf")
    bar_font({"字": 9}).save(tmp_path / "chinese.ttf")
    arabic_font().save(tmp_path / "arabic.ttf")
    assert bar_heights(ink_of("a字1")) == [8, 9, 6]
    assert bar_heights(ink_of(f"{BEH}{ALEF} a")) == [8, 5, 4]


def test_an_empty_glyph_counts_as_missing(tmp_path, ink_of):
    bar_font({"a": 8, "字": 0}).save(tmp_path / "unfinished.ttf")
    with pytest.raises(BadSample, match="字"):
        ink_of("a字")


def test_a_column_is_turned_as_in_paddleocrs_inference(tmp_path, ink_of):
    features = "feature vert { sub u3002 by stop.vert; } vert;"
    bar_font({"上": 6, "下": 9, "。": 2, "stop.vert": 12}, features=features).save(tmp_path / "a.ttf")
    line = ink_of("上下。", vertical=1)
    column = np.rot90(line, -1)  # The inference turns a column with np.rot90(column).
    is_ink_by_row = np.flatnonzero(column.max(axis=1) > 127)
    bars = np.split(is_ink_by_row, np.flatnonzero(np.diff(is_ink_by_row) > 1) + 1)
    assert [len(bar) for bar in bars] == [6, 9, 12]
    assert bar_heights(ink_of("下", vertical=1)) == [9]  # one character is not tall enough to be turned


def test_joined_letters_are_never_vertical(tmp_path, ink_of):
    arabic_font().save(tmp_path / "arabic.ttf")
    assert bar_heights(ink_of(BEH + ALEF, vertical=1)) == [5, 4]


@pytest.mark.parametrize("look", ["print", "scan", "photo"])
def test_paper_is_lighter_than_ink(look):
    dataset = SynthTextDataSet({"patterns": "hello", "look": look, "count": 40, "transforms": [DECODE]})
    images = [dataset[index]["image"].mean(axis=2) for index in range(40)]
    assert sum(np.median(image) > image.mean() for image in images) >= 36


def test_workers_draw_the_same_lines(start, tmp_path):
    (tmp_path / "dict.txt").write_text("a\nb\n1", "utf-8")
    section = {"name": "SynthTextDataSet", "patterns": r"\d{3}", "count": 16, "look": ["scan", "scene"]}
    section |= {"vertical": 0.5, "min_appearances": 4}
    global_config = {"character_dict_path": str(tmp_path / "dict.txt")}
    configs = [config_for(section, global_config=global_config, num_workers=count) for count in (0, 1)]
    assert digests(build_dataloader(configs[0], "Train")) == digests(build_dataloader(configs[1], "Train"))


def test_a_position_of_the_first_release_goes_on_with_the_same_texts(synthetic):
    loader = build_dataloader(config_for(synthetic, batch_size_per_card=2, shuffle=True), "Train")
    loader.set_state_dict(OLD_STATE)
    assert labels_of(loader) + labels_of(loader) == OLD_TEXTS


@pytest.mark.parametrize("vertical", [0, 1])
def test_each_polygon_of_a_page_holds_one_line(tmp_path, vertical):
    bar_font({"字": 14, "a": 8, " ": 0}).save(tmp_path / "a.ttf")
    section = {"patterns": "[字a]{2,6}", "fonts": tmp_path, "look": "plain", "vertical": vertical, "count": 3}
    dataset = SynthPageDataSet(section | {"page_size": [400, 300], "transforms": [DECODE, "DetLabelEncode"]})
    for index in range(len(dataset)):
        page = dataset[index]
        assert page["image"].shape == (300, 400, 3)
        assert len(page["polys"]) > 0
        covered = np.zeros((300, 400), int)
        for polygon, text in zip(page["polys"].astype(int), page["texts"], strict=True):
            (left, top), _, (right, bottom), _ = polygon
            covered[top:bottom, left:right] += 1
            is_ink = page["image"][top:bottom, left:right, 0] < 128
            assert cv2.connectedComponents(is_ink.view(np.uint8))[0] - 1 == len(text.replace(" ", ""))
        assert covered.max() == 1


def test_pages_feed_a_detector_and_pass_the_check(tmp_path):
    transforms = [DECODE, "DetLabelEncode", {"EastRandomCropData": {"size": [320, 320]}}, "MakeShrinkMap"]
    section = {"name": "SynthPageDataSet", "patterns": "[a-z]{4,9}", "count": 8, "page_size": [320, 240]}
    section |= {"look": ["print", "scan", "photo", "scene"], "transforms": [*transforms, keep("image", "shrink_map")]}
    config = config_for(section)
    _, maps = next(iter(build_dataloader(config, "Train")))
    assert 0.02 < maps.numpy().mean() < 0.6
    (tmp_path / "pages.yml").write_text(json.dumps({"Train": config["Train"]}), "utf-8")
    assert main(["check", "-c", str(tmp_path / "pages.yml")]) == 0
