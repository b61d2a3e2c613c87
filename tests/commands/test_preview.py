import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from ppdata import register_operator
from ppdata.commands.preview import lettering
from ppdata.text.faces import faces_in
from tests.helpers import DECODE, RESIZE, config_for, keep
from tests.text.small_fonts import bar_font

TYPED = "ذهب الولد إلى المدرسة"
EVAL = ("--mode", "Eval")


@pytest.fixture(autouse=True)
def installed_faces(monkeypatch):
    """No test depends on the fonts of this machine."""
    faces = []
    monkeypatch.setattr(lettering, "system_faces", lambda: faces)
    return faces


@register_operator
class EncodesFromOne:
    """An encoder that does not list its blank. So an id is one more than the index in `character`."""

    def __init__(self, **keywords):
        self.character = sorted(set(f"{TYPED}w0123456789"))

    def __call__(self, data):
        data["label"] = np.array([self.character.index(character) + 1 for character in data["label"]])
        return data


def config_with(words, label, *operators, **settings):
    words.write([f"img/0.png\t{label}"])
    dictionary = words.folder / "dict.txt"
    dictionary.write_text("\n".join(set(label) - {" "}), "utf-8")
    settings |= {"character_dict_path": dictionary, "use_space_char": True}
    transforms = [DECODE, *operators, RESIZE, keep("image", "label")]
    return config_for(words.section(transforms=transforms), global_config=settings)


def test_a_tile_shows_its_file_and_line(run_on_config, words):
    sheets = []
    for blank_lines in 0, 2:
        words.write([*[""] * blank_lines, words.lines[0]])
        _, output = run_on_config("preview", config_for(words.section()), *EVAL, "--force")
        assert output.startswith(f"{words.label_file}:{blank_lines + 1}: 'w0'\n")
        sheets.append(Path("preview.png").read_bytes())
    assert sheets[0] != sheets[1]


def test_fewer_samples_than_a_batch_are_shown(run_on_config, words):
    words.write(words.lines[:1])
    config = config_for(words.section())
    config["Train"]["loader"] = {"batch_size_per_card": 14, "drop_last": True}
    code, output = run_on_config("preview", config)
    assert code == 0 and "'w0'" in output


def test_no_augment_shows_the_plain_samples_also_beside_a_users_operator(run_on_config, words):
    def sheet(*operators, arguments=()):
        config = config_for(words.section(transforms=[DECODE, *operators, "EncodesFromOne", RESIZE]))
        assert run_on_config("preview", config, "--force", *arguments)[0] == 0
        return Path("preview.png").read_bytes()

    assert sheet("RecConAug", "RecAug", arguments=["--no-augment"]) == sheet()
    assert sheet("RecConAug", "RecAug") != sheet()


def test_a_plain_encoders_label_is_decoded(run_on_config, words):
    assert ": 'w10'\n" in run_on_config("preview", config_with(words, "w10", "EncodesFromOne"), *EVAL)[1]


@pytest.mark.parametrize("encoder", ["CTCLabelEncode", "EncodesFromOne"])
@pytest.mark.parametrize(("label", "label_order"), [(TYPED, "logical"), (TYPED[::-1], "visual"), (TYPED[::-1], None)])
def test_every_step_shows_right_to_left_text_as_it_is_read(run_on_config, words, encoder, label, label_order):
    config = config_with(words, label, encoder, label_order=label_order)
    _, output = run_on_config("preview", config, *EVAL, "--steps")
    assert output.count(repr(TYPED)) >= 3
    assert TYPED[::-1] not in output
    assert "label_order" not in output


def test_a_label_that_would_be_learned_backwards_is_shown_so(run_on_config, words):
    _, output = run_on_config("preview", config_with(words, TYPED, "CTCLabelEncode"), *EVAL)
    assert repr(TYPED[::-1]) in output
    assert "Set label_order: logical" in output


def test_a_font_is_found_or_asked_for(run_on_config, words, installed_faces, tmp_path):
    config = config_with(words, "字字")
    bar_font({"字": 9}).save(tmp_path / "bars.ttf")
    code, output = run_on_config("preview", config, *EVAL)
    assert code == 0
    assert output.count("No installed font has 1 of the characters, such as U+5B57") == 1
    with_codes = Path("preview.png").read_bytes()

    assert "warning" not in run_on_config("preview", config, *EVAL, "--force", "--font", "bars.ttf")[1]
    with_option = Path("preview.png").read_bytes()
    installed_faces += faces_in(tmp_path / "bars.ttf")
    assert "warning" not in run_on_config("preview", config, *EVAL, "--force")[1]
    assert Path("preview.png").read_bytes() == with_option != with_codes


def test_control_characters_stay_text(run_on_config, words):
    words.label_file = words.folder / "a\u202eb.txt"
    _, output = run_on_config("preview", config_with(words, "a\x1b[2J"), *EVAL)
    assert output == f"{words.folder / 'a'}\\u202eb.txt:1: 'a\\x1b[2J'\nWrote preview.png\n"


def test_a_long_text_is_cut_to_its_tile():
    pen = lettering.Lettering([], None)
    assert 170 < pen.draw_start("word " * 500, 18, 200).shape[1] <= 200
    endings = [pen.draw_end(f"{'folder/' * 99}a.txt:{line}", 12, 200) for line in (1, 2)]
    assert endings[0].shape[1] <= 200
    assert not np.array_equal(*endings)


def test_warnings_are_capped_and_not_repeated(run_on_config, words):
    words.write([*["missing.png\tw"] * 25, words.lines[0]])
    _, output = run_on_config("preview", config_for(words.section()), *EVAL)
    assert output.count(f"{words.label_file}:1: ") == 1
    assert output.count("warning: ") == 11


def test_a_large_page_keeps_a_visible_outline(run_on_config, words):
    cv2.imwrite(str(words.image(0)), np.zeros((1200, 1800, 3), np.uint8))
    polygon = {"transcription": "a", "points": [[200, 400], [800, 400], [800, 600], [200, 600]]}
    words.write([f"img/0.png\t{json.dumps([polygon])}"])
    run_on_config("preview", config_for(words.section(transforms=[DECODE, "DetLabelEncode", "MakeShrinkMap"])), *EVAL)
    rows, columns = np.nonzero((cv2.imread("preview.png") == (0, 220, 0)).all(axis=2))
    # The page is shown at half its size, 10 pixels from the sheet's corner.
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == pytest.approx((210, 310, 110, 410), abs=1)
