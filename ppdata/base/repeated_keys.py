"""Finding keys that a config's data sections give twice. A YAML parser keeps the last value, and says nothing."""

from collections.abc import Iterator
from typing import NamedTuple

import yaml

from ppdata.base.errors import ConfigError
from ppdata.base.surroundings import Surroundings

# The model's sections are left alone, because PaddleOCR's own configs repeat keys there.
_DATA_SECTIONS = ("Global", "Train", "Eval", "Test")
_MERGE_TAG = "tag:yaml.org,2002:merge"


class _Entry(NamedTuple):
    line: int
    value: yaml.Node


class _Repeat(NamedTuple):
    path: tuple[str, ...]
    earlier: _Entry
    later: _Entry


def check_repeated_keys(text: str, origin: str, surroundings: Surroundings) -> None:
    """Refuse a key of a data section that has two different values in `text`, which must be valid YAML.

    A key with the same value twice is allowed, because nothing is lost.
    """
    root = yaml.compose(text, yaml.SafeLoader)
    if root is None:  # The text is empty.
        return
    # Find all repeats first. Building a value copies merged keys into its node, where they would look like repeats.
    repeats = list(_find_repeats(root, ()))
    for path, earlier, later in repeats:
        if _build_value(earlier.value) != _build_value(later.value):
            error = ConfigError(
                f"{origin}:{later.line}: {'.'.join(path)} is given twice, on lines {earlier.line} and {later.line}. "
                "Remove one of them, or join their values under one key."
            )
            surroundings.refuse_or_warn(error, f"The value on line {earlier.line} is not used.")


def _find_repeats(node: yaml.Node, path: tuple[str, ...]) -> Iterator[_Repeat]:
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _find_repeats(item, (*path, str(index)))
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, _Entry] = {}
        for key, value in node.value:
            if key.tag == _MERGE_TAG:
                # `<<` brings in defaults, which the other keys are meant to override.
                yield from _find_repeats(value, path)
                continue
            is_section_name = not path
            if is_section_name and key.value not in _DATA_SECTIONS:
                continue
            key_path = (*path, key.value)
            entry = _Entry(key.start_mark.line + 1, value)
            if key.value in seen:
                yield _Repeat(key_path, seen[key.value], entry)
            seen[key.value] = entry
            yield from _find_repeats(value, key_path)


def _build_value(node: yaml.Node) -> object:
    return yaml.SafeLoader("").construct_document(node)
