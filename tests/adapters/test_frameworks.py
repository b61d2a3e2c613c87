"""`tensors=`, `rank=` and `world_size=`. This file imports no framework at its top, so it runs without Paddle too."""

import json

import numpy as np
import pytest

from ppdata import ConfigError, build_dataloader
from tests.helpers import AUGMENTED, config_for, keep, labels_of, own_session, read_until

FRAMEWORKS = [
    pytest.param("paddle", marks=pytest.mark.needs_paddle),
    pytest.param("torch", marks=pytest.mark.needs_torch),
]


def config_with_all_types(words, **loader):
    transforms = [*AUGMENTED, keep("image", "label", "length", "valid_ratio", "img_path")]
    return config_for(words.section(transforms=transforms), **loader)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("tensors", FRAMEWORKS)
def test_a_framework_gets_the_same_batches_as_numpy(words, tensors, workers):
    config = config_with_all_types(words, num_workers=workers)
    with build_dataloader(config, "Train", tensors="numpy") as arrays:
        expected = [*arrays, *arrays]
    with build_dataloader(config, "Train", tensors=tensors) as loader:
        batches = [*loader, *loader]
        assert len(loader.worker_pids) == workers
    assert len(batches) == 10
    for (*fields, paths), (*expected_fields, expected_paths) in zip(batches, expected, strict=True):
        assert paths == expected_paths and isinstance(paths[0], str)
        for field, array in zip(fields, expected_fields, strict=True):
            assert type(field).__module__.startswith(tensors) and type(array) is np.ndarray
            assert field.numpy().dtype == array.dtype and np.array_equal(field.numpy(), array)


@pytest.mark.needs_paddle
def test_paddle_is_the_default_and_gives_its_own_kind_of_loader(words):
    import paddle

    assert isinstance(build_dataloader(config_for(words.section()), "Train"), paddle.io.DataLoader)


IMPORTS = """
import json, sys
import ppdata

ppdata.set_signal_handlers()
with ppdata.build_dataloader(json.loads(sys.argv[1]), "Train", tensors=sys.argv[2]) as loader:
    count = sum(len(batch[0]) for batch in loader)
print("RESULT", count, *[name for name in ("paddle", "torch") if name in sys.modules])
"""


@pytest.mark.parametrize("tensors", ["numpy", *FRAMEWORKS])
def test_only_the_framework_that_is_asked_for_is_imported(words, tensors):
    with own_session("-c", IMPORTS, json.dumps(config_with_all_types(words, num_workers=2)), tensors) as child:
        imported = [] if tensors == "numpy" else [tensors]
        assert read_until(child, "RESULT").split() == ["RESULT", "40", *imported]


def test_given_ranks_divide_training_but_not_evaluation(words):
    config = config_for(words.section(), batch_size_per_card=5)
    shares = [labels_of(build_dataloader(config, "Train", tensors="numpy", rank=n, world_size=4)) for n in range(4)]
    assert [len(share) for share in shares] == [10] * 4
    assert sorted(label for share in shares for label in share) == sorted(words.labels)
    assert labels_of(build_dataloader(config, "Eval", tensors="numpy", rank=3, world_size=4)) == words.labels


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tensors": "pytorch"}, "Did you mean 'torch'"),
        ({"device": "gpu"}, "cannot go to the device"),
        ({"rank": 2, "world_size": 2}, "below world_size=2"),
        ({"rank": 1}, "below world_size=1"),
        ({"rank": "0", "world_size": 2}, "whole number"),
        ({"world_size": 2}, "also give this process's `rank`"),
    ],
)
def test_wrong_arguments_are_named(words, arguments, message):
    with pytest.raises(ConfigError, match=message):
        build_dataloader(config_for(words.section()), "Train", **{"tensors": "numpy", **arguments})


@pytest.mark.needs_torch
def test_torchs_tensors_lie_in_the_workers_shared_memory(words):
    with build_dataloader(config_with_all_types(words, num_workers=1), "Train", tensors="torch") as loader:
        images = next(iter(loader))[0]
        with open("/proc/self/maps") as maps:
            spans = [line.split()[0].split("-") for line in maps if "ppdata-batches" in line]
    assert any(int(start, 16) <= images.data_ptr() < int(stop, 16) for start, stop in spans)


@pytest.mark.needs_torch
def test_torchs_batches_go_to_another_device_through_the_shared_uploader(words):
    """The device `meta` keeps only shapes. Any build of PyTorch has it."""
    with build_dataloader(config_with_all_types(words, num_workers=2), "Train", "meta", tensors="torch") as loader:
        batches = list(loader)
    assert [(batch[0].device.type, tuple(batch[0].shape)) for batch in batches] == [("meta", (8, 3, 32, 100))] * 5


DISTRIBUTED = """
import json, sys
import torch.distributed
from ppdata import build_dataloader

torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=int(sys.argv[3]), world_size=2)
loader = build_dataloader(json.loads(sys.argv[1]), "Train", tensors="torch")
print("RESULT", *[label for _, labels in loader for label in labels], flush=True)
torch.distributed.barrier()
"""


@pytest.mark.needs_torch
def test_torchs_loader_takes_its_rank_from_torch_distributed(words, tmp_path):
    start = "-c", DISTRIBUTED, json.dumps(config_for(words.section(), num_workers=1)), tmp_path / "meeting"
    loopback = {"GLOO_SOCKET_IFNAME": "lo"}
    with own_session(*start, 0, env=loopback) as first, own_session(*start, 1, env=loopback) as second:
        shares = [read_until(child, "RESULT").split()[1:] for child in (first, second)]
    assert len(shares[0]) == 20 and sorted(shares[0] + shares[1]) == sorted(words.labels)


@pytest.mark.needs_torch
def test_before_init_process_group_torchruns_variables_give_the_rank(words, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    config = config_for(words.section())
    expected = labels_of(build_dataloader(config, "Train", tensors="numpy", rank=1, world_size=2))
    assert labels_of(build_dataloader(config, "Train", tensors="torch")) == expected
