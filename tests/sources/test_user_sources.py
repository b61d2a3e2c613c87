import gc
import json
import os
import random
import sqlite3
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from docs.examples.sqlite_words import SqliteWords
from ppdata import ConfigError, DataError, PpdataError, build_dataloader, options
from ppdata.commands import main
from ppdata.datasets.global_random import names_global_generator
from ppdata.datasets.measuring import measure_image
from ppdata.sources.base import Source
from ppdata.sources.storage.per_thread import PerThread
from ppdata.sources.storage.read_ahead import ReadAhead
from tests.helpers import AUGMENTED, DECODE, RESIZE, config_for, digests, keep, labels_in, labels_of, noise

PNG = cv2.imencode(".png", noise(24, 40))[1].tobytes()


@pytest.fixture
def section(words):
    path = words.folder / "words.db"
    rows = [(100 + number, words.image(number).read_bytes(), label) for number, label in enumerate(words.labels)]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE words (id INTEGER PRIMARY KEY, image BLOB, text TEXT)")
        database.executemany("INSERT INTO words VALUES (?, ?, ?)", rows)
    return {"name": "SqliteWords", "path": str(path)}


def change(section, statement):
    with closing(sqlite3.connect(section["path"])) as database, database:
        database.execute(statement)


class Numbers(Source):
    def __len__(self):
        return 40

    def read(self, index, context):
        return {"image": PNG, "label": str(index)}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("keys", [{}, {"ratio_list": 0.5}, {"validation_split": 0.2}])
def test_a_source_gives_the_batches_of_a_built_in_format(words, section, workers, keys):
    keys = keys | {"transforms": [*AUGMENTED, keep("image", "label")]}
    expected = digests(build_dataloader(config_for(words.section(**keys)), "Train"), 2)
    with build_dataloader(config_for(section | keys, num_workers=workers), "Train") as loader:
        loader.dataset[0]
        assert digests(loader, 2) == expected
        loader.dataset[1]


@pytest.mark.parametrize("workers", [0, 2])
def test_slow_storage_is_read_on_threads_that_each_open_once(words, section, workers):
    log = words.folder / "opened.txt"

    class Slow(SqliteWords):
        def open(self):
            with log.open("a") as file:
                file.write(f"{os.getpid()} {threading.get_ident()}\n")
            return super().open()

        def read(self, index, context):
            time.sleep(0.005)
            return super().read(index, context)

    with build_dataloader(config_for(section | {"name": Slow}, num_workers=workers), "Eval") as loader:
        assert labels_of(loader) == words.labels
    openers = log.read_text().splitlines()
    assert len(openers) == len(set(openers)) > 1 + workers


def test_the_number_of_read_threads_can_be_limited():
    def read(row):
        time.sleep(0.002)
        return threading.get_ident()

    reading = ReadAhead(max_threads=2).start(read, 30, lambda row: None)
    assert len({reading.take(row) for row in range(30)} - {threading.get_ident()}) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_neither_uses_nor_finalizes_what_its_parent_opened():
    finalized = []

    class Connection:
        def __del__(self):
            finalized.append(True)

    connections = PerThread()
    address = id(connections.get(Connection))
    thread = threading.Thread(target=connections.get, args=[Connection])
    thread.start()
    thread.join()
    child = os.fork()
    if child == 0:
        childs_connection = connections.get(Connection)
        del connections
        gc.collect()
        os._exit(int(bool(finalized) or id(childs_connection) == address))
    assert os.waitpid(child, 0)[1] == 0


def test_the_released_constructor_and_decoded_images_work():
    class Arrays(Source):
        def __init__(self, config, global_config):
            self.keys = list(range(config["count"]))  # the user's data, although Source has this name too
            self.image = noise(24, 40)

        def __len__(self):
            return len(self.keys)

        def read(self, index, context):
            return {"image": self.image, "label": str(index), "weight": 2}

    loader = build_dataloader(config_for({"name": Arrays, "count": 9, "transforms": [RESIZE, keep("weight")]}), "Eval")
    assert [batch[0].numpy().tolist() for batch in loader] == [[2] * 8, [2]]
    assert measure_image(loader.dataset, 0, 0) == (24, 40)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tabel": "words"}, "Did you mean 'table'"),
        ({"ratio_lists": 1}, "Did you mean 'ratio_list'"),
        ({"path": None}, "Train.dataset.path: expected a path"),
        ({"path": "~/no such folder/words.db"}, "SqliteWords.open raised OperationalError"),
        ({"transforms": [RESIZE]}, "Put DecodeImage"),
        ({"transforms": [DECODE, keep("lable")]}, "Did you mean 'label'"),
        ({"name": Source}, "unknown key"),
    ],
)
def test_mistakes_are_found_before_the_first_batch(section, keys, message):
    with pytest.raises(PpdataError, match=message):
        build_dataloader(config_for(section | keys), "Train")


def test_a_source_needs_read():
    with pytest.raises(ConfigError, match="needs a method `__len__`"):
        build_dataloader(config_for({"name": Source}), "Train")


