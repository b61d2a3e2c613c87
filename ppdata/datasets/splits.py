"""Making sure that `validation_split` keeps Eval apart from Train."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ppdata.base.errors import ConfigError
from ppdata.base.options import option_names
from ppdata.base.registry import register_dataset
from ppdata.datasets.section import DatasetOptions
from ppdata.examples.paths import resolve_path
from ppdata.sources.base import Source

SPLIT_KEYS = {"validation_split": None, "split_seed": 42, "split_shuffle": True}  # with their defaults
_PATH_KEYS = ("label_file_list", "file_list", "data", "corpus", "data_dir")  # a section's first one names its data


class _Data(NamedTuple):
    """Two sections read the same samples if these are equal."""

    name: str  # a path, or the name of a user's source
    part: str  # such as a formula dataset's `split`, or the settings of a user's source


def check_splits_agree(training: object, evaluation: object, where: str) -> None:
    """Refuse two `dataset` sections that split the same data in different ways."""
    training_splits = dict(_splits_in(training, SPLIT_KEYS))
    for data, split in _splits_in(evaluation, SPLIT_KEYS):
        training_split = training_splits.get(data, split)
        is_split = training_split["validation_split"] or split["validation_split"]
        if is_split and training_split != split:
            raise ConfigError(
                f"{where} and Train.dataset both read {data.name}, but split it differently, so they would overlap. "
                f"Give both the same {', '.join(SPLIT_KEYS)}."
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
    cls = register_dataset.registered.get(name) if isinstance(name, str) else name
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
    for path in _as_list(section[path_keys[0]]):
        # Resolving an `example:` path would generate that example.
        if not str(path).startswith("example:"):
            path = resolve_path(path).resolve()
        for part in parts:
            yield _Data(str(path), str(part))


def _as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
