"""The configs for key information extraction, and SEED. Their operators come from the checkout."""

import pickle

import numpy as np
import pytest

from ppdata import load_config
from tests.adapters.download_stand_ins import SAMPLE_COUNT, write_stand_ins
from tests.adapters.test_checkouts import EditableCheckout, run_python
from tests.parity import assert_same

NAMES = [
    "kie_unet_sdmgr",
    "re_layoutlmv2_xfund_zh",
    "re_layoutxlm_xfund_zh",
    "re_vi_layoutxlm_xfund_zh",
    "re_vi_layoutxlm_xfund_zh_udml",
    "rec_resnet_stn_bilstm_att",
    "ser_layoutlm_xfund_zh",
    "ser_layoutlmv2_xfund_zh",
    "ser_layoutxlm_xfund_zh",
    "ser_vi_layoutxlm_xfund_zh",
    "ser_vi_layoutxlm_xfund_zh_udml",
]
# Spawning a worker is slow. These configs have all the operators of the others.
NAMES_TO_SPAWN = ["kie_unet_sdmgr", "re_layoutxlm_xfund_zh", "rec_resnet_stn_bilstm_att", "ser_layoutlm_xfund_zh"]
MODES = ["Train", "Eval"]
WITH_PPDATA = ["-m", "ppdata", "run"]
SCRIPT = """
import logging, pickle, sys, traceback
import paddle
from ppocr.data import build_dataloader

def plain(field):
    return field.numpy() if isinstance(field, paddle.Tensor) else field

def load(config, mode):
    loader = build_dataloader(config, mode, paddle.CPUPlace(), logging.getLogger("checkout"))
    return type(loader).__module__, [[plain(field) for field in batch] for batch in loader]

if __name__ == "__main__":
    results = {}
    for (name, mode), config in pickle.load(open("configs.pickle", "rb")).items():
        try:
            results[name, mode] = load(config, mode)
        except Exception:
            results[name, mode] = traceback.format_exc(), None
    pickle.dump(results, open("results.pickle", "wb"))
"""


@pytest.fixture(scope="module")
def folder(paddleocr, tmp_path_factory):
    folder = EditableCheckout(tmp_path_factory.mktemp("checkout"), paddleocr).folder
    write_stand_ins(folder)
    (folder / "load.py").write_text(SCRIPT, "utf-8")
    return folder


def load_all(folder, config_folder, launcher, names=NAMES, modes=MODES, **loader_keys):
    """The loader's module and all batches, for each config and mode. Only the `loader` sections are changed."""
    configs = {}
    for name in names:
        for mode in modes:
            config = load_config(next(config_folder.rglob(f"{name}.yml")))
            loader = config[mode]["loader"]
            batch_size = min(loader["batch_size_per_card"], 2)
            loader.update(batch_size_per_card=batch_size, shuffle=False, drop_last=False, **loader_keys)
            configs[name, mode] = config
    (folder / "configs.pickle").write_bytes(pickle.dumps(configs))
    result = run_python(folder, *launcher, "load.py")
    assert result.returncode == 0, result.stdout + result.stderr
    return pickle.loads((folder / "results.pickle").read_bytes())


@pytest.fixture(scope="module")
def theirs(folder, paddleocr_configs):
    return load_all(folder, paddleocr_configs, [], num_workers=0, use_shared_memory=False)


@pytest.fixture(scope="module")
def ours(folder, paddleocr_configs):
    return load_all(folder, paddleocr_configs, WITH_PPDATA, num_workers=1)


@pytest.fixture(scope="module")
def spawned(folder, paddleocr_configs):
    settings = {"num_workers": 1, "start_method": "spawn"}
    return load_all(folder, paddleocr_configs, WITH_PPDATA, NAMES_TO_SPAWN, ["Train"], **settings)


def sorted_samples(batches):
    """PaddleOCR shuffles the lines of Train even with `shuffle: false`."""
    samples = [sample for batch in batches for sample in zip(*batch, strict=True)]
    return sorted(samples, key=lambda sample: float(sample[0].astype(float).mean()))


def assert_same_batches(our_result, their_result):
    our_module, our_batches = our_result
    their_module, their_batches = their_result
    assert our_module.startswith("ppdata"), our_module
    assert their_module.startswith("paddle"), their_module
    for our_batch, their_batch in zip(our_batches, their_batches, strict=True):
        assert [(type(field), len(field)) for field in our_batch] == [
            (type(field), len(field)) for field in their_batch
        ]
    our_samples = sorted_samples(our_batches)
    assert len(our_samples) == SAMPLE_COUNT
    for our_sample, their_sample in zip(our_samples, sorted_samples(their_batches), strict=True):
        for our_value, their_value in zip(our_sample, their_sample, strict=True):
            if isinstance(their_value, np.ndarray | np.generic):
                assert_same([our_value], [their_value])
            else:
                assert our_value == their_value


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", NAMES)
def test_the_batches_are_those_of_paddleocr(name, mode, ours, theirs):
    assert_same_batches(ours[name, mode], theirs[name, mode])


@pytest.mark.parametrize("name", NAMES_TO_SPAWN)
def test_they_also_load_where_workers_are_spawned(name, spawned, theirs):
    assert_same_batches(spawned[name, "Train"], theirs[name, "Train"])
