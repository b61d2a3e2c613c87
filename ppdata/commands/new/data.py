"""Opening the data that `new` was given, and writing the `dataset` sections that read it."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.paths import identity_of
from ppdata.base.urls import is_url
from ppdata.commands.split.relations import find_relations
from ppdata.datasets.dictionary_building import without_transforms
from ppdata.datasets.section import Placement
from ppdata.pixels.codecs.decode import image_size
from ppdata.sources.base import Source
from ppdata.sources.image_list import ImageList
from ppdata.sources.storage.path_repair import evenly_spread, find_repairs

_VALIDATION_SHARE = 0.2
_MIN_SAMPLES_TO_SPLIT = 3  # with fewer, the validation part would be empty


class Data(NamedTuple):
    """The keys of a `dataset` section, and the sources that they open."""

    settings: dict[str, object]
    sources: list[Source]

    def labels(self) -> Iterator[str]:
        for source in self.sources:
            for index in range(len(source)):
                with suppress(BadSample):  # `check` reports it
                    yield source.label(index)

    def some_aspect_ratios(self) -> Iterator[float]:
        for source in self.sources:
            for index in evenly_spread(range(len(source))):
                with suppress(BadSample):
                    image = source.read(index, Context(index))["image"]
                    height, width = image_size(image) if isinstance(image, bytes) else image.shape[:2]
                    yield width / height


def open_data(arguments: Namespace) -> tuple[Data, Data]:
    """The data of `Train` and of `Eval`. Without --val, they are the same."""
    training = _open_path(arguments.train, "--train", arguments)
    if arguments.val is None:
        return training, training
    validation = _open_path(arguments.val, "--val", arguments)
    if identity_of(arguments.val) == identity_of(arguments.train):
        raise ConfigError(f"--train and --val are both {arguments.val}. Leave out --val, or use `ppdata split`.")
    return training, validation


def keep_a_part_for_validation(data: Data, path: Path) -> None:
    _check_can_be_split(data, path)
    data.settings["validation_split"] = _VALIDATION_SHARE
    print(f"There is no --val, so Eval gets {_VALIDATION_SHARE:.0%} of {path}.")


def _open_path(path: Path, option: str, arguments: Namespace) -> Data:
    if path.is_dir() or path.suffix == ".mdb":
        return _open({"name": "LMDBDataSet", "data_dir": path}, option)
    is_csv = path.suffix.lower() == ".csv" or arguments.task == "handwriting"
    settings: dict[str, object] = {
        "name": "HandwritingDataSet" if is_csv else "SimpleDataSet",
        "data_dir": arguments.data_dir or path.parent,
        "label_file_list": [path],
    }
    if arguments.encoding:
        settings["encoding"] = arguments.encoding
    data = _open(settings, option)
    file = data.sources[0]
    assert isinstance(file, ImageList)
    return _with_images_found(data, file, option, arguments.data_dir)


def _open(settings: dict[str, object], option: str) -> Data:
    dataset = without_transforms(settings, {}, Placement(option))
    return Data(settings, [source for member in dataset.datasets for source in member.sources])


def _with_images_found(data: Data, file: ImageList, option: str, data_dir: Path | None) -> Data:
    names = []
    paths = []
    for index in evenly_spread(range(len(file))):
        with suppress(BadSample):
            names.append(file.listed_name(index))
            paths += file.image_paths(index)
    found_count = sum(1 for path in paths if is_url(path) or os.path.isfile(path))
    if 2 * found_count >= len(paths):
        return data
    repairs = find_repairs(names, Path(file.name), data_dir)
    if len(repairs) == 1:
        DEFAULT_LOGGER.warning(f"The images are not where {file.name} says. So the config has {repairs[0]}.")
        changes = {key: value for key, value in repairs[0]._asdict().items() if value}
        return _open(data.settings | changes, option)
    if found_count == 0:
        raise ConfigError(
            f"{file.name} names images that do not exist, such as {paths[0]!r:.200}. "
            "Give the folder that its paths start from, with --data-dir."
        )
    return data


def _check_can_be_split(data: Data, path: Path) -> None:
    """`validation_split` does not look at the images, so it must not be used if some of them belong together."""
    if sum(map(len, data.sources)) < _MIN_SAMPLES_TO_SPLIT:
        raise ConfigError(f"{path} has too few samples to keep some for validation. Give more of them with --val.")
    file = data.sources[0]
    if isinstance(file, ImageList) and find_relations(file):
        raise ConfigError(
            f"{path} has identical images, crops of one page or copies of one image, so a random validation part "
            "would leak. First divide it with `ppdata split`, and then give its parts as --train and --val."
        )
