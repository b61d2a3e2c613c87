"""Paths as configs write them."""

from pathlib import Path, PurePath
from typing import Annotated

from pydantic import BeforeValidator

_EXAMPLE = "example:"


def resolve_path(path: str | PurePath) -> Path:
    """Expand `~` and `example:`, and read backslashes as separators."""
    text = str(path).replace("\\", "/")
    if text.startswith(_EXAMPLE):
        from ppdata.examples import example_path

        return example_path(text.removeprefix(_EXAMPLE))
    return Path(text).expanduser()


def _from_config(value: object) -> Path:
    # YAML reads a folder called 2014 as a number.
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str | PurePath):
        raise ValueError(f"expected a path, but found {value!r}.")
    return resolve_path(value)


ConfigPath = Annotated[Path, BeforeValidator(_from_config)]