def test_an_exception_makes_a_bad_sample_with_its_traceback():
    @options
    class Failing(Numbers):
        every: int

        def read(self, index, context):
            return {"image": PNG, "label": str(1 // (index % self.every))}

    assert len(labels_in(config_for({"name": Failing, "every": 20}, max_bad_ratio=0.5))) == 38
    with pytest.raises(DataError, match=r"(?s)Failing raised ZeroDivisionError.*index % self.every"):
        labels_in(config_for({"name": Failing, "every": 1}))


class DrawsInALibrary(Numbers):
    generator = random  # the code below does not name it

    def read(self, index, context):
        time.sleep(0.001)
        return {"image": PNG, "label": str(self.generator.random())}


def _rare_label(index):
    return str(np.random.rand()) if index % 5 in (1, 3) else "plain"  # no trial record has such an index


class DrawsSeldom(Numbers):
    def read(self, index, context):
        time.sleep(0.001)
        return {"image": PNG, "label": _rare_label(index)}


@pytest.mark.parametrize("cls", [DrawsInALibrary, DrawsSeldom])
def test_global_random_numbers_do_not_depend_on_the_workers(cls):
    state = random.getstate()
    alone = labels_in(config_for({"name": cls}, num_workers=0), "Train")
    assert random.getstate() == state
    assert len(set(alone)) > 16
    assert labels_in(config_for({"name": cls}, num_workers=2), "Train") == alone


def test_private_generators_keep_the_threads():
    class Private(Numbers):
        def read(self, index, context):
            return {"label": context.rng.random() + np.random.default_rng(index).random() + random.Random(1).random()}

    assert not names_global_generator(Private)


def test_sizes_come_from_headers_or_from_the_source(words, section):
    sampler = {"name": "PixelBudgetSampler", "max_pixels": 5000}
    keys = {"transforms": [DECODE, keep("img_path", "label")]}

    def batches(dataset):
        return [batch[1] for batch in build_dataloader(config_for(dataset | keys, sampler), "Eval")]

    class Sized(SqliteWords):
        def image_size(self, index):
            return 50, 50

    assert batches(section) == batches(words.section())
    assert set(map(len, batches(section | {"name": Sized}))) == {2}


def test_a_plain_dataset_can_be_measured_if_its_items_have_an_image():
    class Plain:
        def __init__(self, config, global_config):
            self.item = config["item"]

        def __len__(self):
            return 8

        def __getitem__(self, index):
            return self.item

    def dataset_of(item):
        return build_dataloader(config_for({"name": Plain, "item": item, "transforms": []}), "Eval").dataset

    state = random.getstate()
    for image in (PNG, noise(24, 40)):
        dataset = dataset_of({"image": image})
        assert dataset.can_measure_images
        assert measure_image(dataset, 0, 0) == (24, 40)
    assert not dataset_of({"image": np.zeros((3, 24, 40))}).can_measure_images
    assert not dataset_of([noise(24, 40)]).can_measure_images
    assert random.getstate() == state


def test_a_source_can_be_mixed(words, section):
    datasets = [section | {"batch_ratio": 0.5}, {"name": Numbers, "batch_ratio": 0.5}]
    loader = build_dataloader(config_for({"name": "BalancedDataSet", "datasets": datasets}), "Train")
    assert all(sum(label in words.labels for label in batch[1]) == 4 for batch in loader)


def test_eval_must_split_as_train_does(section):
    config = config_for(section) | {"Train": config_for(section | {"validation_split": 0.2})["Train"]}
    with pytest.raises(ConfigError, match="would overlap"):
        build_dataloader(config, "Eval")


def test_a_saved_state_fits_only_the_same_labels(section):
    state = build_dataloader(config_for(section), "Train").state_dict()
    build_dataloader(config_for(section), "Train").set_state_dict(state)
    change(section, "UPDATE words SET text = text || 'x'")
    with pytest.raises(PpdataError):
        build_dataloader(config_for(section), "Train").set_state_dict(state)


def test_check_and_dict_work(section, tmp_path, capsys):
    change(section, "UPDATE words SET text = NULL WHERE id = 103")
    change(section, "UPDATE words SET image = (SELECT image FROM words WHERE id = 100) WHERE id = 107")
    config = tmp_path / "config.yml"
    config.write_text(json.dumps(config_for(section) | {"Eval": None}))

    assert main(["check", "-c", str(config), "--json", "--html", str(tmp_path / "report.html")]) == 1
    problems = json.loads(capsys.readouterr().out)["problems"]
    assert {problem["location"]: problem["reason"] for problem in problems} == {
        f"{section['path']}:103": "no text",
        f"{section['path']}:107": "duplicate image with another label",
    }
    assert "<img" in (tmp_path / "report.html").read_text()

    main(["dict", "-c", str(config), "--out", str(tmp_path / "dict.txt")])
    assert (tmp_path / "dict.txt").read_text().split() == list("0123456789w")


def test_a_plain_dataset_is_grouped_by_size():
    class Plain:
        def __init__(self, config, global_config):
            pass

        def __len__(self):
            return 8

        def __getitem__(self, index):
            return {"image": noise(24, 400 if index % 2 else 40)}

    dataset = {"name": Plain, "transforms": [{"KeepKeys": {"keep_keys": ["image"]}}]}
    config = config_for(dataset, {"name": "PixelBudgetSampler"}, batch_size_per_card=4)
    assert [list(images.shape[:3]) for (images,) in build_dataloader(config, "Eval")] == [[4, 24, 40], [4, 24, 400]]


def test_a_label_of_bytes_is_refused_before_the_first_batch():
    class Undecoded(Numbers):
        def read(self, index, context):
            return {"image": PNG, "label": b"cat"}

    with pytest.raises(ConfigError, match="must be a str"):
        build_dataloader(config_for({"name": Undecoded}), "Train")
