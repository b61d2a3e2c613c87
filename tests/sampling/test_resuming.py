"""Resuming on other numbers of ranks, with whole loaders."""

import json
import pickle
from collections import Counter
from functools import cache
from itertools import islice

import pytest

from ppdata import ConfigError, build_dataloader, register_sampler
from tests.helpers import DECODE, RESIZE, Words, config_for, keep, labels_of
from tests.shards.helpers import write_shards

SCALES = {"scales": [[64, 32], [64, 48]], "first_bs": 6, "fix_bs": False}
CHAIN = [DECODE, RESIZE, keep("image", "label")]


class WithRepeats:
    def order(self, dataset, epoch, rng):
        return rng.choices(range(len(dataset)), weights=range(1, len(dataset) + 1), k=90)


@pytest.fixture(autouse=True)
def sampler(monkeypatch):
    monkeypatch.setitem(register_sampler.registered, "WithRepeats", WithRepeats)


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return Words(tmp_path_factory.mktemp("words"), 101)


@pytest.fixture(scope="module")
def other_words(tmp_path_factory):
    return Words(tmp_path_factory.mktemp("other"), 150, "x")


@cache
def shards_of(words, format):
    return write_shards(words, words.folder / format, format) | {"shuffle_window": 2}


def config_of(kind, words, other_words, **loader):
    loader = {"batch_size_per_card": 4, **loader}
    sections = [words.section(batch_ratio=3), other_words.section(batch_ratio=1)]
    mix = {"name": "BalancedDataSet", "datasets": sections}
    match kind:
        case "plain":
            return config_for(words.section(), **loader)
        case "ratio_list":
            return config_for(words.section(ratio_list=[0.7]), **loader)
        case "multi-scale":
            return config_for(words.section(name="MultiScaleDataSet"), SCALES, **loader)
        case "by width":
            with_sizes = words.folder / "sizes.txt"
            lines = [f"{line}\t{30 + 3 * number}\t24\n" for number, line in enumerate(words.lines)]
            with_sizes.write_text("".join(lines), "utf-8")
            section = words.section(name="MultiScaleDataSet", ds_width=True, label_file_list=[str(with_sizes)])
            return config_for(section, SCALES, **loader)
        case "pixel budget":
            return config_for(
                words.section(transforms=CHAIN), {"name": "PixelBudgetSampler", "max_pixels": 5000}, **loader
            )
        case "user's sampler":
            return config_for(words.section(transforms=CHAIN), {"name": "WithRepeats"}, **loader)
        case "rare characters":
            return config_for(words.section(transforms=CHAIN), {"name": "RareCharacterSampler"}, **loader)
        case "tar" | "parquet":
            return config_for(shards_of(words, kind), **loader)
        case "mix with shards":
            sections = [words.section(batch_ratio=3), shards_of(other_words, "tar") | {"batch_ratio": 1}]
            return config_for(mix | {"datasets": sections}, **loader)
        case "mix":
            return config_for(mix, **loader)
        case "mix with steps_per_epoch":
            return config_for(mix | {"steps_per_epoch": 9}, **loader)
        case "mix with a user's sampler":
            return config_for(mix | {"transforms": CHAIN}, {"name": "WithRepeats"}, **loader)
    assert kind == "pixel budget mix"
    return config_for(mix | {"transforms": CHAIN}, {"name": "PixelBudgetSampler", "max_pixels": 5000}, **loader)


def loaders_of(config, world_size, state=None):
    loaders = [
        build_dataloader(config, "Train", tensors="numpy", rank=n, world_size=world_size) for n in range(world_size)
    ]
    if state is not None:
        for loader in loaders:
            loader.set_state_dict(json.loads(json.dumps(state)))
    return loaders


def count_labels(loaders, steps=None):
    return Counter(label for loader in loaders for label in labels_of(islice(loader, steps)))


def state_after(config, world_size, steps):
    loader = loaders_of(config, world_size)[0]
    list(islice(loader, steps))
    return loader.state_dict()


