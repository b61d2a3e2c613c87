"""`check`, `preview` and `profile` run a chain just as the loader does, also with a user's operators."""

import json
import random
import time

import numpy as np
import pytest

from ppdata import Operator, build_dataloader, register_operator
from ppdata.builder import build_parts
from ppdata.commands.preview.tiles import make_tiles
from ppdata.commands.profile.timing import time_steps
from ppdata.imaug import CTCLabelEncode, NRTRLabelEncode
from tests.helpers import DECODE, RESIZE, config_for, keep
from tests.imaug.test_detection import BOX, label_of, pages_config


@register_operator
class AddsRandomDigit:
    def __init__(self, **settings):
        pass

    def __call__(self, data):
        data["label"] += str(random.randrange(10))
        return data


@register_operator
class WorksAfterKeepKeys:
    def __init__(self, **settings):
        pass

    def __call__(self, fields):
        image, label = fields
        if label == "w3":
            return None
        return [image, label.upper()]


@register_operator
class DecodesSomethingElse(Operator):
    def apply(self, sample, context):
        return sample

    def decode(self, content):
        raise AssertionError("This is not a label encoder.")


@register_operator
class SubclassOfNRTR(NRTRLabelEncode):
    pass


@register_operator
class SubclassOfCTC(CTCLabelEncode):
    pass


@register_operator
class Sleeps(Operator):
    def apply(self, sample, context):
        time.sleep(0.02)
        return sample


def evaluation_of(words, *transforms):
    config = config_for(words.section(transforms=list(transforms)), max_bad_ratio=1)
    del config["Train"]
    return config


def test_preview_has_the_loaders_augmented_pixels_and_labels(words):
    # At this height, preview does not resize a picture.
    resize = {"RecResizeImg": {"image_shape": [3, 48, 160], "padding": False}}
    transforms = [DECODE, "RecAug", "AddsRandomDigit", resize, keep("image", "label")]
    config = config_for(words.section(transforms=transforms))
    with build_dataloader(config, "Train", tensors="numpy") as loader:
        batches = [(images.copy(), labels) for images, labels in loader]
    images = np.concatenate([images for images, _ in batches])
    labels = [label for _, labels in batches for label in labels]

    tiles = make_tiles(build_parts(config, "Train"), len(labels), shows_every_step=False)

    assert [tile.caption for tile in tiles] == labels
    for tile, image in zip(tiles, images, strict=True):
        bgr = ((image.transpose(1, 2, 0) + 1) * 127.5).round()
        assert np.array_equal(tile.picture[:, :160], bgr[..., ::-1])


def test_check_and_preview_leave_out_the_samples_that_the_loader_leaves_out(run_on_config, words):
    words.image(1).unlink()
    words.image(2).write_text("not an image")
    config = evaluation_of(words, DECODE, RESIZE, keep("image", "label"), "WorksAfterKeepKeys")
    with build_dataloader(config, "Eval", tensors="numpy") as loader:
        delivered = [label for _, labels in loader for label in labels]
    missing_lines = [number for number, label in enumerate(words.labels, 1) if label.upper() not in delivered]
    assert missing_lines == [2, 3, 4]

    _, output = run_on_config("check", config, "--json")
    locations = [problem["location"] for problem in json.loads(output)["problems"]]
    assert locations == [f"{words.label_file}:{number}" for number in missing_lines]
    tiles = make_tiles(build_parts(config, "Eval"), 100, shows_every_step=False)
    assert [tile.caption for tile in tiles] == delivered


def test_check_finds_the_changes_that_the_loader_counts(run_on_config, words):
    words.write(["img/0.png\ta?", "img/1.png\tb", "img/2.png\tc!"])
    config = evaluation_of(words, DECODE, "CTCLabelEncode", RESIZE, keep("image", "label"))
    with build_dataloader(config, "Eval", tensors="numpy") as loader:
        list(loader)
        assert loader.stats.altered == {"characters outside the dictionary": 2}
    _, output = run_on_config("check", config, "--json")
    assert [problem["reason"] for problem in json.loads(output)["problems"]] == 2 * list(loader.stats.altered)


def test_preview_decodes_with_a_users_subclass_of_an_encoder(run_on_config, words):
    config = evaluation_of(words, DECODE, "DecodesSomethingElse", "SubclassOfNRTR", RESIZE, keep("image", "label"))
    result = run_on_config("preview", config, "--mode", "Eval", "--count", "2")
    assert result == (0, f"{words.label_file}:1: 'w0'\n{words.label_file}:2: 'w1'\nWrote preview.png\n")


def test_check_knows_that_a_users_subclass_encodes_for_ctc(run_on_config, words):
    words.write(["img/0.png\t" + "a" * 20])
    code, output = run_on_config("check", evaluation_of(words, DECODE, "SubclassOfCTC", RESIZE, keep("image", "label")))
    assert code == 1
    assert "it needs 39 columns, but the output has 25" in output


def test_check_sees_polygons_that_are_parsed_before_the_image_is_decoded(run_on_config, tmp_path):
    config = pages_config(tmp_path, [((40, 60), label_of(BOX))], [])
    config["Train"]["dataset"]["transforms"] = ["DetLabelEncode", DECODE, keep("image")]
    _, output = run_on_config("check", config)
    assert "pages.txt:1: polygons outside the image" in output


def test_profile_counts_only_the_steps_themselves(words, monkeypatch):
    """The clock here moves only while `Sleeps` runs, and while the global generators are seeded or restored."""
    clock = [0.0]

    def sleep(seconds):
        clock[0] += seconds

    parts = build_parts(evaluation_of(words, DECODE, "Sleeps", RESIZE, keep("image", "label")), "Eval")
    monkeypatch.setattr("ppdata.commands.profile.timing.perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(random, "seed", lambda seed: sleep(1))
    monkeypatch.setattr(random, "setstate", lambda state: sleep(1))

    seconds_by_step = time_steps(parts, seconds=10)

    assert seconds_by_step.pop("Sleeps") == pytest.approx(0.02)
    assert seconds_by_step == dict.fromkeys(
        ["read", "DecodeImage", "RecResizeImg", "KeepKeys", "write to the batch"], 0
    )
