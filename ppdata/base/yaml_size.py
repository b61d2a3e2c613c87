"""Measuring a YAML text before it is built, because a few lines of aliases can expand to gigabytes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from ppdata.base.errors import ConfigError
from ppdata.base.limits import MAX_YAML_DEPTH, MAX_YAML_NODES


class _Size(NamedTuple):
    nodes: float
    depth: int


_SIZE_OF_ONE_EVENT = _Size(nodes=1, depth=0)
_ENDLESS = _Size(nodes=math.inf, depth=0)


@dataclass
class _OpenCollection:
    """A list or a mapping whose end the parser has not reached yet."""

    anchor: str | None
    nodes_at_start: float
    deepest_level: int


def check_yaml_size(text: str, origin: str) -> None:
    """Raise `ConfigError` if the text, with its aliases written out, has too many values or too many levels."""
    size_by_anchor: dict[str | None, _Size] = {}
    # The first entry stands for the whole text, and is never closed.
    open_collections = [_OpenCollection(anchor=None, nodes_at_start=0, deepest_level=0)]
    nodes = 0.0
    for event in yaml.parse(text, yaml.SafeLoader):
        size = _SIZE_OF_ONE_EVENT
        if isinstance(event, yaml.AliasEvent):
            size = size_by_anchor.get(event.anchor, size)
        nodes += size.nodes
        level = len(open_collections) - 1
        current = open_collections[-1]
        current.deepest_level = max(current.deepest_level, level + size.depth)
        if nodes > MAX_YAML_NODES or current.deepest_level > MAX_YAML_DEPTH:
            raise ConfigError(
                f"{origin}: with its aliases written out, this is over {MAX_YAML_NODES:,} values, or over "
                f"{MAX_YAML_DEPTH} levels deep. Look for an alias that contains itself, or many other aliases."
            )

        if isinstance(event, yaml.CollectionStartEvent):
            # If an alias to this collection comes before its end, the collection contains itself.
            size_by_anchor[event.anchor] = _ENDLESS
            open_collections.append(_OpenCollection(event.anchor, nodes_at_start=nodes, deepest_level=level + 1))
        elif isinstance(event, yaml.CollectionEndEvent):
            open_collections.pop()
            parent = open_collections[-1]
            parent.deepest_level = max(parent.deepest_level, current.deepest_level)
            depth = current.deepest_level - (level - 1)
            size_by_anchor[current.anchor] = _Size(nodes - current.nodes_at_start, depth)
