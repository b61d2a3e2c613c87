"""`preview` and `check` on the chains of EAST, SAST, FCENet, DRRG, CT and PGNet."""

import json

import cv2
import pytest

from ppdata.pixels.kernels.polygons import box_corners
from tests import text_shapes
from tests.detector_chains import KEYS, STEPS, pgnet_settings
from tests.generated_data import write_label_file
from tests.helpers import DECODE, config_for, keep, noise


def config_of(name, folder):
    section = text_shapes.write_pages(folder, 4 if name == "east" else 14, is_flat=name == "ct")
    section["transforms"] = [DECODE, *STEPS[name], keep(*KEYS[name].split())]
    return config_for(section, global_config=pgnet_settings(folder), batch_size_per_card=2)


@pytest.mark.parametrize("name", STEPS)
def test_preview_draws_every_map(run_on_config, tmp_path, name):
    code, output = run_on_config("preview", config_of(name, tmp_path), "--count", "1", "--steps")
    assert code == 0
    last_caption = output.splitlines()[-2]
    lists = {"image", "images", "gt_comp_attribs", "label_list", "pos_list", "pos_mask"}
    assert set(last_caption.rstrip("'").split(" | ")[1:]) == set(KEYS[name].split()) - lists
    assert cv2.imread("preview.png") is not None


@pytest.mark.parametrize("name", STEPS)
def test_check_measures_the_texts_and_loses_no_page(run_on_config, tmp_path, name):
    _, output = run_on_config("check", config_of(name, tmp_path))
    assert "8 samples, 0 lost" in output
    assert "text heights after the resize" in output


@pytest.mark.parametrize("name", ["east", "sast"])
def test_check_does_not_call_a_counterclockwise_polygon_too_small(run_on_config, tmp_path, name):
    label = json.dumps([{"transcription": "word", "points": box_corners(40, 60, 200, 160)[::-1].tolist()}])
    section = write_label_file(tmp_path, [(noise(300, 300), label)])
    section["transforms"] = [DECODE, *STEPS[name], keep(*KEYS[name].split())]
    _, output = run_on_config("check", config_for(section, batch_size_per_card=1))
    assert "counterclockwise polygons: ignored 1, such as the polygon 'word'" in output
    assert "is too small" not in output
