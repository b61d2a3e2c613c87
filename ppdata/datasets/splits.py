"""Making sure that `validation_split` keeps Eval apart from Train."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ppdata.base.errors import ConfigError
from ppdata.base.options import option_names
from ppdata.base.registry import register_dataset
from ppdata.base.urls import is_url, without_secrets
from ppdata.datasets.section import DatasetOptions
from ppdata.examples.paths import resolve_path
from ppdata.sources.base import Source

SPLIT_KEYS = {"validation_split": None, "split_seed": 42, "split_shuffle": True}  # with their defaults
_PATH_KEYS = ("label_file_list", "file_list", "data", "corpus", "data_dir")  # a section's first one names its data


class _Data(NamedTuple):
    """Two sections read the same samples if the names and the parts are equal."""

    name: str  # a path, or the name of a user's source
    part: str  # such as a formula dataset's `split`, or the settings of a user's source
    # If the dataset reads all folders under the path, this is the path with and without its links resolved.
    trees: tuple[Path, ...] = ()
    is_split_by_lmdb: bool = False  # then an LMDB has the same two parts in every tree that holds it

    def holds(self, other: "_Data") -> bool:
        return any(inner.is_relative_to(outer) for outer in self.trees for inner in other.trees)


def check_splits_agree(training: object, evaluation: object, where: str) -> None:
    """Refuse two `dataset` sections that split the same data in different ways."""
    training_splits = list(_splits_in(training, SPLIT_KEYS))
    for data, split in _splits_in(evaluation, SPLIT_KEYS):
        for training_data, training_split in training_splits:
            if training_split["validation_split"] or split["validation_split"]:
                _check_apart(training_data, data, training_split == split, where)


def _check_apart(training: _Data, evaluation: _Data, has_equal_splits: bool, where: str) -> None:
    keys = ", ".join(SPLIT_KEYS)
    if (training.name, training.part) == (evaluation.name, evaluation.part):
        if not has_equal_splits:
            raise ConfigError(
                f"{where} and Train.dataset both read {evaluation.name}, but split it differently, so they would "
                f"overlap. Give both the same {keys}."
            )
    elif training.holds(evaluation) or evaluation.holds(training):
        parts_fit = has_equal_splits and training.is_split_by_lmdb and evaluation.is_split_by_lmdb
        if not parts_fit:
            raise ConfigError(
                f"{where} reads {evaluation.name}, and Train.dataset reads {training.name}. One lies inside the other, "
                f"so they would overlap. Give both the same folder and the same {keys}, or move the inner folder out."
            )


def _splits_in(section: object, inherited: Mapping[str, Any]) -> Iterator[tuple[_Data, dict[str, Any]]]:
    """All the data that a section reads, each with its values of `SPLIT_KEYS`."""
    if not isinstance(section, Mapping):
        return
    split = {key: section.get(key, default) for key, default in inherited.items()}
    for dataset in _as_list(section.get("datasets")):
        yield from _splits_in(dataset, split)
    for data in _data_of(section):
        yield data, split


def _data_of(section: Mapping[str, Any]) -> Iterator[_Data]:
    name = section.get("name")
    cls = (register_dataset.built_in | register_dataset.registered).get(name) if isinstance(name, str) else name
    if isinstance(cls, type) and issubclass(cls, Source):
        # We cannot know which settings of a user's source choose its data, so all of them count.
        common_keys = [*option_names(DatasetOptions), "batch_ratio"]
        settings = sorted(f"{key}: {value}" for key, value in section.items() if key not in common_keys)
        yield _Data(cls.__name__, ", ".join(settings))
        return
    path_keys = [key for key in _PATH_KEYS if section.get(key)]
    if not path_keys:
        return
    parts = _as_list(section.get("split", section.get("part", "")))
    reads_lmdbs = isinstance(cls, type) and issubclass(cls, register_dataset.built_in["LMDBDataSet"])
    # Some LMDB configs have a label_file_list that nothing reads.
    if reads_lmdbs and section.get("data_dir"):
        path_keys = ["data_dir"]
    for given_path in _as_list(section[path_keys[0]]):
        if str(given_path).startswith("example:"):  # resolving this path would generate the example
            paths: tuple[Path, ...] = (Path(given_path),)
        elif is_url(str(given_path)):
            paths = (Path(without_secrets(given_path)),)
        else:
            paths = (resolve_path(given_path).resolve(), Path(os.path.abspath(resolve_path(given_path))))
        for part in parts:
            trees = paths if part == "" else ()  # a part names one folder, not a tree
            yield _Data(str(paths[0]), str(part), trees, reads_lmdbs)


def _as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
