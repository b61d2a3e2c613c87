"""Keeping `check`, `preview` and `profile` from leaving a dictionary behind."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ppdata.base.options import as_mapping
from ppdata.examples.paths import resolve_path


@contextmanager
def with_temporary_dictionary(config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Give a config that builds its missing dictionary in a temporary folder.

    With `Global.build_dict`, the dictionary is built from the labels once, and is never built again. If `check` left
    one behind, and the user then fixed the labels, training would use a dictionary of the old labels.
    """
    global_config = as_mapping(config.get("Global"), "Global")
    path = global_config.get("character_dict_path")
    with tempfile.TemporaryDirectory() as folder:
        if global_config.get("build_dict") and path and not resolve_path(path).exists():
            global_config["character_dict_path"] = Path(folder, "dictionary")
        yield {**config, "Global": global_config}
