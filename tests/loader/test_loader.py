import gc
import json
import os
import random
import threading
import time
from pathlib import Path

import numpy as np
import paddle
import psutil
import pytest

from ppdata import ConfigError, DataError, build_dataloader, register_dataset, register_operator
from tests.helpers import (
    AUGMENTED,
    DECODE,
    RESIZE,
    augmented_config,
    config_for,
    digest,
    digests,
    keep,
    labels_in,
    labels_of,
    needs_linux,
    survivors,
)


@register_operator
class Draws:
    def __init__(self, **kwargs):
        pass

    def __call__(self, data):
        return data | {"draws": np.array([random.random(), np.random.rand()])}


@register_operator("Picky")
class RaisesOrRejects:
    def __call__(self, data):
        if data["label"] == "w3":
            raise KeyError("oops")
        return None if data["label"] == "w4" else data


def test_same_bytes_with_any_number_of_workers(words):
    words.image(5).unlink()
    runs = [digests(build_dataloader(augmented_config(words, num_workers=n), "Train"), 3) for n in (0, 1, 2)]
    assert runs[0] == runs[1] == runs[2]
    assert len(set(runs[0])) == 15


def test_seeds_and_epochs(words):
    config = augmented_config(words)
    loader = build_dataloader(config, "Train")
    epochs = [digests(loader) for _ in range(3)]
    assert digests(build_dataloader(config, "Train", seed=2)) == epochs[2]
    loader.set_epoch(1)
    assert digests(loader) == epochs[1]
    assert digests(build_dataloader(config | {"Global": {**config["Global"], "seed": 7}}, "Train")) != epochs[0]
    evaluation = build_dataloader(config, "Eval")
    assert digests(evaluation) == digests(evaluation)


def test_paddleocrs_trainer_selects_epochs(words):
    loader = build_dataloader(augmented_config(words), "Train")
    assert loader.dataset.need_reset
    loader.dataset.reset_data_lines(seed=3, epoch=3)
    loader.batch_sampler.set_epoch(0)
    assert list(map(digest, loader())) == digests(build_dataloader(augmented_config(words), "Train", seed=3))


@pytest.mark.parametrize("workers", [0, 2])
def test_batch_types(words, workers):
    transforms = [*AUGMENTED, keep("image", "label", "length", "valid_ratio", "img_path")]
    loader = build_dataloader(config_for(words.section(transforms=transforms), num_workers=workers), "Eval")
    *tensors, paths = next(iter(loader))
    assert [tensor.dtype for tensor in tensors] == [paddle.float32, paddle.int64, paddle.int64, paddle.float64]
    assert [tensor.shape for tensor in tensors] == [[8, 3, 32, 100], [8, 25], [8], [8]]
    assert list(map(Path, paths)) == [words.image(number) for number in range(8)]
    assert loader.dataset.info_dict["character"][:3] == ["blank", "0", "1"]
    assert len(loader.dataset) == 40
    assert Path(loader.dataset[-1][4]) == words.image(39)


def test_kept_tensors_stay_valid_even_after_close(words):
    with build_dataloader(augmented_config(words, num_workers=2), "Train") as loader:
        kept = [batch for _ in range(30) for batch in loader]
    del loader
    gc.collect()
    assert list(map(digest, kept)) == digests(build_dataloader(augmented_config(words), "Train"), 30)


def test_an_early_break_and_a_second_loader_do_no_harm(words):
    expected = digests(build_dataloader(augmented_config(words), "Train", seed=1))
    first, second = (build_dataloader(augmented_config(words, num_workers=2), "Train") for _ in range(2))
    next(iter(first)), list(second)
    assert [(digest(a), digest(b)) for a, b in zip(first, second, strict=True)] == [(each, each) for each in expected]


def test_an_iterator_keeps_its_loader_and_collection_stops_the_workers(words):
    loader = build_dataloader(augmented_config(words, num_workers=2), "Train")
    batches = iter(loader)
    next(batches)
    workers = list(map(psutil.Process, loader.worker_pids))
    del loader
    gc.collect()
    assert len(list(batches)) == 4
    del batches
    gc.collect()
    assert len(workers) == 2 and not survivors(workers)


def test_a_loader_built_on_a_thread_outlives_it(words):
    loaders = []

    def start():
        loaders.append(build_dataloader(config_for(words.section(), num_workers=2), "Eval"))
        next(iter(loaders[0]))

    thread = threading.Thread(target=start)
    thread.start()
    thread.join()
    assert labels_of(loaders[0]) == words.labels


