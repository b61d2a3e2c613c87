"""The cache of decoded images that a loader has by default."""

import copy
import gc
import pickle
import sys
import weakref

import cv2
import numpy as np
import pytest

from ppdata import build_dataloader
from ppdata.base import resources
from ppdata.imaug.common import decode
from ppdata.pixels import automatic_cache
from tests.helpers import config_for, keep

PROBABILITIES = ("crop_prob", "reverse_prob", "noise_prob", "jitter_prob", "blur_prob", "hsv_aug_prob")
IMAGE_COUNT = 40
IMAGE_BYTES = 96 * 128 * 3
SET_BYTES = IMAGE_COUNT * IMAGE_BYTES


@pytest.fixture(autouse=True)
def own_budget(monkeypatch):
    """Loaders of other tests may still be alive."""
    monkeypatch.setattr(automatic_cache, "_budgets", weakref.WeakSet())


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(IMAGE_COUNT):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), rng.integers(0, 256, (96, 128, 3), np.uint8))
    (tmp_path / "labels.txt").write_text("".join(f"{number}.jpg\ta\n" for number in range(IMAGE_COUNT)))
    return tmp_path


@pytest.fixture
def decodes(monkeypatch):
    """The files that this process has decoded."""
    contents = []
    decode_image = decode.decode_image

    def counting(content, *arguments):
        contents.append(content)
        return decode_image(content, *arguments)

    monkeypatch.setattr(decode, "decode_image", counting)
    return contents


def section(photos, *operators, **decoding):
    transforms = [{"DecodeImage": decoding}, *operators, keep("image")]
    return {"name": "SimpleDataSet", "label_file_list": [str(photos / "labels.txt")], "transforms": transforms}


def loader_of(dataset, world_size=1, **settings):
    config = config_for(dataset, drop_last=False, **{"num_workers": 0, **settings})
    return build_dataloader(config, "Train", tensors="numpy", rank=0, world_size=world_size)


def epoch_of(loader):
    return [batch[0].tobytes() for batch in loader]


def decodes_in_third_epoch(loader, decodes):
    epoch_of(loader)
    epoch_of(loader)
    decodes.clear()
    epoch_of(loader)
    return len(decodes)


def allow_budget(monkeypatch, size):
    monkeypatch.setattr(automatic_cache, "usable_memory", lambda: 8 * size)


@pytest.mark.parametrize(
    ("sets_that_fit", "settings", "expected"), [(1.1, {}, 0), (0.9, {}, 40), (9, {"cache_mb": 0}, 40)]
)
def test_images_are_kept_only_if_the_whole_set_fits(photos, decodes, monkeypatch, sets_that_fit, settings, expected):
    allow_budget(monkeypatch, sets_that_fit * SET_BYTES)
    loader = loader_of(section(photos, **settings))
    assert not decodes
    assert decodes_in_third_epoch(loader, decodes) == expected


def test_all_loaders_share_one_budget_and_a_loader_that_is_gone_leaves_its_part(photos, decodes, monkeypatch):
    allow_budget(monkeypatch, 1.5 * SET_BYTES)
    first = loader_of(section(photos))
    second = loader_of(section(photos))
    assert decodes_in_third_epoch(first, decodes) == 0
    assert decodes_in_third_epoch(second, decodes) == IMAGE_COUNT
    del first
    gc.collect()
    assert decodes_in_third_epoch(loader_of(section(photos)), decodes) == 0


@pytest.mark.parametrize(("local_size", "is_kept"), [("", False), ("2", False), ("1", True)])
def test_the_ranks_of_a_machine_share_its_memory(photos, decodes, monkeypatch, local_size, is_kept):
    allow_budget(monkeypatch, 1.5 * SET_BYTES)
    monkeypatch.setenv("PADDLE_LOCAL_SIZE", local_size)
    loader = loader_of(section(photos), world_size=2, shuffle=False)
    epoch_of(loader)
    assert (decodes_in_third_epoch(loader, decodes) == 0) == is_kept


