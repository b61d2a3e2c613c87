"""Fitting a starter config to a user's data."""

from argparse import Namespace
from itertools import pairwise
from math import ceil
from pathlib import Path

import yaml

from ppdata.base.errors import ConfigError
from ppdata.commands.new.data import Data, keep_a_part_for_validation, open_data
from ppdata.commands.new.starter import Starter
from ppdata.imaug.det.pages import is_page_label
from ppdata.imaug.rec.augment import MAX_ASPECT_RATIO_FOR_WARPS
from ppdata.text.dictionary import read_dictionary

_PIXELS_PER_CTC_COLUMN = 4  # of the starter's model
_WIDTH_STEP = 32
_MAX_SHARE_OF_LONG_LINES = 0.1
_ANY_LIST = r"\[.*?\]"
_MAX_CLASSES = 1_000  # with more different labels, the file surely has texts


def fit_to_labels(starter: Starter, arguments: Namespace, new_dictionary: Path | None) -> list[str]:
    """Put the label files into the config. If there is to be a `new_dictionary`, return its entries."""
    training, validation = open_data(arguments)
    labels = {*training.labels(), *validation.labels()}
    _check_kind_of_labels(labels, arguments)
    if arguments.val is None:
        keep_a_part_for_validation(training, arguments.train)
    starter.set_dataset("Train", training.settings)
    starter.set_dataset("Eval", validation.settings)
    if arguments.task == "det":
        return []
    if arguments.task == "cls":
        _fit_classes(starter, labels)
        return []
    _fit_lengths(starter, labels)
    _fit_augmentation(starter, training)
    entries = []
    if new_dictionary is None:
        has_space = " " in read_dictionary(arguments.dict)
    else:
        entries = sorted(set("".join(labels)) - set(" \r\n"))
        has_space = False
    set_dictionary(starter, new_dictionary or arguments.dict)
    if arguments.task == "handwriting":
        starter.add_global("use_space_char", not has_space)
    else:
        starter.set("use_space_char", not has_space)
    return entries


def set_dictionary(starter: Starter, path: Path) -> None:
    if "build_dict" in starter.text:
        starter.remove("build_dict")
        starter.remove("character_dict_path")  # its comment is about building it
        starter.add_global("character_dict_path", path)
    else:
        starter.set("character_dict_path", path)


def _check_kind_of_labels(labels: set[str], arguments: Namespace) -> None:
    if not any(labels):
        raise ConfigError(f"{arguments.train} has no label that can be read. `ppdata check` on that file shows why.")
    has_polygons = any(map(is_page_label, labels - {"[]"}))
    if has_polygons and arguments.task != "det":
        raise ConfigError(
            f"{arguments.train} has pages with polygons. Use `ppdata new det`, or first cut out the words with "
            "`ppdata convert --crops`."
        )
    if not has_polygons and arguments.task == "det":
        raise ConfigError(f"{arguments.train} has no polygons, so it cannot train a detector. Try `ppdata new rec`.")


def _fit_classes(starter: Starter, labels: set[str]) -> None:
    if len(labels) > _MAX_CLASSES:
        raise ConfigError(f"There are {len(labels)} different labels, too many for classes. Try `ppdata new rec`.")
    if not labels.issubset(yaml.safe_load(starter.text)["Global"]["label_list"]):
        shortest_first = sorted(labels, key=lambda label: (len(label), label))  # so 90 comes before 180
        starter.set("label_list", shortest_first, _ANY_LIST)


def _fit_lengths(starter: Starter, labels: set[str]) -> None:
    """Raise `max_text_length` and the images' width, so that every label fits."""
    config = yaml.safe_load(starter.text)
    starter.set("max_text_length", max(config["Global"]["max_text_length"], *map(len, labels)))
    resize = next(entry["RecResizeImg"] for entry in config["Eval"]["dataset"]["transforms"] if "RecResizeImg" in entry)
    channels, height, width = resize["image_shape"]
    needed_width = _PIXELS_PER_CTC_COLUMN * max(map(_ctc_columns_for, labels))
    if needed_width > width:
        starter.set("image_shape", [channels, height, _WIDTH_STEP * ceil(needed_width / _WIDTH_STEP)], _ANY_LIST)


def _fit_augmentation(starter: Starter, training: Data) -> None:
    if "- RecAug:\n" not in starter.text:
        return
    ratios = list(training.some_aspect_ratios())
    long_ratios = [ratio for ratio in ratios if ratio > MAX_ASPECT_RATIO_FOR_WARPS]
    if len(long_ratios) > _MAX_SHARE_OF_LONG_LINES * len(ratios):
        setting = "tia_prob: 0   # the warps would push the text of your long lines out of the image"
        starter.text = starter.text.replace("- RecAug:\n", f"- RecAug:\n          {setting}\n")


def _ctc_columns_for(label: str) -> int:
    """CTC needs a blank between two equal characters."""
    return len(label) + sum(1 for first, second in pairwise(label) if first == second)
