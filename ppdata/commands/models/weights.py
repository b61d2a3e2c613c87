"""The files of a checkpoint. Reading them needs no Paddle, and runs no code from them."""

import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ppdata.base.errors import ConfigError, DataError
from ppdata.sources.storage.pickles import read_pickle
from ppdata.text.dictionary import read_dictionary

Weights: TypeAlias = dict[str, np.ndarray]  # by the name of the parameter

CHECKPOINT_VERSION = 1
LATEST = "latest"
BEST = "best_accuracy"
STATE_ENDING = ".state.npz"
WEIGHTS_ENDING = ".pdparams"
DICTIONARY_ENDING = ".dict.txt"

_PADDLES_OWN_NAMES = "StructuredToParameterName@@"  # an entry that only Paddle's static graphs use
_PICKLE_PROTOCOL = 4  # as in `paddle.save`


def file_beside(checkpoint: Path, ending: str) -> Path:
    """One of the files of a checkpoint, which may be given as `output/latest` or `output/latest.pdparams`."""
    name = checkpoint.name.removesuffix(WEIGHTS_ENDING).removesuffix(STATE_ENDING)
    return checkpoint.with_name(name + ending)


def find_file(checkpoint: Path, ending: str, setting: str, name_in_folder: str = LATEST) -> Path:
    """The same for a file that must exist. A folder stands for its checkpoint `name_in_folder`, or else `latest`."""
    if checkpoint.is_dir():
        has_that_name = (checkpoint / f"{name_in_folder}{ending}").is_file()
        checkpoint = checkpoint / (name_in_folder if has_that_name else LATEST)
    path = file_beside(checkpoint, ending)
    if not path.is_file():
        raise ConfigError(f"{setting}: there is no file {path.absolute()}.")
    return path


def read_weights(path: Path) -> Weights:
    """Read what `paddle.save` wrote for a model's `state_dict`."""
    content = read_pickle(path)
    problem = f"{path} does not hold a model's weights. Give a .pdparams file that a trainer has saved."
    if not isinstance(content, dict):
        raise DataError(problem)
    weights = {}
    for name, value in content.items():
        if name == _PADDLES_OWN_NAMES:
            continue
        has_paddles_name = isinstance(value, tuple) and len(value) == 2
        array = value[1] if has_paddles_name else value
        if not isinstance(name, str) or not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise DataError(problem)
        weights[name] = array
    return weights


def write_weights(path: Path, weights: Mapping[str, np.ndarray]) -> None:
    """Write a file for `paddle.load`."""
    with path.open("wb") as file:
        pickle.dump({**weights, _PADDLES_OWN_NAMES: {name: name for name in weights}}, file, _PICKLE_PROTOCOL)


def read_progress(checkpoint: Path) -> dict[str, Any]:
    """The part of one of our checkpoints that is stored as JSON. It is empty if there are only weights."""
    path = file_beside(checkpoint, STATE_ENDING)
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file, np.load(file) as archive:
            progress = json.loads(archive["progress"].item())
        version = progress["version"]
    except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ConfigError(f"{path} is damaged, or is not a checkpoint: {error}") from None
    if version != CHECKPOINT_VERSION:
        raise ConfigError(f"{path} has format version {version}. Upgrade ppdata to read it.")
    return progress


def saved_entries(checkpoint: Path) -> list[str] | None:
    """The dictionary that was saved with one of our recognizers. It may lack the space of `use_space_char`."""
    class_names = read_progress(checkpoint).get("meaning")
    if class_names:
        return class_names[1:]  # The first class is CTC's blank.
    path = file_beside(checkpoint, DICTIONARY_ENDING)
    return read_dictionary(path) if path.is_file() else None
