"""YAML files and command-line overrides, to a plain dict."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from ppdata.errors import ConfigError, DataError
from ppdata.textfile import read_utf8

_SECTIONS = ("Global", "Train", "Eval", "Test", "Optimizer", "Architecture", "Loss", "Metric", "PostProcess")


def load_config(path: str | Path, overrides: Iterable[str] | None = None) -> dict[str, Any]:
    """Read a config. Each override is `Dotted.key=YAML value`; a number in the key indexes a list."""
    try:
        text = read_utf8(Path(path).expanduser(), fix="Save the config as UTF-8.").decode()
    except DataError as error:
        raise ConfigError(str(error)) from None
    config = _parse_yaml(text, str(path))
    if not isinstance(config, dict):
        raise ConfigError(f"{path}: expected sections such as Global and Train, but found {config!r:.80}.")
    for override in [overrides] if isinstance(overrides, str) else overrides or ():
        key, equals, value = override.partition("=")
        if not (key.strip() and equals):
            raise ConfigError(f"Override {override!r}: expected KEY=VALUE, such as Global.epoch_num=5.")
        keys = key.strip().split(".")
        if keys[0] not in (*config, *_SECTIONS) and (near := get_close_matches(keys[0].title(), _SECTIONS, 1, 0.75)):
            raise ConfigError(f"Override {override!r}: there is no section {keys[0]!r}. Did you mean {near[0]!r}?")
        config = _replaced(config, keys, _parse_yaml(value, f"Override {override!r}"), override)
    return config


def _parse_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ConfigError(f"{origin}: not valid YAML: {error}") from None


def _replaced(node: Any, keys: list[str], value: object, override: str) -> Any:
    """A copy of `node` with one value changed. Changing it in place would also change its YAML aliases."""
    if not keys:
        return value
    key, *rest = keys
    if node is None or isinstance(node, dict):
        node = node or {}
        return {**node, key: _replaced(node.get(key), rest, value, override)}
    if not isinstance(node, list):
        raise ConfigError(f"Override {override!r}: cannot set {key!r} inside the value {node!r}.")
    if not key.isdecimal() or int(key) >= len(node):
        raise ConfigError(f"Override {override!r}: {key!r} is no index into a list of {len(node)}, counted from 0.")
    return [_replaced(item, rest, value, override) if at == int(key) else item for at, item in enumerate(node)]
