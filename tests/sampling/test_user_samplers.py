import json
import random
from collections import Counter

import numpy as np
import psutil
import pytest

from ppdata import (
    BatchBalancedDataLoader,
    ConfigError,
    SimpleDataSet,
    build_dataloader,
    options,
    register_sampler,
)
from ppdata.builder import build_parts
from ppdata.commands import main
from tests.helpers import DECODE, RESIZE, ROOT, Words, config_for, keep, labels_of

EXAMPLE = ROOT / "docs" / "examples" / "balanced_labels.py"
CHAIN = [DECODE, RESIZE, keep("image", "label")]
SCALES = {"scales": [[64, 32], [64, 64]], "first_bs": 8, "fix_bs": False}


class EveryNth:
    def __init__(self, n=2):
        self.n = n

    def order(self, dataset, epoch, rng):
        indices = list(range(0, len(dataset), self.n))
        rng.shuffle(indices)
        return indices


@options
class FromGlobalGenerators:
    count: int = 40

    def prepare(self, dataset):
        self.allowed = np.random.permutation(len(dataset))[:30]

    def order(self, dataset, epoch, rng):
        for index in np.random.choice(self.allowed, self.count):
            yield index if random.random() < 0.5 else self.allowed[0]


@pytest.fixture(autouse=True)
def samplers(monkeypatch):
    monkeypatch.setitem(register_sampler.registered, "EveryNth", EveryNth)
    monkeypatch.setitem(register_sampler.registered, "FromGlobalGenerators", FromGlobalGenerators)


@pytest.fixture
def words(tmp_path):
    return Words(tmp_path / "words", 60)


@pytest.fixture
def sampler_of(monkeypatch):
    """Registers a function as the `order` of a sampler, and gives that sampler's section."""

    def register(order):
        monkeypatch.setitem(register_sampler.registered, "Mine", type("Mine", (), {"order": staticmethod(order)}))
        return {"name": "Mine"}

    return register


def config_of(words, sampler, **loader):
    return config_for(words.section(transforms=CHAIN), sampler, **loader)


def build(config, mode="Train", **ranks):
    return build_dataloader(config, mode, tensors="numpy", **ranks)


def numbers_in(loader):
    return [int(label[1:]) for label in labels_of(loader)]


def test_the_manuals_example_balances_labels_and_works_in_commands(words, tmp_path, capsys):
    lines = [f"img/{number}.png\t{'rare' if number < 6 else 'common'}" for number in range(60)]
    words.write([*lines, "a line without a label"])
    config = config_of(words, {"name": "BalancedLabels", "strength": 1}, global_config={"plugins": [str(EXAMPLE)]})
    with build(config) as loader:
        counts = Counter(label for _ in range(10) for label in labels_of(loader))
        assert not loader.stats.left_out
    assert counts["rare"] / counts.total() == pytest.approx(0.5, abs=0.07)

    words.write(lines)
    config_file = tmp_path / "config.yml"
    config_file.write_text(json.dumps({"Global": config["Global"], "Train": config["Train"]}))
    assert not main(["check", "-c", str(config_file), "--json"])
    assert json.loads(capsys.readouterr().out)
    assert not main(["preview", "-c", str(config_file), "--out", str(tmp_path / "sheet.png")])
    assert capsys.readouterr().out.count("rare") > 6


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [8, 4]), (True, [8])])
def test_batches_follow_the_order_and_the_loaders_settings(words, sampler_of, drop_last, sizes):
    sampler = sampler_of(lambda dataset, epoch, rng: np.array([epoch, 59, 59, *range(9)], np.uint8))
    loader = build(config_of(words, sampler, drop_last=drop_last, shuffle=True))
    assert [len(labels) for _, labels in loader] == sizes
    assert numbers_in(loader) == [1, 59, 59, *range(9)][: sum(sizes)]


@pytest.mark.parametrize("scales", [{}, SCALES])
def test_ranks_divide_the_order(words, scales):
    dataset = words.section(name="MultiScaleDataSet") if scales else words.section(transforms=CHAIN)
    config = config_for(dataset, {"name": "EveryNth", "n": 1, **scales})
    loaders = [build(config, rank=rank, world_size=5) for rank in range(5)]
    assert {len(loader) for loader in loaders} == {2}
    assert sorted(number for loader in loaders for number in numbers_in(loader)) == list(range(60))


def test_multi_scale_keys_give_multi_scale_batches(words):
    batches = list(build(config_for(words.section(), {"name": "EveryNth", **SCALES})))
    assert {images.shape for images, _ in batches} == {(8, 3, 32, 64), (4, 3, 64, 64)}
    assert {label for _, labels in batches for label in labels} == set(words.labels[::2])


@pytest.mark.kills_workers
def test_workers_resuming_and_a_dead_worker_change_no_batch(words):
    sampler = {"name": "FromGlobalGenerators"}
    alone = build(config_of(words, sampler))
    epochs = [numbers_in(alone) for _ in range(5)]
    assert len(set(map(tuple, epochs))) == 5
    with build(config_of(words, sampler, num_workers=2)) as loader:
        assert [numbers_in(loader) for _ in range(3)] == epochs[:3]
        psutil.Process(loader.worker_pids[0]).kill()
        assert numbers_in(loader) == epochs[3]
        next(iter(loader))
        state = json.loads(json.dumps(loader.state_dict()))
    resumed = build(config_of(words, sampler))
    resumed.set_state_dict(state)
    assert numbers_in(resumed) == epochs[4][8:]


