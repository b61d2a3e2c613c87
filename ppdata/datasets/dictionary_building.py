"""Building a dictionary from the training labels."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from filelock import FileLock

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.options import option_names, options, parse
from ppdata.base.registry import register_operator
from ppdata.datasets.create import create_dataset
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.section import Placement
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.common.encoder import Encoder
from ppdata.text.dictionary import write_dictionary
from ppdata.text.direction import to_visual


@options
class _DictionaryOptions:
    character_dict_path: ConfigPath
    min_count: int = 1


def build_missing_dictionary(section: Any, global_config: Mapping[str, Any], placement: Placement) -> None:
    """For each encoder with `build_dict: true`, write its dictionary. One that exists is never written again."""
    for encoder, encoder_settings in encoders_in(section):
        settings = {**encoder_settings, **global_config}
        if settings.get("build_dict") is not True:
            continue
        given = {key: settings[key] for key in option_names(_DictionaryOptions) if settings.get(key)}
        wanted = parse(_DictionaryOptions, given, "Global")
        path = wanted.character_dict_path
        if path.exists():
            continue
        if placement.mode != "Train":
            raise ConfigError(f"There is no {path} yet, and only a Train section's labels can make it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        # All ranks get here at the same time. The first one writes the file, and the others wait for it.
        with FileLock(path.with_name(f".{path.name}.lock")):
            if path.exists():
                continue
            counts = _count_entries(without_transforms(section, global_config, placement), encoder, settings)
            entries = sorted(entry for entry, count in counts.items() if count >= wanted.min_count)
            if not entries:
                raise DataError(f"{placement.where}: no token occurs {wanted.min_count} times, as min_count asks.")
            write_dictionary(path, entries, getattr(encoder, "saves_json", False))
            placement.surroundings.logger.info(f"Wrote a dictionary of {len(entries)} entries to {path}")


def encoders_in(section: object) -> Iterator[tuple[type[Encoder], Mapping[str, Any]]]:
    """Each built-in encoder that a section names, with its settings. This includes the datasets of a mix.

    Malformed parts of the section are skipped here. They are reported when the dataset is built.
    """
    if not isinstance(section, Mapping):
        return
    for entry in _list_under(section, "transforms"):
        settings_by_name = entry if isinstance(entry, Mapping) else {str(entry): None}
        for name, settings in settings_by_name.items():
            cls = register_operator.built_in.get(name, object)
            if issubclass(cls, Encoder):
                yield cls, (settings if isinstance(settings, Mapping) else {})
    for dataset in _list_under(section, "datasets"):
        yield from encoders_in(dataset)


def without_transforms(section: Any, global_config: Mapping[str, Any], placement: Placement) -> BaseDataSet:
    """The section's dataset with no operators. So it can be built before its dictionary exists."""
    return create_dataset(_section_without_transforms(section), global_config, placement)


def _section_without_transforms(section: Mapping[str, Any]) -> dict[str, Any]:
    result = {**section, "transforms": []}
    if "datasets" in section:
        result["datasets"] = [_section_without_transforms(dataset) for dataset in section["datasets"]]
    return result


def _list_under(section: Mapping[str, Any], key: str) -> list[Any]:
    value = section.get(key)
    return value if isinstance(value, list) else []


def _count_entries(dataset_or_mix: BaseDataSet, encoder: type[Encoder], settings: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for dataset in dataset_or_mix.datasets:
        for source in dataset.sources:
            for index in range(len(source)):
                with suppress(BadSample):  # the loader reports it
                    label = source.label(index)
                    if dataset.label_order == "logical" and isinstance(label, str):
                        label = to_visual(label, keeps_graphemes=True)  # A lone ")" may become "(".
                    counts.update(encoder.entries_in(label, settings))
    return counts
