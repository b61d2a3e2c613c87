import cv2
import numpy as np
import pytest
from PIL import ImageFont

from ppdata import DataError, SynthTextDataSet, build_dataloader
from tests.helpers import DECODE, config_for, digests, labels_of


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
