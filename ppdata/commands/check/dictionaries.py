"""Finding blank lines in a dictionary. Each takes an index, here as in PaddleOCR, and so moves all that follows."""

from collections.abc import Iterator
from pathlib import Path

from ppdata.base.text_files import DEFAULT_ENCODING
from ppdata.commands.check.problems import ALTERED, NOTICE, Finding, some_of
from ppdata.datasets.base import Dataset
from ppdata.examples.paths import resolve_path
from ppdata.imaug.common.encoder import Encoder
from ppdata.text.dictionary import read_dictionary

_FIX = (
    "Remove them, or else a pretrained model's last layer does not fit. "
    "Only if your model was trained with this very file, keep them."
)


def check_dictionary(dataset: Dataset) -> Iterator[tuple[str, Finding]]:
    """Give each finding with the dictionary's path."""
    global_config = getattr(dataset, "global_config", {})
    for operator in dataset.ops:
        if getattr(operator, "saves_json", False) or not hasattr(operator, "character"):
            continue
        # A checkout's encoder does not keep its settings.
        settings = vars(operator) if isinstance(operator, Encoder) else global_config
        if not settings.get("character_dict_path"):
            continue
        path = resolve_path(settings["character_dict_path"])
        finding = _check_file(path, settings.get("encoding", DEFAULT_ENCODING), settings.get("use_space_char", False))
        if finding is not None:
            yield str(path), finding


def _check_file(path: Path, encoding: str, adds_space: bool) -> Finding | None:
    if not path.is_file():
        return None
    entries = read_dictionary(path, encoding)
    line_numbers = [number for number, entry in enumerate(entries, 1) if _is_blank(entry)]
    if not line_numbers:
        return None
    detail = f"lines {some_of(line_numbers)} are blank, and each takes an index"
    if adds_space:
        detail += f". So the space is entry {len(entries) + 1}, and not {len(entries) + 1 - len(line_numbers)}"
    # Some of PaddleOCR's own dictionaries have a blank line in the middle. One at an end comes from an editor.
    is_at_an_end = _is_blank(entries[0]) or (adds_space and _is_blank(entries[-1]))
    if is_at_an_end:
        fix = "Remove them. If your model was trained with this very file, write an unused character on each instead."
        return Finding(ALTERED, "blank lines in the dictionary", detail, fix)
    return Finding(NOTICE, "blank lines in the dictionary", detail, _FIX)


def _is_blank(entry: str) -> bool:
    """One space is a real entry."""
    return entry != " " and not entry.strip(" ")
