"""What can be sent to a spawned worker, and what that worker shares."""

import json
import sys
import threading
import types
import zipfile

import lmdb
import numpy as np
import psutil
import pytest

from ppdata import ConfigError, WorkerError, build_dataloader, register_dataset, register_operator
from ppdata.loader import settings
from ppdata.loader.processes import ProcessGroup
from ppdata.sources.storage.archive import open_archive
from tests.helpers import Words, augmented_config, config_for, digests, keep, labels_of, needs_linux, own_session

SPAWN = {"num_workers": 1, "start_method": "spawn"}

# It has no `if __name__ == "__main__"`.
SCRIPT = """
import functools, json, sys
import numba
import ppdata
print("the script runs")

class Refusal(Exception):
    pass

class Box:
    def __init__(self, text):
        self.text = text

@functools.cache
def shout(text):
    return text.upper()

@numba.njit
def double(number):
    return 2 * number

@ppdata.register_operator
@ppdata.options
class Describe(ppdata.Operator):
    suffix: str = ""

    @functools.cached_property
    def ending(self):
        return self.suffix * double(1)

    def apply(self, sample, context):
        sample["label"] = Box(shout(sample["label"]) + self.ending)
        sample["has_paddle"] = str("paddle" in sys.modules)
        return sample

def collate(samples):
    if samples[0][0].text.startswith("W8"):
        raise Refusal("no")
    return [list(field) for field in zip(*samples)]

config = json.loads(sys.argv[1])
config["Eval"]["loader"]["collate_fn"] = collate
batches = iter(ppdata.build_dataloader(config, "Eval"))
boxes, has_paddle = next(batches)
print("RESULT", type(boxes[0]) is Box, boxes[0].text, has_paddle[0])
try:
    next(batches)
except Refusal as error:
    print("REFUSED", error)
"""

PLUGIN = """
import threading
import ppdata

LOCK = threading.Lock()  # this cannot be pickled, so the worker must import the file

@ppdata.register_operator
class AddsAnX:
    def __call__(self, data):
        with LOCK:
            return data | {"label": data["label"] + "x"}
"""


