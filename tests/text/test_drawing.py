import pickle

import numpy as np
import pytest
from fontTools.ttLib import TTCollection

from ppdata import DataError, SynthTextDataSet
from ppdata.text import system_fonts
from ppdata.text.drawing import LineDrawer
from ppdata.text.faces import Face, faces_in
from ppdata.text.fonts import PillowFont, built_in_font_file
from ppdata.text.system_fonts import best_first, guess_language, system_faces
from tests.text.small_fonts import ALEF, BEH, SIZE, arabic_font, bar_font, bar_heights


@pytest.fixture
def saved(tmp_path):
    def save(font, name="字体.ttf"):
        font.save(tmp_path / name)
        return faces_in(tmp_path / name)

    return save


def test_arabic_is_joined_and_ordered(saved):
    drawer = LineDrawer(saved(arabic_font()))
    assert bar_heights(drawer.draw(f"{BEH}{ALEF} 12", SIZE)) == [6, 7, 5, 4]
    assert bar_heights(drawer.draw(f"{BEH}\u200c{ALEF}", SIZE)) == [3, 2]


def test_a_devanagari_vowel_is_drawn_before_its_consonant(saved):
    drawer = LineDrawer(saved(bar_font({"क": 2, "\u093f": 3, "a": 4})))
    assert bar_heights(drawer.draw("aक\u093f", SIZE)) == [4, 3, 2]


def test_each_part_takes_a_font_that_has_it(saved):
    other_faces = saved(bar_font({"a": 8, "字": 9, "(": 10, ")": 11}), "other.ttf")
    drawer = LineDrawer(other_faces + saved(arabic_font()))
    assert bar_heights(drawer.draw(f"({BEH}{ALEF}) a字", SIZE)) == [8, 9, 10, 5, 4, 11]
    assert bar_heights(drawer.draw(f"{BEH} a", SIZE, is_right_to_left=False)) == [2, 8]
    assert drawer.missing_characters("a字\u200cกb") == {"ก", "b"}


def test_a_drawer_can_be_pickled_after_use(saved):
    drawer = LineDrawer(saved(arabic_font()))
    mask = drawer.draw(BEH + ALEF, SIZE)
    assert np.array_equal(pickle.loads(pickle.dumps(drawer)).draw(BEH + ALEF, SIZE), mask)


@pytest.mark.parametrize("size", [1, 3, 32])
@pytest.mark.parametrize("text", ["", " ", ".", "il", "\u0301"])
def test_small_texts_give_a_mask(text, size):
    mask = LineDrawer([Face(built_in_font_file())]).draw(text, size)
    assert mask.dtype == np.uint8
    assert min(mask.shape) >= 1


def test_latin_has_the_size_and_the_ink_that_pillow_gives():
    ours = LineDrawer([Face(built_in_font_file())]).draw("Hamburg 2048", 64)
    theirs = PillowFont().coverage("Hamburg 2048", 64)
    assert ours.shape == pytest.approx(theirs.shape, rel=0.03)
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.05)


@pytest.mark.parametrize(("text", "height"), [("简体", 3), ("繁體", 4), ("直です", 2), ("한국", 5)])
def test_the_face_of_a_collection_follows_the_language(saved, text, height):
    collection = TTCollection()
    heights = {"JP": 2, "SC": 3, "TC": 4, "KR": 5}
    collection.fonts = [bar_font({"直": height}, f"Bars CJK {region}") for region, height in heights.items()]
    faces = best_first(saved(collection, "all.ttc"), guess_language(text))
    assert bar_heights(LineDrawer(faces).draw("直", SIZE)) == [height]


def test_damaged_and_placeholder_fonts_are_skipped(tmp_path, saved, monkeypatch):
    saved(bar_font({"a": 2}), "good.TTF")
    saved(bar_font({"a": 2}, ".LastResort"), "placeholder.otf")
    (tmp_path / "damaged.ttf").write_bytes(b"no font")
    (tmp_path / "empty.ttf").touch()
    (tmp_path / "folder.ttf").mkdir()
    monkeypatch.setattr(system_fonts, "font_folders", lambda: [tmp_path])
    assert [face.family for face in system_faces.__wrapped__()] == ["Bars"]
    for name in "damaged.ttf", "missing.ttf":
        with pytest.raises(DataError, match=name):
            faces_in(tmp_path / name)


@pytest.mark.parametrize(
    ("line", "settings"), [(f"{BEH}{ALEF} 12", {}), (f"12 {ALEF}{BEH}", {"label_order": "visual"})]
)
def test_a_synthetic_label_has_the_order_of_its_image(tmp_path, saved, line, settings):
    saved(arabic_font())
    (tmp_path / "corpus.txt").write_text(line, "utf-8")
    (tmp_path / "dict.txt").write_text("\n".join(["1", "2", BEH, ALEF]), "utf-8")
    encoder = {"character_dict_path": tmp_path / "dict.txt", "use_space_char": True, "max_text_length": 5}
    section = {"corpus": tmp_path / "corpus.txt", "fonts": tmp_path, "font_size": [SIZE, SIZE], **settings}
    section["look"] = "plain"
    sample = SynthTextDataSet(section | {"transforms": ["DecodeImage", {"CTCLabelEncode": encoder}]})[0]
    brightness = sample["image"].mean(axis=2)
    is_ink = abs(brightness - brightness[0, 0]) > 50
    assert bar_heights(255 * is_ink) == [6, 7, 5, 4]
    assert sample["label"].tolist() == [1, 2, 5, 4, 3]
