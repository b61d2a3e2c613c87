"""A checkout's changed or new sampler runs inside ppdata's loader."""

import json
import random
from itertools import islice

import numpy as np
import pytest

from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.builder import build_parts
from ppdata.loader.assembly import Ranks
from ppdata.loader.numpy_loader import NumpyLoader
from ppdata.sampling.checkout_plan import SamplerNeedsItsLoader
from ppdata.sampling.samplers import CheckoutSampler
from tests.adapters.test_checkouts import EditableCheckout, run_python
from tests.helpers import DECODE, config_for, keep

SCRIPT = """
import json, logging, os, sys
from itertools import islice
from ppdata import build_dataloader

logging.basicConfig(level=logging.INFO, stream=sys.stdout)

def describe(batches):
    return [[list(images.shape[2:]), list(labels)] for images, labels in batches]

results = []
for config in json.load(open("configs.json")):
    loader = build_dataloader(config, "Train")
    epochs = [describe(loader) for _ in range(2)]
    start = describe(islice(loader, 1))
    resumed = build_dataloader(config, "Train")
    resumed.set_state_dict(loader.state_dict())
    rest = describe(resumed)
    loader.set_epoch(2)
    assert start + rest == describe(loader)
    results.append(epochs)
json.dump(results, open(f"rank{os.environ.get('PADDLE_TRAINER_ID', 0)}.json", "w"))
"""


@pytest.fixture
def checkout(tmp_path, paddleocr):
    return EditableCheckout(tmp_path / "checkout", paddleocr)