def test_the_programs_global_generators_are_left_alone(words):
    python_state = random.getstate()
    numpy_state = np.random.get_state()[1].tolist()
    build_parts(config_of(words, {"name": "FromGlobalGenerators"}), "Train").batch_maker.plan.draw(3, 0)
    assert random.getstate() == python_state
    assert np.random.get_state()[1].tolist() == numpy_state


def test_a_state_is_refused_after_a_change(words, sampler_of, monkeypatch):
    def assert_refused(saved_with, make_changed_sampler):
        state = build(config_of(words, saved_with)).state_dict()
        build(config_of(words, saved_with)).set_state_dict(state)
        with pytest.raises(ConfigError, match="was saved with"):
            build(config_of(words, make_changed_sampler())).set_state_dict(state)

    monkeypatch.setitem(register_sampler.registered, "Renamed", EveryNth)
    assert_refused({"name": "EveryNth"}, lambda: {"name": "Renamed"})
    assert_refused({"name": "EveryNth", "n": 1}, lambda: None)
    assert_refused({"name": "EveryNth", "n": 70}, lambda: {"name": "EveryNth", "n": 80})  # both give [0]
    assert_refused(sampler_of(lambda *_: [1, 2]), lambda: sampler_of(lambda *_: [2, 1]))


def test_the_hash_of_orders_sees_a_change_in_a_later_epoch(words, sampler_of):
    def hashes(order):
        plan = build_parts(config_of(words, sampler_of(order)), "Train").batch_maker.plan
        return [plan.hash_of_user_orders(epoch, 0) for epoch in (2, 5)]

    before = hashes(lambda dataset, epoch, rng: [epoch])
    after = hashes(lambda dataset, epoch, rng: [min(epoch, 3)])
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_a_state_is_refused_if_only_its_own_epoch_has_another_order(words, sampler_of):
    loader = build(config_of(words, sampler_of(lambda dataset, epoch, rng: [epoch])))
    loader.set_epoch(5)
    changed = build(config_of(words, sampler_of(lambda dataset, epoch, rng: [min(epoch, 3)])))
    with pytest.raises(ConfigError, match="another order from the sampler for epoch 5"):
        changed.set_state_dict(loader.state_dict())


def test_each_epoch_is_computed_once(words, sampler_of):
    asked = []
    loader = build(config_of(words, sampler_of(lambda dataset, epoch, rng: asked.append(epoch) or range(60))))
    for _ in range(4):
        list(loader)
    assert asked == [0, 1, 0, 2, 3]  # the second 0 checks that the sampler repeats itself


def test_eval_always_has_the_order_of_epoch_0(words, sampler_of):
    sampler = sampler_of(lambda dataset, epoch, rng: [9, epoch, 4])
    loader = build(config_of(words, sampler), "Eval", rank=1, world_size=2)
    assert [numbers_in(loader) for _ in range(2)] == [[9, 0, 4]] * 2


def test_each_dataset_of_a_mix_follows_the_sampler(tmp_path, sampler_of):
    small = Words(tmp_path / "a", 8, "a").section(transforms=CHAIN)
    large = Words(tmp_path / "b", 24, "b").section(transforms=CHAIN)
    sampler = sampler_of(lambda dataset, epoch, rng: range(epoch % 2, len(dataset), 2))
    mix = {"name": "BalancedDataSet", "datasets": [small | {"batch_ratio": 1}, large | {"batch_ratio": 1}]}
    loader = build(config_for(mix, sampler))
    labels = [label for _ in range(6) for label in labels_of(loader)]
    assert [int(label[1:]) for label in labels if label[0] == "a"] == [0, 2, 4, 6, 1, 3, 5, 7] * 3
    assert [int(label[1:]) for label in labels if label[0] == "b"] == [*range(0, 24, 2), *range(1, 24, 2)]
    assert numbers_in(build(config_for(mix, sampler), "Eval")) == [*range(0, 8, 2), *range(0, 24, 2)]

    datasets = [SimpleDataSet(small, {}), SimpleDataSet(large, {})]
    from_python = BatchBalancedDataLoader(datasets, [1, 1], loader_args={"batch_size": 8}, sampler=sampler)
    assert [label for _ in range(6) for label in labels_of(from_python)] == labels


def test_each_dataset_of_a_mix_is_prepared_separately(tmp_path, words):
    sections = [Words(tmp_path / "a", 8, "a").section(batch_ratio=1), words.section(batch_ratio=1)]
    mix = {"name": "BalancedDataSet", "datasets": sections, "transforms": CHAIN}
    assert labels_of(build(config_for(mix, {"name": "FromGlobalGenerators"})))


