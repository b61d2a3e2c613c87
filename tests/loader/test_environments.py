import json
import os
import re
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psutil
import pytest

from ppdata import DataError, LMDBDataSet, SimpleDataSet, WorkerError, build_dataloader
from ppdata.adapters.paddle import as_tensor
from ppdata.base import resources
from ppdata.sources.storage import images, text_store
from tests.helpers import (
    AUGMENTED,
    augmented_config,
    config_for,
    digests,
    keep,
    labels_of,
    needs_linux,
    own_session,
    read_until,
)

SPAWNED = """
import json, multiprocessing, sys

def load(config):
    from ppdata import build_dataloader
    from tests.helpers import digests
    print("RESULT", json.dumps(digests(build_dataloader(config, "Train"))), flush=True)

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    child = multiprocessing.Process(target=load, args=[json.loads(sys.argv[1])], daemon=True)
    child.start()
    child.join()
"""


def test_under_the_spawn_start_method(words, tmp_path):
    (tmp_path / "script.py").write_text(SPAWNED)
    with own_session(tmp_path / "script.py", json.dumps(augmented_config(words, num_workers=2))) as child:
        assert json.loads(read_until(child, "RESULT")[7:]) == digests(
            build_dataloader(augmented_config(words), "Train")
        )


def descriptors_kept(pid):
    """The fewest of many looks, since a worker that runs ahead has a file open while it reads it."""
    return min(time.sleep(0.01) or psutil.Process(pid).num_fds() for _ in range(30))


@needs_linux
def test_dev_shm_is_not_used_and_descriptors_stay_flat(words, start):
    with build_dataloader(augmented_config(words, num_workers=2), "Train") as loader:
        counts = []
        for _ in range(2):
            digests(loader, 20)
            counts.append([descriptors_kept(pid) for pid in (os.getpid(), *loader.worker_pids)])
        assert all(later <= earlier for earlier, later in zip(*counts, strict=True)), counts
        assert not re.search(r"/dev/shm/(?!sem\.)", Path(f"/proc/{loader.worker_pids[0]}/maps").read_text())