def test_a_changed_multi_scale_sampler_on_two_ranks(checkout, words):
    checkout.replace("multi_scale_sampler.py", "base_batch_size = first_bs", "base_batch_size = first_bs // 2")
    names = [line.split("\t")[0] for line in words.lines]
    words.write([f"{name}\t{number}\t{24 * (1 + number // 10)}\t24" for number, name in enumerate(names)])
    sampler = {"name": "MultiScaleSampler", "scales": [[64, 32], [64, 48]], "first_bs": 10}
    section = words.section(name="MultiScaleDataSet", transforms=[DECODE, keep("image", "label")])
    configs = [
        config_for(section, sampler=sampler, num_workers=0),
        config_for(section, sampler=sampler, num_workers=2),
        config_for(section | {"ds_width": True}, sampler=sampler, num_workers=1, start_method="spawn"),
    ]
    (checkout.folder / "configs.json").write_text(json.dumps(configs))
    (checkout.folder / "script.py").write_text(SCRIPT)
    launcher = ["-m", "paddle.distributed.launch", "--nproc_per_node", "2", "--host", "127.0.0.1"]
    done = run_python(checkout.folder, *launcher, "script.py")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "MultiScaleSampler (it differs from every release)" in done.stdout and "slower" not in done.stdout

    ranks = [json.loads((checkout.folder / f"rank{rank}.json").read_text()) for rank in range(2)]
    for alone, with_workers, by_width in ranks:
        assert alone == with_workers
        assert {frozenset(labels) for _, labels in alone[0]} != {frozenset(labels) for _, labels in alone[1]}
        assert sorted((shape, len(labels)) for shape, labels in alone[0]) == [([32, 64], 5)] * 2 + [([48, 64], 5)] * 2
        for (height, width), labels in by_width[0]:
            assert {1 + int(label) // 10 for label in labels} == {width // height}
    for config_number in range(len(configs)):
        labels = [int(label) for rank in ranks for _, labels in rank[config_number][1] for label in labels]
        assert sorted(labels) == list(range(40))


def test_a_sampler_that_needs_more_of_its_dataset_keeps_the_checkouts_loader(checkout, words):
    checkout.replace("multi_scale_sampler.py", "self.max_w = max_w", "self.max_w = max_w + len(data_source.ops)")
    chain = [DECODE, {"CTCLabelEncode": None}, keep("image", "label")]
    sampler = {"name": "MultiScaleSampler", "scales": [[64, 32]], "first_bs": 8}
    section = words.section(name="MultiScaleDataSet", transforms=chain)
    (batches,) = checkout.run(config_for(section, sampler=sampler, num_workers=0, shuffle=True, drop_last=False))
    assert len(batches) == 5
    assert "slower loader because of MultiScaleSampler" in checkout.output and "it reads `ops`" in checkout.output


class GrowingLabels:
    """It has no `set_epoch`, and counts its epochs itself. Epoch n takes the labels from 10 * n on."""

    def __init__(self, data_source, batch_size=5):
        self.batch_size = batch_size
        self.labels = [int(line.decode().split(data_source.delimiter)[1]) for line in data_source.data_lines]
        self.epoch = 0

    def __iter__(self):
        positions = [position for position, label in enumerate(self.labels) if label // 10 == self.epoch]
        self.epoch += 1
        random.shuffle(positions)
        for start in range(0, len(positions), self.batch_size):
            yield positions[start : start + self.batch_size]


def loader_with(words, cls, dataset=None, settings=None, **keys):
    words.write([f"img/{number}.png\t{number}" for number in range(40)])
    config = config_for(words.section(transforms=[keep("label")], **(dataset or {})), **keys)
    sampler = CheckoutSampler(cls.__name__, cls, settings or {})
    return NumpyLoader(build_parts(config, "Train", sampler=sampler), DEFAULT_LOGGER, 0)


def numbers_in(batches):
    return [int(label) for (labels,) in batches for label in labels]


@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_sampler_that_counts_its_own_epochs_resumes(words, num_workers):
    class Cycling(GrowingLabels):
        def __iter__(self):
            self.epoch %= 4
            return super().__iter__()

    with loader_with(words, Cycling, num_workers=num_workers) as loader:
        epochs = [numbers_in(loader) for _ in range(3)]
        assert [sorted(epoch) for epoch in epochs] == [list(range(start, start + 10)) for start in (0, 10, 20)]
        loader.set_epoch(2)
        assert numbers_in(islice(loader, 1)) == epochs[2][:5]
        state = loader.state_dict()
    with loader_with(words, Cycling, num_workers=num_workers) as resumed:
        resumed.set_state_dict(state)
        assert numbers_in(resumed) == epochs[2][5:]


def test_a_state_is_refused_after_the_sampler_has_changed(words):
    state = loader_with(words, GrowingLabels).state_dict()
    changed = type("GrowingLabels", (GrowingLabels,), {"__iter__": lambda self: iter([[0], [1]])})
    with pytest.raises(ConfigError, match="another order"):
        loader_with(words, changed).set_state_dict(state)


def test_a_sampler_that_fails_in_a_later_epoch_is_named(words):
    loader = loader_with(words, GrowingLabels)
    loader.set_epoch(4)
    with pytest.raises(ConfigError, match="GrowingLabels failed in epoch 4: it gave no batch"):
        numbers_in(loader)


class WholeSet:
    def __init__(self, data_source):
        self.data_source = data_source

    def __iter__(self):
        yield list(range(len(self.data_source)))


def test_ratio_list_draws_other_lines_in_each_epoch(words):
    loader = loader_with(words, WholeSet, {"ratio_list": [0.5]})
    first, second = set(numbers_in(loader)), set(numbers_in(loader))
    assert len(first) == len(second) == 20 and first != second


class Unseeded(WholeSet):
    def __iter__(self):
        yield np.random.default_rng().permutation(40)


class AsksQuietly(WholeSet):
    def __iter__(self):
        yield getattr(self.data_source, "my_order", [0])


class Longer(WholeSet):
    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter([[0]] * (1 + self.epoch))


class Outside(WholeSet):
    def __iter__(self):
        yield [40]


@pytest.mark.parametrize(
    ("cls", "reason"),
    [(Unseeded, "cannot seed"), (AsksQuietly, "`my_order`"), (Longer, "1 and 2 batches"), (Outside, "IndexError")],
)
def test_samplers_that_need_their_own_loader(words, cls, reason):
    with pytest.raises(SamplerNeedsItsLoader, match=reason):
        loader_with(words, cls)


def test_the_number_of_ranks_can_change_only_between_epochs(words):
    alone = loader_with(words, GrowingLabels)
    config = config_for(words.section(transforms=[keep("label")]))
    sampler = CheckoutSampler("GrowingLabels", GrowingLabels, {})
    one_of_two = NumpyLoader(build_parts(config, "Train", Ranks(0, 2), sampler=sampler), DEFAULT_LOGGER, 0)
    batches = iter(alone)
    next(batches)
    with pytest.raises(ConfigError, match=r"world size of 1, not 2.*set_epoch\(1\)"):
        one_of_two.set_state_dict(alone.state_dict())
    list(batches)
    one_of_two.set_state_dict(alone.state_dict())
    assert one_of_two.epochs_done == 1
