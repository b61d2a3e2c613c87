"""Making sure that `validation_split` keeps Eval apart from Train."""

from collections.abc import Iterator, Mapping
from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.examples.paths import resolve_path

SPLIT_KEYS = {"validation_split": None, "split_seed": 42, "split_shuffle": True}


def check_splits_agree(training: Any, evaluation: Any, where: str) -> None:
    splits = dict(_splits(training, SPLIT_KEYS))
    for source, split in _splits(evaluation, SPLIT_KEYS):
        other = splits.get(source, split)
        if other != split and (other["validation_split"] or split["validation_split"]):
            raise ConfigError(
                f"{where} and Train.dataset both read {source[0]}, but split it differently, so they would overlap. "
                f"Give both the same {', '.join(SPLIT_KEYS)}."
            )


def _splits(section: Any, inherited: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    if not isinstance(section, Mapping):
        return
    split = {key: section.get(key, default) for key, default in inherited.items()}
    for member in _listed(section.get("datasets")):
        yield from _splits(member, split)
    paths = next(
        (section[key] for key in ("label_file_list", "file_list", "data", "corpus", "data_dir") if section.get(key)),
        None,
    )
    for path in _listed(paths):
        for part in _listed(section.get("split", section.get("part", ""))):
            name = str(path) if str(path).startswith("example:") else str(resolve_path(path).resolve())
            yield (name, str(part)), split


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