def test_images_that_are_larger_than_the_first_ones_stay_within_the_budget(photos, monkeypatch):
    allow_budget(monkeypatch, 2 * SET_BYTES)
    for number in range(32, IMAGE_COUNT):
        cv2.imwrite(str(photos / f"{number}.jpg"), np.full((400, 400, 3), number, np.uint8))
    loaders = [loader_of(section(photos), shuffle=False, batch_size_per_card=1) for _ in range(2)]
    epochs = [epoch_of(loader) for loader in loaders * 3]
    assert all(epoch == epochs[0] for epoch in epochs)
    used = sum(loader.dataset.ops[0]._cache._used.item() for loader in loaders)
    assert SET_BYTES < used <= 2 * SET_BYTES


@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_file_that_changes_between_epochs_is_decoded_again(photos, num_workers):
    loader = loader_of(section(photos), shuffle=False, num_workers=num_workers)
    before = [epoch_of(loader) for _ in range(3)][-1]
    cv2.imwrite(str(photos / "39.jpg"), np.zeros((96, 128, 3), np.uint8))
    loader.set_epoch(1000)  # Workers have made the next few of these short epochs before the change.
    assert before != epoch_of(loader) == epoch_of(loader_of(section(photos, cache_mb=0), shuffle=False))


def test_datasets_that_decode_the_same_files_in_other_ways_get_their_own_pixels(photos, decodes):
    def mix(**cache):
        shrink = {"ResizePhoto": {"size": [16, 16]}}  # As the next operator, it lets a JPEG be decoded smaller.
        chains = [
            section(photos, shrink, **cache),
            section(photos, shrink, img_mode="BGR", **cache),
            section(photos, do_nothing, shrink, **cache),
        ]
        return loader_of({"name": "BalancedDataSet", "datasets": [each | {"batch_ratio": 1} for each in chains]})

    do_nothing = {"BaseDataAugmentation": dict.fromkeys(PROBABILITIES, 0)}
    cached = mix()
    plain = mix(cache_mb=0)
    assert [epoch_of(cached) for _ in range(4)] == [epoch_of(plain) for _ in range(4)]
    assert decodes_in_third_epoch(cached, decodes) == 0


@pytest.mark.parametrize("method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
@pytest.mark.parametrize("settings", [{}, {"cache_mb": 4}])
def test_workers_fill_the_cache_that_the_main_process_sees(photos, decodes, method, settings):
    with loader_of(section(photos, **settings), num_workers=1, start_method=method) as loader:
        for _ in range(3):
            epoch_of(loader)
        assert len([loader.dataset[index] for index in range(IMAGE_COUNT)]) == IMAGE_COUNT
    assert not decodes


@pytest.mark.parametrize("settings", [{}, {"cache_mb": 1}])
@pytest.mark.parametrize("make_copy", [copy.deepcopy, lambda operator: pickle.loads(pickle.dumps(operator))])
def test_an_operator_with_a_cache_can_be_copied(photos, settings, make_copy):
    operator = loader_of(section(photos, **settings)).dataset.ops[0]
    content = (photos / "0.jpg").read_bytes()
    assert np.array_equal(make_copy(operator)({"image": content})["image"], operator({"image": content})["image"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no control groups")
@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "9000", "memory.stat": "anon 2000\nfile 5000\n"},
        {"memory/memory.limit_in_bytes": "9000", "memory/memory.stat": "rss 1\ntotal_cache 5000\ntotal_rss 2000\n"},
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, files):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    assert (resources.usable_memory(), resources.free_memory()) == (9000, 7000)


def test_the_log_says_how_much_room_the_cache_has(photos, monkeypatch, caplog):
    monkeypatch.setattr(automatic_cache, "_budget_size", lambda local_ranks: 5 * 2**20)
    with caplog.at_level("INFO"):
        loader_of(section(photos))
    assert "stay in memory if they all fit in 5 MiB" in caplog.text


def test_true_is_no_size_but_asks_for_the_automatic_cache():
    assert decode.DecodeImage(cache_mb=True).cache_mb is None
    assert decode.DecodeImage(cache_mb=1).cache_mb == 1