@pytest.mark.parametrize("batch_size", [2, 30])
def test_substitutes_and_extra_samples_come_from_the_order(words, batch_size):
    words.image(4).unlink()
    joining = {"RecConAug": {"prob": 1, "ext_data_num": 1, "image_shape": [32, 3200, 3]}}
    dataset = words.section(transforms=[DECODE, joining, RESIZE, keep("image", "label")], ext_op_transform_idx=1)
    loader = build(config_for(dataset, {"name": "EveryNth"}, batch_size_per_card=batch_size))
    labels = [label for _ in range(10) for label in labels_of(loader)]
    numbers = [int(number) for label in labels for number in label.split("w")[1:]]
    assert len(numbers) > len(labels) == 300
    assert set(numbers) == set(range(0, 60, 2)) - {4}


def test_the_view_gives_labels_and_sizes(words, sampler_of):
    words.image(2).unlink()
    views = []
    build(config_of(words, sampler_of(lambda dataset, epoch, rng: views.append(dataset) or [0])))
    view = views[0]
    assert (len(view), view.label(np.int64(7)), view.image_size(7), view.image_size(2)) == (60, "w7", (24, 37), None)
    for index in (-1, 60):
        with pytest.raises(IndexError, match="0 to 59"):
            view.label(index)


def test_a_users_dataset_gives_labels_only_if_it_has_them(sampler_of):
    def load(items, order):
        return BatchBalancedDataLoader([items], [1], loader_args={"batch_size": 2}, sampler=sampler_of(order))

    def by_label(dataset, epoch, rng):
        return sorted(range(len(dataset)), key=dataset.label)

    assert [batch["label"] for batch in load([{"label": "b"}, {"label": "a"}], by_label)] == [["a", "b"]]
    finished = [(np.zeros(3), "b"), (np.zeros(3), "a")]
    assert labels_of(load(finished, lambda *_: [1, 0])) == ["a", "b"]
    with pytest.raises(ConfigError, match="asks for labels"):
        load(finished, by_label)
    with pytest.raises(ConfigError, match="asks for image sizes"):
        load(finished, lambda dataset, *_: dataset.image_size(0))


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (lambda *_: [0, 60], "the index 60 .* from 0 to 59"),
        (lambda *_: [-1], "the index -1"),
        (lambda *_: [], "no index"),
        (lambda *_: None, "returned None"),
        (lambda *_: [0.5], "whole numbers"),
        (lambda *_: [True, False], "whole numbers"),
        (lambda *_: [[0, 1], [2]], "one flat list"),
        (lambda dataset, epoch, rng: range(10 + epoch), "10 indices for epoch 0, but 11 for epoch 1"),
        (lambda *_: np.random.default_rng().permutation(60), "two different orders"),
    ],
)
def test_a_wrong_order_is_refused_at_the_start(words, sampler_of, order, message):
    with pytest.raises(ConfigError, match=f"Train.sampler: .*Mine.order.*{message}"):
        build(config_of(words, sampler_of(order)))


@pytest.mark.parametrize("storage_is_slow", [False, True])
def test_a_wrong_order_in_a_later_epoch_is_reported_from_a_worker(words, sampler_of, monkeypatch, storage_is_slow):
    if storage_is_slow:  # a forked worker then looks at later epochs early
        monkeypatch.setattr("ppdata.sources.storage.read_ahead._SLOW_SECONDS", -1)
    sampler = sampler_of(lambda dataset, epoch, rng: range(9 if epoch == 2 else 16))
    with build(config_of(words, sampler, num_workers=1)) as loader:
        assert numbers_in(loader) == numbers_in(loader) == list(range(16))
        with pytest.raises(ConfigError, match="but 9 for epoch 2"):
            list(loader)


@pytest.mark.parametrize(
    ("dataset", "sampler", "message"),
    [
        ({}, {"name": "EveryNt"}, "Did you mean 'EveryNth'"),
        ({}, {"name": "EveryNth", "nn": 1}, "sampler.nn: unknown key. Did you mean 'n'"),
        ({}, {"name": "FromGlobalGenerators", "cuont": 1}, "Did you mean 'count'"),
        ({}, {"name": "FromGlobalGenerators", "count": "many"}, "sampler.count: .*'many'"),
        ({}, {"name": "EveryNth", "first_bs": 4}, "also set `scales`"),
        ({"name": "MultiScaleDataSet"}, {"name": "EveryNth"}, "sampler.scales: this setting is required"),
        ({"ratio_list": [0.5]}, {"name": "EveryNth"}, "Remove ratio_list"),
        ({"name": "MultiScaleDataSet", "ds_width": True}, {"name": "EveryNth", **SCALES}, "Remove ds_width"),
    ],
)
def test_a_wrong_section_is_refused(words, dataset, sampler, message):
    with pytest.raises(ConfigError, match=message):
        build(config_for(words.section(**dataset), sampler))


def test_a_class_without_order_is_refused(words, monkeypatch):
    monkeypatch.setitem(register_sampler.registered, "Empty", type("Empty", (), {}))
    with pytest.raises(ConfigError, match="must be a class with the method `order"):
        build(config_of(words, {"name": "Empty"}))