@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "ratio_list",
        "multi-scale",
        "by width",
        "pixel budget",
        "user's sampler",
        "rare characters",
        "tar",
        "parquet",
        "mix",
        "mix with shards",
        "mix with steps_per_epoch",
        "mix with a user's sampler",
        "pixel budget mix",
    ],
)
def test_two_ranks_then_one_then_three_see_every_sample(kind, words, other_words):
    config = config_of(kind, words, other_words)
    expected = count_labels(loaders_of(config, 2))
    two = loaders_of(config, 2)
    seen = count_labels(two, 2)
    one = loaders_of(config, 1, two[1].state_dict())
    assert one[0].epochs_done == two[0].epochs_done
    seen += count_labels(one, 3)
    three = loaders_of(config, 3, one[0].state_dict())
    steps_left = len(three[0]) - three[0].state_dict()["step"]
    planned = list(three[0].batch_sampler)
    for loader in three:
        loader.set_epoch(0)  # as many training loops do
        batches = list(loader)
        assert len(batches) == len(planned) == steps_left
        seen += Counter(labels_of(batches))
        assert loader.epochs_done == 1
    assert not expected - seen
    assert (seen - expected).total() <= 2 * 6
    assert len({len(list(loader)) for loader in three}) == 1


def test_batches_of_one_listed_size(words, tmp_path):
    listed = {}
    for number, label in enumerate(words.labels):
        listed.setdefault((32 + 32 * (number % 3), 32), []).append((label, f"img/{number}.png"))
    (tmp_path / "train.pkl").write_bytes(pickle.dumps(listed))
    dataset = {"name": "LaTeXOCRDataSet", "data": str(tmp_path / "train.pkl"), "data_dir": str(words.folder)}
    dataset |= {"batch_size_per_pair": 4, "keep_smaller_batches": True, "transforms": []}
    config = config_for(dataset, collate_fn=lambda samples: [None, [sample["label"] for sample in samples]])
    three = loaders_of(config, 3)
    seen = count_labels(three, 2)
    seen += count_labels(loaders_of(config, 2, three[2].state_dict()))
    assert seen == Counter(words.labels)


@pytest.mark.parametrize("kind", ["plain", "mix with steps_per_epoch"])
def test_running_workers_follow_a_restored_state(kind, words, other_words, start):
    config = config_of(kind, words, other_words)
    state = state_after(config, 4, 2)
    (alone,) = loaders_of(config, 1, state)
    with loaders_of(config_of(kind, words, other_words, num_workers=1), 1)[0] as loader:
        next(iter(loader))
        loader.set_state_dict(state)
        assert labels_of(loader) == labels_of(alone)
        workers = loader.worker_pids
        assert labels_of(loader) == labels_of(alone)
        assert loader.worker_pids == workers

        loader.set_epoch(0)
        assert labels_of(loader) == labels_of(loaders_of(config, 1)[0])


def test_len_is_that_of_the_new_ranks_unless_the_rest_is_longer(words, other_words):
    config = config_of("plain", words, other_words)
    (loader,) = loaders_of(config, 1, state_after(config, 4, 2))
    assert (len(loader), len(list(loader)), len(loader)) == (26, 20, 26)
    config = config_of("mix with steps_per_epoch", words, other_words)
    (loader,) = loaders_of(config, 1, state_after(config, 4, 2))
    assert (len(loader), len(list(loader)), len(loader)) == (28, 28, 9)


@pytest.mark.parametrize("kind", ["plain", "by width", "pixel budget"])
def test_a_bad_sample_gets_the_substitute_that_it_would_have_had(kind, tmp_path, other_words):
    words = Words(tmp_path, 60)
    for number in range(0, 60, 15):
        words.image(number).unlink()
    config = config_of(kind, words, other_words, max_bad_ratio=0.5)
    three = loaders_of(config, 3)
    seen = count_labels(three, 1)
    seen += count_labels(loaders_of(config, 1, three[0].state_dict()))
    assert seen == count_labels(loaders_of(config, 3))


def test_another_batch_size_is_still_refused_and_changes_nothing(words, other_words):
    state = state_after(config_of("plain", words, other_words), 4, 2)
    for batch_size in (5, 50):  # with 50, four ranks would have no batch
        config = config_of("plain", words, other_words, batch_size_per_card=batch_size, drop_last=True)
        (loader,) = loaders_of(config, 1)
        before = loader.state_dict()
        with pytest.raises(ConfigError, match="other batch sizes"):
            loader.set_state_dict(state)
        assert loader.state_dict() == before
