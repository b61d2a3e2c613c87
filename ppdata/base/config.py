"""Reading a YAML file and command-line overrides into a plain dict."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from ppdata.base.errors import ConfigError, DataError
from ppdata.base.limits import MAX_YAML_BYTES
from ppdata.base.repeated_keys import check_repeated_keys
from ppdata.base.surroundings import Surroundings
from ppdata.base.text_files import read_text
from ppdata.base.yaml_size import check_yaml_size

_SECTIONS = ("Global", "Train", "Eval", "Test", "Optimizer", "Architecture", "Loss", "Metric", "PostProcess")
# An override may add a new section. But a name that is this similar to a usual section is taken for a typing error.
_MIN_SIMILARITY_OF_A_TYPO = 0.75


class _Loader(yaml.SafeLoader):
    """For a value such as the date 2024-13-45, PyYAML raises one of Python's own errors, which has no line."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
            kind = node.tag.rpartition(":")[2]
            problem = f"{node.value!r:.80} is no valid {kind}. If it is a text, put it in quotes."
            raise yaml.constructor.ConstructorError(problem=problem, problem_mark=node.start_mark) from None


def load_config(path: str | Path, overrides: Iterable[str] | None = None) -> dict[str, Any]:
    """Read a YAML config, and apply the overrides to it.

    An override has the form `Dotted.key=value`. The value is YAML. A number in the key is an index into a list.

        load_config("my.yml", ["Global.epoch_num=5", "Train.dataset.label_file_list.0=train.txt"])
    """
    config = _read_config_file(Path(path).expanduser())
    if isinstance(overrides, str):
        overrides = [overrides]
    for override in overrides or ():
        config = _apply_override(config, override)
    return config


def _read_config_file(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > MAX_YAML_BYTES:
        raise ConfigError(f"{path} is over {MAX_YAML_BYTES:,} bytes, which is too large for a config. Check the path.")
    try:
        text = read_text(path, fix="Save the config as UTF-8.")
    except DataError as error:
        raise ConfigError(str(error)) from None
    config = _parse_yaml(text, str(path))
    if not isinstance(config, dict):
        raise ConfigError(f"{path}: expected sections such as Global and Train, but found {config!r:.80}.")
    check_repeated_keys(text, str(path), Surroundings())
    return config


def _parse_yaml(text: str, origin: str) -> object:
    """`origin` is the file or the override that the text comes from. Error messages begin with it."""
    try:
        check_yaml_size(text, origin)
        return yaml.load(text, _Loader)
    except ConfigError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two come from an escape such as \U99999999
        location = origin
        mark = getattr(error, "problem_mark", None)
        if mark is not None:
            location = f"{origin}:{mark.line + 1}"
        message = f"{location}: not valid YAML: {error}"
        if "escape" in str(error):
            message += "\nPut a path with backslashes in single quotes."
        raise ConfigError(message) from None


def _apply_override(config: dict[str, Any], override: str) -> dict[str, Any]:
    dotted_key, equals_sign, value_text = override.partition("=")
    dotted_key = dotted_key.strip()
    if not dotted_key or not equals_sign:
        raise ConfigError(f"Override {override!r}: expected KEY=VALUE, such as Global.epoch_num=5.")
    keys = dotted_key.split(".")
    section = keys[0]
    if section not in config and section not in _SECTIONS:
        similar = get_close_matches(section.title(), _SECTIONS, n=1, cutoff=_MIN_SIMILARITY_OF_A_TYPO)
        if similar:
            raise ConfigError(f"Override {override!r}: there is no section {section!r}. Did you mean {similar[0]!r}?")
    value = _parse_yaml(value_text, f"Override {override!r}")
    return _with_value(config, keys, value, override)


def _with_value(node: object, keys: list[str], value: object, override: str) -> Any:
    """Return a copy of `node` that has `value` at the path `keys`.

    It must be a copy, because YAML aliases share one object. A change in place to `Train` could also change `Eval`.
    """
    if not keys:
        return value
    key, *inner_keys = keys
    if node is None:
        node = {}
    if isinstance(node, dict):
        return {**node, key: _with_value(node.get(key), inner_keys, value, override)}
    if not isinstance(node, list):
        raise ConfigError(f"Override {override!r}: cannot set {key!r} inside the value {node!r}.")
    if not key.isdecimal() or int(key) >= len(node):
        raise ConfigError(
            f"Override {override!r}: the list has {len(node)} items, so it has no index {key!r}. Indices count from 0."
        )
    index = int(key)
    items = list(node)
    items[index] = _with_value(items[index], inner_keys, value, override)
    return items
