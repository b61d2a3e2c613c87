"""YAML files and command-line overrides, to a plain dict."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from ppdata.base.errors import ConfigError, DataError
from ppdata.base.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_NODES
from ppdata.base.repeated_keys import check_repeated_keys
from ppdata.base.surroundings import Surroundings
from ppdata.base.text_files import read_text

_SECTIONS = ("Global", "Train", "Eval", "Test", "Optimizer", "Architecture", "Loss", "Metric", "PostProcess")


def load_config(path: str | Path, overrides: Iterable[str] | None = None) -> dict[str, Any]:
    """Read a config. Each override is `Dotted.key=YAML value`; a number in the key indexes a list."""
    path = Path(path).expanduser()
    if path.is_file() and path.stat().st_size > MAX_YAML_BYTES:
        raise ConfigError(f"{path} is over {MAX_YAML_BYTES:,} bytes, so it is no config.")
    try:
        text = read_text(path, fix="Save the config as UTF-8.")
    except DataError as error:
        raise ConfigError(str(error)) from None
    config = _parse_yaml(text, str(path))
    if not isinstance(config, dict):
        raise ConfigError(f"{path}: expected sections such as Global and Train, but found {config!r:.80}.")
    check_repeated_keys(text, str(path), Surroundings())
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
        _check_size(text, origin)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        hint = "\nPut a path with backslashes in single quotes." * ("escape" in str(error))
        raise ConfigError(f"{origin}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {error}{hint}") from None


def _check_size(text: str, origin: str) -> None:
    """From the parser's events, before anything is built: a few lines of aliases can stand for gigabytes."""
    anchored: dict[str | None, tuple[float, int]] = {}  # the nodes and the depth that an alias stands for
    starts: list[tuple[str | None, float]] = []  # of the collections that are open
    depths = [0]  # the deepest level reached in each
    nodes = 0.0
    for event in yaml.parse(text, yaml.SafeLoader):
        size, depth = anchored.get(event.anchor, (1, 0)) if isinstance(event, yaml.AliasEvent) else (1, 0)
        nodes, depths[-1] = nodes + size, max(depths[-1], len(starts) + depth)
        if nodes > MAX_YAML_NODES or depths[-1] > MAX_YAML_DEPTH:
            raise ConfigError(
                f"{origin}: with its aliases written out, this is over {MAX_YAML_NODES:,} values, or over "
                f"{MAX_YAML_DEPTH} levels deep."
            )
        if isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = math.inf, 0  # until it ends, an alias to it would hold itself
            starts.append((event.anchor, nodes))
            depths.append(len(starts))
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), deepest = starts.pop(), depths.pop()
            anchored[anchor], depths[-1] = (nodes - start, deepest - len(starts)), max(depths[-1], deepest)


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
