"""Changing the text of a starter config, so that its comments stay."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml


class Starter:
    """One of the files in `configs/`. These all have two spaces for each level, and `transforms` ends a dataset."""

    def __init__(self, name: str) -> None:
        self.text = (_folder_of_configs() / f"{name}.yml").read_text("utf-8")

    def set(self, key: str, value: object, old_value: str = r"\S+") -> None:
        """Give `key` this value wherever it occurs. `old_value` is a regular expression for what it replaces."""
        self.text = re.sub(rf"(?m)^( +{key}:) {old_value}", lambda match: f"{match[1]} {as_yaml(value)}", self.text)

    def remove(self, key: str) -> None:
        """Remove the key, with the comment lines above it."""
        self.text = re.sub(rf"(?m)^(?: +#.*\n)* +{key}:.*\n", "", self.text)

    def add_global(self, key: str, value: object) -> None:
        self.text = self.text.replace("\n\nArchitecture:", f"\n  {key}: {as_yaml(value)}\n\nArchitecture:", 1)

    def set_dataset(self, mode: str, settings: Mapping[str, object]) -> None:
        """Replace all keys of the mode's dataset, except `transforms`."""
        lines = "".join(f"    {key}: {as_yaml(value)}\n" for key, value in settings.items())
        pattern = rf"(?m)^({mode}:\n  dataset:\n)(?:.*\n)*?(?=    transforms:)"
        self.text = re.sub(pattern, lambda match: match[1] + lines, self.text)

    def remove_remarks_on_examples(self) -> None:
        self.text = re.sub(r" It runs as it is, on generated \w+\.", "", self.text)
        self.text = re.sub(r" For your own data, change [^.]*\.", "", self.text)
        self.text = self.text.replace("; this one is printable ASCII", "").replace("\n#\n", "\n")


def as_yaml(value: object) -> str:
    """The value on one line. A path is absolute, so that the config also runs from a PaddleOCR checkout."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, Path):
        value = value.absolute().as_posix()
    is_plain_word = isinstance(value, str) and value.isascii() and value.isalpha()
    # Only double quotes can hold every character on one line.
    style = '"' if isinstance(value, str) and not is_plain_word else None
    text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=float("inf"))
    return text.removesuffix("...\n").removesuffix("\n")


def _folder_of_configs() -> Path:
    """An installed package has the configs inside it. In ppdata's repository, they lie beside the package."""
    package = Path(__file__).resolve().parents[2]
    if (package / "configs").is_dir():
        return package / "configs"
    return package.parent / "configs"