@pytest.mark.parametrize("kind", ["plain", "balanced", "multi-scale"])
def test_a_state_resumes_with_the_next_batch(words, kind):
    dataset, sampler = words.section(), None
    if kind == "balanced":
        dataset = {"name": "BalancedDataSet", "datasets": [words.section(batch_ratio=ratio) for ratio in (0.7, 0.3)]}
    elif kind == "multi-scale":
        sampler = {"scales": [[64, 32], [64, 48]], "first_bs": 8, "fix_bs": False}
    loader = build_dataloader(config_for(dataset, sampler, num_workers=2), "Train")
    run = [(digest(batch), json.dumps(loader.state_dict())) for _ in range(3) for batch in loader]
    for done, (_, state) in enumerate(run[: len(loader)], 1):
        resumed = build_dataloader(config_for(dataset, sampler, num_workers=done % 2), "Train")
        resumed.set_state_dict(json.loads(state))
        rest = digests(resumed, 2)
        assert len(rest) > len(loader) and rest == [batch for batch, _ in run[done : done + len(rest)]]


def test_a_state_from_elsewhere_is_refused(words):
    state = build_dataloader(config_for(words.section()), "Train").state_dict()
    for change, message in ({"seed": 2}, "the seed 2"), ({"version": 99}, "Upgrade"):
        with pytest.raises(ConfigError, match=message):
            build_dataloader(config_for(words.section()), "Train").set_state_dict(state | change)
    with pytest.raises(ConfigError, match="other batch sizes"):
        build_dataloader(config_for(words.section(), batch_size_per_card=4), "Train").set_state_dict(state)
    words.write(words.lines[::-1])
    with pytest.raises(ConfigError, match="other data"):
        build_dataloader(config_for(words.section()), "Train").set_state_dict(state)


def test_eval_leaves_bad_samples_out_and_train_replaces_them(words, caplog):
    words.write(words.lines[:20])
    words.image(3).unlink()
    words.image(7).write_bytes(b"")
    evaluation, training = (build_dataloader(config_for(words.section()), mode) for mode in ("Eval", "Train"))
    good = [label for label in words.labels[:20] if label not in ("w3", "w7")]
    assert labels_of(evaluation) == good
    labels = labels_of(training)
    assert len(labels) == 20 and set(labels) == set(good)
    left_out = {str(words.label_file): {"missing image": 1, "unreadable image": 1}}
    assert (evaluation.stats.delivered, evaluation.stats.left_out) == (18, left_out)
    assert (training.stats.delivered, training.stats.left_out) == (20, left_out)
    assert "labels.txt:4: missing image" in caplog.text


def test_an_empty_eval_batch_is_not_yielded(words):
    words.image(0).unlink()
    loader = build_dataloader(config_for(words.section(), batch_size_per_card=1), "Eval")
    assert (len(loader), len(list(loader))) == (40, 39)


def test_too_many_bad_samples_are_an_error_with_the_fix(words):
    words.write([line + "x" * 30 * (number % 3 == 0) for number, line in enumerate(words.lines)])
    with pytest.raises(DataError, match=r"14 of 40.*max_bad_ratio.*label too long.*Global\.max_text_length"):
        list(build_dataloader(augmented_config(words), "Train"))
    assert len(list(build_dataloader(augmented_config(words, max_bad_ratio=0.5), "Train"))) == 5


def test_a_users_operator_has_its_own_stream_for_each_sample(words):
    dataset = words.section(transforms=[{"Draws": None}, keep("draws")])
    random.seed(1)
    runs = [
        np.concatenate([draws.numpy() for (draws,) in build_dataloader(config_for(dataset, num_workers=n), "Train")])
        for n in (0, 2)
    ]
    assert np.array_equal(*runs) and len(np.unique(runs[0])) == 80
    assert random.random() == random.Random(1).random()


def test_a_users_exception_or_none_is_a_bad_sample(words, caplog):
    dataset = words.section(transforms=[DECODE, RESIZE, {"Picky": None}, keep("image", "label")])
    assert len(labels_in(config_for(dataset, num_workers=1))) == 38
    assert 'raise KeyError("oops")' in caplog.text


