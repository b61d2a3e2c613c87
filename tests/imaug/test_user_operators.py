"""Users' operators: subclasses of `Operator`, and plain ones in PaddleOCR's style."""

import copy
import pickle
import random
from typing import ClassVar

import numpy as np
import pytest

from ppdata import (
    DECODED,
    ConfigError,
    Operator,
    build_dataloader,
    create_operators,
    image_of,
    options,
    register_operator,
)
from ppdata.imaug.lazy_sample import LazySample
from ppdata.pixels.lazy.warped import WarpedImage
from tests.helpers import DECODE, RESIZE, config_for, digests, keep, labels_in, noise

JOINING = {"RecConAug": {"prob": 1}}


def batches_of(words, *transforms, **loader):
    dataset = words.section(transforms=[DECODE, *transforms, RESIZE, keep("image", "label")], ext_op_transform_idx=1)
    with build_dataloader(config_for(dataset, **loader), "Train") as loader:
        return digests(loader, 2)


@register_operator
class ReadsOnlyTheLabel:
    def __call__(self, data):
        return data | {"label": data["label"].lower()}


def test_a_plain_operator_that_leaves_the_image_alone_does_not_split_the_warp(words):
    """Two warps that are computed one after the other would give other pixels."""
    turn = {"IaaAugment": {"augmenter_args": [{"type": "Affine", "args": {"rotate": 5}}]}}
    assert batches_of(words, turn, {"ReadsOnlyTheLabel": None}, turn) == batches_of(words, turn, turn)


@pytest.mark.parametrize(
    "read",
    [
        lambda sample: sample["image"],
        lambda sample: sample.get("image"),
        lambda sample: sample.pop("image"),
        lambda sample: sample.popitem()[1],
        lambda sample: sample.setdefault("image"),
        lambda sample: next(iter(sample.values())),
        lambda sample: next(iter(sample.items()))[1],
        lambda sample: dict(sample)["image"],
        lambda sample: {**sample}["image"],
        lambda sample: ({} | sample)["image"],
        lambda sample: (sample | {})["image"],
        lambda sample: sample.copy()["image"],
        lambda sample: copy.copy(sample)["image"],
        lambda sample: copy.deepcopy(sample)["image"],
        lambda sample: pickle.loads(pickle.dumps(sample))["image"],
        lambda sample: (lambda image: image)(**sample),
    ],
)
def test_a_plain_operator_gets_an_ordinary_array_however_it_reads(read):
    image = read(LazySample({"image": WarpedImage(noise(4, 6)).resized(12, 8)}))
    assert type(image) is np.ndarray and image.shape == (8, 12, 3)


@register_operator
class Inverts:
    def __init__(self, in_place):
        self.in_place = in_place

    def __call__(self, data):
        if self.in_place:
            data["image"] ^= 255
            return data
        return {**data, "image": data["image"] ^ 255}


def test_a_plain_operator_may_write_into_an_image_that_is_also_an_extra_sample(words):
    in_place, replacing = (batches_of(words, {"Inverts": {"in_place": flag}}, JOINING) for flag in (True, False))
    assert in_place == replacing


@register_operator
@options
class Darken(Operator):
    needs = (DECODED,)

    most: int = 50
    uses_global_random: bool = False

    def apply(self, sample, context):
        if sample["label"] == "w3":
            raise KeyError("oops")
        rng = np.random if self.uses_global_random else context.rng
        sample["image"] = image_of(sample) // (1 + rng.randint(0, self.most))
        return sample


@pytest.mark.parametrize("uses_global_random", [False, True])
def test_a_subclass_of_operator_gives_the_same_batches_with_any_number_of_workers(words, uses_global_random):
    darken = {"Darken": {"uses_global_random": uses_global_random}}
    random.seed(1)
    alone = batches_of(words, darken)
    assert random.random() == random.Random(1).random()
    assert alone == batches_of(words, darken, num_workers=2) and len(set(alone)) == 10


def test_its_exception_makes_a_bad_sample_with_the_traceback(words, caplog):
    batches_of(words, {"Darken": None})
    assert "labels.txt:4: Darken raised KeyError" in caplog.text and 'raise KeyError("oops")' in caplog.text


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([DECODE, {"Darken": {"mots": 3}}], r"Darken\.mots: unknown key\. Did you mean 'most'"),
        ([DECODE, {"Darken": {"most": "a lot"}}], r"Darken\.most: .*integer"),
        ([{"Darken": None}], "Darken needs 'a decoded image'"),
    ],
)
def test_its_settings_and_needs_are_checked_like_ours(words, transforms, message):
    with pytest.raises(ConfigError, match=message):
        build_dataloader(config_for(words.section(transforms=transforms)), "Train")


def test_a_subclass_gets_only_its_own_keys_of_global_even_at_the_first_use():
    @options
    class Cuts(Operator):
        max_text_length: int = 1

    @register_operator
    class CutsToo(Cuts):
        def apply(self, sample, context):
            return sample

    (operator,) = create_operators(["CutsToo"], {"max_text_length": 7, "epoch_num": 3})
    assert operator.max_text_length == 7


@register_operator
class NoteLabels:
    labels: ClassVar[list[str]] = []

    def __call__(self, sample):
        self.labels.append(sample["label"])
        return sample


@register_operator
class ReadExtraSamples:
    ext_data_num = 2

    def __init__(self, reads):
        self.reads = reads

    def __call__(self, sample):
        if self.reads:
            first, second = sample["ext_data"]
            assert sample["ext_data"][0] is first
            sample["label"] += f"|{first['label']}|{second['label']}"
        return sample


@pytest.mark.parametrize(("reads", "labels_in_a_sample"), [(False, 1), (True, 3)])
def test_extra_samples_are_drawn_only_for_an_operator_that_reads_them(words, reads, labels_in_a_sample):
    NoteLabels.labels.clear()
    transforms = [DECODE, "NoteLabels", {"ReadExtraSamples": {"reads": reads}}, RESIZE, keep("image", "label")]
    config = config_for(words.section(transforms=transforms, ext_op_transform_idx=2), num_workers=0)
    labels = labels_in(config, "Train")
    assert {len(label.split("|")) for label in labels} == {labels_in_a_sample}
    has_drawn_extra_samples = len(NoteLabels.labels) > len(labels)
    assert has_drawn_extra_samples == reads
