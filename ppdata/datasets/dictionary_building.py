"""Building a dictionary from the training labels."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from filelock import FileLock

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.options import options, parse
from ppdata.base.registry import register_operator
from ppdata.datasets.create import create_dataset
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.section import Placement
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.common.encoder import Encoder
from ppdata.text.dictionary import write_dictionary


@options
class _Wanted:
    character_dict_path: ConfigPath
    min_count: int = 1


def build_missing_dictionary(section: Any, global_config: Mapping[str, Any], placement: Placement) -> None:
    """Write the dictionary of an encoder with `build_dict`, unless it exists. It is never written again."""
    for encoder, own in encoders_in(section):
        settings = {**own, **global_config}
        if settings.get("build_dict") is not True:
            continue
        given = {key: settings[key] for key in ("character_dict_path", "min_count") if settings.get(key)}
        wanted = parse(_Wanted, given, "Global")
        if (path := wanted.character_dict_path).exists():
            continue
        if placement.mode != "Train":
            raise ConfigError(f"There is no {path} yet, and only a Train section's labels can make it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):  # ranks start together
            if not path.exists():
                counts = count_entries(without_transforms(section, global_config, placement), encoder, settings)
                entries = sorted(entry for entry, count in counts.items() if count >= wanted.min_count)
                if not entries:
                    raise DataError(f"{placement.where}: no token occurs {wanted.min_count} times, as min_count asks.")
                write_dictionary(path, entries, getattr(encoder, "saves_json", False))
                placement.surroundings.logger.info(f"Wrote a dictionary of {len(entries)} entries to {path}")


def encoders_in(section: Any) -> Iterator[tuple[type[Encoder], Mapping[str, Any]]]:
    """Each encoder that a section or its members name, with its settings. What is malformed is reported later."""
    if not isinstance(section, Mapping):
        return
    transforms, members = (
        value if isinstance(value := section.get(key), list) else [] for key in ("transforms", "datasets")
    )
    for entry in transforms:
        for name, settings in (entry if isinstance(entry, Mapping) else {str(entry): None}).items():
            if issubclass(kind := register_operator.built_in.get(name, object), Encoder):
                yield kind, settings if isinstance(settings, Mapping) else {}
    for member in members:
        yield from encoders_in(member)


def without_transforms(section: Any, global_config: Mapping[str, Any], placement: Placement) -> BaseDataSet:
    def bare(own: Any) -> Any:
        members = {"datasets": list(map(bare, own["datasets"]))} if "datasets" in own else {}
        return {**own, **members, "transforms": []}

    return create_dataset(bare(section), global_config, placement)


def count_entries(dataset: BaseDataSet, encoder: type[Encoder], settings: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for source in (source for member in dataset.datasets for source in member.sources):
        for index in range(len(source)):
            with suppress(BadSample):  # the loader reports it
                counts.update(encoder.entries_in(source.label(index), settings))
    return counts
