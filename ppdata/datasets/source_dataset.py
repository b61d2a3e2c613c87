"""The dataset for a user's subclass of `Source`."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from ppdata.base.errors import UnknownKey, suggest
from ppdata.base.options import has_options, option_names, parse, parse_section
from ppdata.datasets.base import Dataset
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.datasets.user_source import UserSource
from ppdata.sources.base import Source


class SourceDataset(Dataset):
    """The section has the keys that every dataset has, such as `transforms`, beside the settings of the source."""

    def __init__(
        self, cls: type[Source], section: Mapping[str, Any], global_config: Mapping[str, Any], placement: Placement
    ) -> None:
        common = {key: section[key] for key in option_names(DatasetOptions) if key in section}
        settings = parse_section(DatasetOptions, common, placement.where, placement.surroundings)
        source = _create_source(cls, section, global_config, placement)
        super().__init__([UserSource(source, placement.where)], settings, global_config, placement)


def _create_source(
    cls: Any, section: Mapping[str, Any], global_config: Mapping[str, Any], placement: Placement
) -> Source:
    # A subclass may inherit its constructor.
    class_with_constructor = next(base for base in cls.__mro__ if "__init__" in vars(base))
    if class_with_constructor is object:
        _check_keys_are_known(section, [], placement)
        return cls()
    if has_options(class_with_constructor):
        source_keys = [*option_names(cls), *getattr(cls, "spellings", {})]
        _check_keys_are_known(section, source_keys, placement)
        return parse(cls, {key: section[key] for key in source_keys if key in section}, placement.where)
    return cls(deepcopy(section), deepcopy(global_config))


def _check_keys_are_known(section: Mapping[str, Any], source_keys: list[str], placement: Placement) -> None:
    known_keys = [*source_keys, *option_names(DatasetOptions)]
    for key in section:
        if key not in known_keys:
            advice = "" if source_keys else " To give the class settings, add @options and fields with types to it."
            error = UnknownKey(f"{placement.where}.{key}: unknown key. {suggest(key, known_keys)}{advice}")
            placement.surroundings.refuse_or_warn(error, "It is ignored.")