@pytest.mark.windows_check
def test_a_scripts_classes_and_a_plugin_work_without_the_script_and_without_paddle(words, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    (tmp_path / "插件 1.py").write_text(PLUGIN, "utf-8")
    chain = [{"AddsAnX": None}, {"Describe": {"suffix": "!"}}, keep("label", "has_paddle")]
    config = config_for(words.section(transforms=chain), None, {"plugins": [str(tmp_path / "插件 1.py")]}, **SPAWN)
    with own_session(tmp_path / "script.py", json.dumps(config)) as child:
        output, _ = child.communicate(timeout=300)
    assert output.count("the script runs") == 1, output
    assert "RESULT True W0X!! False" in output, output
    assert "REFUSED no" in output, output


@pytest.mark.windows_check
@pytest.mark.parametrize("start", ["spawn", "macos"], indirect=True)
def test_a_loader_that_has_been_used_gives_the_same_batches(words, start):
    expected = digests(build_dataloader(augmented_config(words), "Train"), 3)
    with build_dataloader(augmented_config(words, num_workers=2), "Train") as loader:
        assert loader.dataset[0]
        assert digests(loader, 3) == expected


def test_an_lmdb_is_opened_again(words, tmp_path):
    with build_dataloader(config_for(words.to_lmdb(tmp_path / "db"), **SPAWN), "Eval") as loader:
        assert labels_of(loader) == words.labels


@register_dataset
class KeepsLmdbsOpen:
    """It has the form of PaddleOCR's LMDB datasets."""

    def __init__(self, config, global_config):
        self.sets = []
        for folder, gives_buffers in zip(config["folders"], [False, True], strict=True):
            environment = lmdb.open(folder, readonly=True, lock=False)
            self.sets.append({"txn": environment.begin(buffers=gives_buffers), "env": environment})

    def __len__(self):
        return 2

    def __getitem__(self, index):
        label = self.sets[index]["txn"].get(b"label-000000001")
        return [type(label).__name__, bytes(label).decode()]


@pytest.mark.windows_check
def test_a_users_open_lmdbs_are_opened_again(tmp_path):
    folders = [Words(tmp_path / prefix, 1, prefix).to_lmdb(tmp_path / f"库 {prefix}")["data_dir"] for prefix in "ab"]
    config = config_for({"name": "KeepsLmdbsOpen", "folders": folders}, **SPAWN)
    del config["Eval"]["dataset"]["transforms"]
    with build_dataloader(config, "Eval", tensors="numpy") as loader:
        assert list(loader) == [[["bytes", "memoryview"], ["a0", "b0"]]]


@pytest.mark.parametrize(
    ("kind", "reason"), [("alone", "its lmdb.Environment too"), ("writing", "write=True"), ("named", "named database")]
)
def test_a_transaction_that_would_act_differently_in_a_worker_is_refused(tmp_path, kind, reason):
    with lmdb.open(str(tmp_path), max_dbs=1) as environment:
        named = environment.open_db(b"named")
        transaction = environment.begin(named if kind == "named" else None, write=kind == "writing")
        kept = [transaction] if kind == "alone" else [transaction, environment]
        with pytest.raises(ConfigError, match=rf"variable `kept`.*Transaction.*{reason}"):
            ProcessGroup(lambda connection: kept, "spawn")


@needs_linux
def test_a_label_file_that_is_read_in_place_stays_open(words, monkeypatch):
    monkeypatch.setattr("ppdata.sources.label_file._MAX_BYTES_TO_COPY", 100)
    with build_dataloader(config_for(words.section(), **SPAWN), "Eval") as loader:
        words.label_file.unlink()
        assert labels_of(loader) == words.labels


def answer_with(function, connection):
    connection.send(function())


def in_spawned_worker(function):
    group = ProcessGroup(lambda connection: answer_with(function, connection), "spawn")
    try:
        return group.start().connection.recv()
    finally:
        group.close()


def test_a_zip_is_opened_again(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr("name", "content")
    archive = open_archive(tmp_path / "a.zip")
    assert in_spawned_worker(lambda: archive.read("name")) == b"content"


@pytest.mark.parametrize("start", ["spawn", "macos"], indirect=True)
def test_a_worker_may_write_into_a_large_array_and_no_other_worker_sees_that(start):
    array = np.ones(100_000)

    def add_one(connection):
        array[0] += 1
        connection.send(array.sum())

    group = ProcessGroup(add_one)
    sums = [group.start().connection.recv() for _ in range(2)]
    group.close()
    assert sums == [100_001, 100_001] and array[0] == 1


@needs_linux
def test_a_label_files_text_and_index_are_shared(words):
    words.write(words.lines * 10_000)
    with build_dataloader(config_for(words.section(), **SPAWN), "Eval") as loader:
        size_of_text_and_index = words.label_file.stat().st_size + 4 * len(loader.dataset)
        words.label_file.unlink()
        assert next(iter(loader))[1] == words.labels[:8]
        maps = psutil.Process(loader.worker_pids[0]).memory_maps(grouped=False)
    parcel = [each for each in maps if "ppdata-parcel" in each.path]
    assert sum(each.size for each in parcel) > size_of_text_and_index
    assert sum(each.rss for each in parcel) < size_of_text_and_index / 2  # so it has not copied them


@register_operator
class HoldsALock:
    def __init__(self):
        self.tools = {"lock": threading.Lock()}

    def __call__(self, data):
        return data


def test_what_cannot_be_sent_is_named(words):
    config = config_for(words.section(transforms=[{"HoldsALock": None}, keep("label")]), **SPAWN)
    with pytest.raises(ConfigError, match=r"attribute `tools` of HoldsALock \(of type lock\) cannot be sent"):
        list(build_dataloader(config, "Eval"))


def test_a_variable_that_cannot_be_sent_is_named(words):
    numbers = (number for number in range(9))
    config = config_for(words.section(), collate_fn=lambda samples: next(numbers), **SPAWN)
    with pytest.raises(ConfigError, match=r"variable `numbers` that \S+<lambda> uses \(of type generator\)"):
        list(build_dataloader(config, "Eval"))


def test_what_a_worker_cannot_import_is_named(words, monkeypatch):
    module = types.ModuleType("made_in_memory")
    exec("def collate(samples): return samples", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with pytest.raises(WorkerError, match=r"cannot load what was sent to it.*made_in_memory"):
        list(build_dataloader(config_for(words.section(), collate_fn=module.collate, **SPAWN), "Eval"))


def test_fork_is_refused_where_it_is_not_safe(words, monkeypatch):
    monkeypatch.setattr(settings, "CAN_FORK", False)
    with pytest.raises(ConfigError, match=r"start_method.*only Linux can fork"):
        build_dataloader(config_for(words.section(), start_method="fork"), "Eval")