def test_a_large_label_file_is_read_from_a_private_copy(words, start, monkeypatch):
    monkeypatch.setattr(text_store, "_MAX_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr("ppdata.base.text_files._CHUNK_CHARACTERS", 7)
    words.label_file.write_bytes("\r\n\r\n".join(["name\ttext", *words.lines]).encode())
    with build_dataloader(config_for(words.section(), num_workers=2), "Eval") as loader:
        words.label_file.write_bytes(b"")
        assert labels_of(loader) == words.labels
        assert loader.dataset.records.locate(39).endswith("labels.txt:81")


@needs_linux
@pytest.mark.parametrize(("ending", "is_in_place"), [("\n", True), ("\r", True), ("\r\n", False)])
def test_a_huge_label_file_is_read_in_place_and_a_change_is_seen(words, monkeypatch, ending, is_in_place):
    monkeypatch.setattr("ppdata.sources.label_file._MAX_BYTES_TO_COPY", 100)
    words.label_file.write_bytes(ending.join(words.lines).encode())
    loader = build_dataloader(config_for(words.section()), "Eval")
    assert labels_of(loader) == words.labels
    words.write(["img/0.png\tother"])
    with pytest.raises(DataError, match="written to during the run") if is_in_place else nullcontext():
        assert labels_of(loader) == words.labels


def test_undecodable_text_names_its_line(words, monkeypatch):
    monkeypatch.setattr("ppdata.base.text_files._CHUNK_CHARACTERS", 50)
    words.label_file.write_bytes("\r\n".join([*words.lines, "img/0.png\té"]).encode("cp1252"))
    with pytest.raises(DataError, match=r"labels\.txt:41: "):
        SimpleDataSet(words.section())


@needs_linux
def test_an_lmdb_cut_short_mid_run_is_an_error(words, tmp_path):
    loader = build_dataloader(config_for(words.to_lmdb(tmp_path / "db")), "Eval")
    os.truncate(tmp_path / "db" / "data.mdb", 10_000)
    with pytest.raises(DataError, match="cut short"):
        list(loader)


@needs_linux
def test_slow_storage_is_read_on_threads_with_the_same_batches(words, monkeypatch):
    expected, threads, read_file = (
        digests(build_dataloader(augmented_config(words), "Train"), 2),
        set(),
        images.read_file,
    )

    def slowly(path):
        threads.add(threading.get_ident())
        time.sleep(60 if path.endswith("/13.png") and os.getpid() != own_pid else 0.005)
        return read_file(path)

    own_pid = os.getpid()
    monkeypatch.setattr(images, "read_file", slowly)
    assert digests(build_dataloader(augmented_config(words), "Train"), 2) == expected
    assert len(threads) > 3
    with pytest.raises(WorkerError, match=r"labels\.txt:14"):
        list(build_dataloader(augmented_config(words, num_workers=1, timeout=1), "Eval"))


@needs_linux
@pytest.mark.parametrize("batch_size", [1, 4])
def test_workers_read_later_batches_ahead_with_the_same_results(words, monkeypatch, tmp_path, batch_size):
    config = augmented_config(words, batch_size_per_card=batch_size)
    expected, read_file, in_flight = digests(build_dataloader(config, "Train"), 4), images.read_file, []

    def slowly(path):
        in_flight.append(path)
        if len(in_flight) > batch_size + 1:
            (tmp_path / "overlapped").touch()
        time.sleep(0.02)
        in_flight.pop()
        return read_file(path)

    monkeypatch.setattr(images, "read_file", slowly)
    config["Train"]["loader"]["num_workers"] = 2
    assert digests(build_dataloader(config, "Train"), 4) == expected
    assert (tmp_path / "overlapped").exists()


def test_workers_share_a_cache_that_changes_no_batch(words, start, monkeypatch):
    expected = digests(build_dataloader(augmented_config(words), "Train"), 3)
    cached = [{"DecodeImage": {"img_mode": "BGR", "cache_mb": 1}}, *AUGMENTED[1:], keep("image", "label", "length")]
    with build_dataloader(config_for(words.section(transforms=cached), num_workers=2), "Train") as loader:
        assert digests(loader, 3) == expected
        monkeypatch.setattr("ppdata.imaug.common.decode.decode_image", None)
        assert len([loader.dataset[index] for index in range(40)]) == 40


def test_a_full_cache_goes_on_decoding(words):
    words.image(0).write_bytes(images.read_file(str(words.image(1))))
    dataset = SimpleDataSet(words.section(transforms=[{"DecodeImage": {"cache_mb": 1}}]))
    dataset.ops[0]._cache._used[0] = (1 << 20) - 3000
    assert [sample["image"].shape[1] for _ in range(2) for sample in dataset] == [31, *range(31, 70)] * 2


@needs_linux
@pytest.mark.parametrize(
    ("files", "ranks", "workers"),
    [
        ({}, None, 12),
        ({}, "4", 3),
        ({"cpu.max": "max 100000", "job/cpu.max": "600000 100000"}, "2", 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, None, 1),
    ],
)
def test_auto_workers(words, tmp_path, monkeypatch, files, ranks, workers):
    for name, text in {**files, "own": "0::/job/step"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(12))
    monkeypatch.setenv("PADDLE_LOCAL_SIZE", ranks or "")
    assert build_dataloader(config_for(words.section(), num_workers="auto"), "Train").num_workers == workers


@needs_linux
@pytest.mark.parametrize("limit_file", ["memory.max", "memory/memory.limit_in_bytes"])
@pytest.mark.parametrize(("room", "expected"), [(1, [False] * 3), (2, [True, True, False]), (3, [True] * 3)])
def test_the_system_reads_ahead_only_in_lmdbs_that_fit(words, tmp_path, monkeypatch, limit_file, room, expected):
    first, _, other = (words.to_lmdb(tmp_path / name) for name in ("a1", "a2", "b"))
    (tmp_path / limit_file).parent.mkdir(exist_ok=True)
    (tmp_path / limit_file).write_text(str(2 * room * (tmp_path / "b" / "data.mdb").stat().st_size))
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr("ppdata.sources.storage.lmdb_reader._open_readers", {})
    datasets = LMDBDataSet(first | {"data_dir": [str(tmp_path / "a1"), str(tmp_path / "a2")]}), LMDBDataSet(other)
    assert [source.reader.environment.flags()["readahead"] for each in datasets for source in each.sources] == expected


def test_making_tensors_leaks_nothing():
    def memory_after(count):
        for _ in range(count):
            as_tensor(np.zeros(3))
        return psutil.Process().memory_info().rss

    first, second = as_tensor(np.arange(3)), as_tensor(np.ones((2, 2), bool))
    before = memory_after(100_000)
    assert memory_after(300_000) - before < 3_000_000
    assert (first.tolist(), second.tolist()) == ([0, 1, 2], [[True, True]] * 2)
