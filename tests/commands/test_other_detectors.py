"""`preview` and `check` on the chains of EAST, SAST, FCENet, DRRG, CT and PGNet."""

import cv2
import pytest

from tests import text_shapes
from tests.detector_chains import KEYS, STEPS, pgnet_settings
from tests.helpers import DECODE, config_for, keep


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