def test_plugins_and_registered_datasets(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from ppdata import register_operator\n"
        "@register_operator\n"
        "class Shout:\n"
        "    def __init__(self, mark, **kwargs): self.mark = mark\n"
        "    def __call__(self, data): return {**data, 'label': data['label'] + self.mark}\n"
    )

    @register_dataset
    class Numbers(list):
        def __init__(self, config, global_config):
            super().__init__({"n": n, "label": str(n)} for n in range(config["count"]))

    dataset = {"name": "Numbers", "count": 3, "transforms": [{"Shout": {"mark": "!"}}, keep("n", "label")]}
    assert labels_in(config_for(dataset, global_config={"plugins": [tmp_path / "mine.py"]})) == ["0!", "1!", "2!"]


def test_samples_of_different_shapes_are_named(words):
    with pytest.raises(DataError, match=r"labels\.txt:1 and .*labels\.txt:2 cannot share a batch"):
        labels_in(config_for(words.section(transforms=[DECODE, keep("image", "label")])))


def test_the_copy_to_a_device_keeps_the_batches(words, monkeypatch):
    monkeypatch.setattr("ppdata.adapters.paddle.place_of", lambda device: paddle.CPUPlace())
    copied = digests(build_dataloader(augmented_config(words, num_workers=2), "Train"), 2)
    monkeypatch.undo()
    assert copied == digests(build_dataloader(augmented_config(words), "Train"), 2)


def test_a_stored_state_of_version_1_still_opens(words):
    loader = build_dataloader(config_for(words.section()), "Train")
    loader.set_state_dict(
        {
            "version": 1,
            "epoch": 1,
            "step": 1,
            "world_size": 1,
            "seed": 1024,
            "data": "2af438e9f6679cea",
            "plan": "3e9141d490d8cc21",
        }
    )
    assert next(iter(loader))[1] == ["w6", "w9", "w38", "w17", "w24", "w10", "w1", "w21"]


def test_batch_memory_is_used_again(words):
    with build_dataloader(augmented_config(words, num_workers=1), "Train") as loader:
        addresses = {images.data_ptr() for _ in range(100) for images, _, _ in loader}
    assert len(addresses) < 100  # of 500 batches


def test_a_state_with_another_seed_is_refused(words):
    state = build_dataloader(config_for(words.section()), "Train").state_dict()
    with pytest.raises(ConfigError, match="the seed 1024, not 7"):
        build_dataloader(config_for(words.section(), global_config={"seed": 7}), "Train").set_state_dict(state)


def test_samples_that_fill_no_batch_are_counted(words):
    loader = build_dataloader(config_for(words.section(), batch_size_per_card=16, drop_last=True), "Train")
    assert len(labels_of(loader) + labels_of(loader)) == 64
    assert loader.stats.dropped == 16


@register_operator
class LeavesAMark:
    """Writes a file for each sample, which holds the id of the process."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, data):
        time.sleep(0.002)  # so that batches do not travel in runs
        (self.folder / data["label"]).write_text(str(os.getpid()))
        return data


def test_all_workers_work_ahead_while_the_caller_is_busy(words, tmp_path):
    (marks := tmp_path / "marks").mkdir()
    dataset = words.section(transforms=[{"LeavesAMark": {"folder": marks}}, keep("label")])
    with build_dataloader(config_for(dataset, num_workers=2, batch_size_per_card=4), "Eval") as loader:
        batches = iter(loader)
        for _ in range(3):
            next(batches)
        # Two workers with a prefetch of 2 make four more batches. The last sample of those is number 27.
        deadline = time.monotonic() + 30
        while not (marks / "w27").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert (marks / "w27").exists()
        assert {int((marks / f"w{number}").read_text()) for number in range(12)} == set(loader.worker_pids)


def shared_megabytes():
    """Of batch memory that this process has touched."""
    maps = psutil.Process().memory_maps()
    return sum(each.rss for each in maps if "ppdata-batches" in each.path) / 2**20


@needs_linux
def test_batches_arrive_in_shared_memory_which_closing_frees(words, start):
    gc.collect()
    before = shared_megabytes()
    with build_dataloader(augmented_config(words, num_workers=1, batch_size_per_card=40), "Train") as loader:
        batches = [batch for _ in range(8) for batch in loader]  # of 1.5 MB each
        assert all(images.numpy().any() for images, _, _ in batches)
        assert shared_megabytes() - before > 11
        del batches[1:]
    assert 1 < shared_megabytes() - before < 3
