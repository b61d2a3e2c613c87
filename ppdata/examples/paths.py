"""Turning a path from a config into a path on the disk."""

from pathlib import Path, PurePath
from typing import Annotated

from pydantic import BeforeValidator, PlainValidator

from ppdata.base.urls import Url, is_url

_EXAMPLE_PREFIX = "example:"


def resolve_path(path: str | PurePath) -> Path:
    """Expand `~` and `example:`, and read backslashes as separators."""
    text = str(path).replace("\\", "/")
    if text.startswith(_EXAMPLE_PREFIX):
        from ppdata.examples import example_path

        return example_path(text.removeprefix(_EXAMPLE_PREFIX))
    return Path(text).expanduser()


def resolve_location(value: object) -> Path | Url:
    if isinstance(value, Url):
        return value
    if isinstance(value, str) and is_url(value):
        return Url(value)
    return _path_from_config(value)


def _path_from_config(value: object) -> Path:
    # YAML reads a folder called 2014 as a number.
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str | PurePath):
        raise ValueError(f"expected a path, but found {value!r}.")
    if is_url(str(value)):
        raise ValueError(f"this setting needs a local path, but {Url(str(value))} is a URL. Download it first.")
    return resolve_path(value)


# The type of a setting that is a path.
ConfigPath = Annotated[Path, BeforeValidator(_path_from_config)]
# The type of a setting that is a path or a URL.
ConfigLocation = Annotated[Path | Url, PlainValidator(resolve_location)]
