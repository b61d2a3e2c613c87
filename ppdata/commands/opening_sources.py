"""Opening the data that `convert`, `split` and `dict` read: a file, a folder, or the dataset of a config."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppdata.base.errors import ConfigError, DataError
from ppdata.commands.arguments import add_config, add_mode, config_of, user_path

if TYPE_CHECKING:
    from ppdata.datasets.section import Placement
    from ppdata.sources.base import Source

# The loader can read these formats itself. Each has the name of a dataset, and that dataset's key for the path.
_LOADER_FORMATS = {
    "list": ("SimpleDataSet", "label_file_list"),
    "lmdb": ("LMDBDataSet", "data_dir"),
    "csv": ("HandwritingDataSet", "label_file_list"),
    "pubtab": ("PubTabDataSet", "label_file_list"),
}
_ANNOTATION_FORMATS = ("icdar", "labelme", "coco", "mmocr")
# These options have the same names as a dataset's keys in a config.
_DATASET_OPTIONS = ("data_dir", "encoding", "delimiter", "path_column", "text_column")

# How the format is guessed. The first match wins.
_FORMAT_BY_FILE_IN_FOLDER = {"data.mdb": "lmdb", "gt_*.txt": "icdar", "*.json": "labelme"}
_FORMAT_BY_SUFFIX = {".csv": "csv", ".jsonl": "pubtab", ".mdb": "lmdb"}
_FORMAT_BY_JSON_KEY = {"annotations": "coco", "data_list": "mmocr", "shapes": "labelme"}


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        type=user_path,
        help="a label file, an LMDB, or another tool's annotations; leave it out to read the dataset of -c",
    )
    add_config(parser, required=False)
    add_mode(parser)
    parser.add_argument(
        "--from",
        dest="format",
        choices=[*_LOADER_FORMATS, *_ANNOTATION_FORMATS],
        help="the source's format (default: guessed from its name and content)",
    )
    parser.add_argument(
        "--data-dir",
        type=user_path,
        metavar="DIR",
        help="the folder that image paths start from (default: the source's folder)",
    )
    parser.add_argument("--encoding", help="the source's text encoding (default: UTF-8)")
    parser.add_argument("--delimiter", help="what separates the columns (default: a tab, or a comma in a CSV)")
    parser.add_argument("--path-column", metavar="NAME", help="the CSV column with the image's path (default: path)")
    parser.add_argument("--text-column", metavar="NAME", help="the CSV column with the label (default: text)")


def open_sources(arguments: Namespace) -> list["Source"]:
    """Open what the arguments of `add_source` name. A config, or a folder of LMDBs, may give several sources."""
    has_source = arguments.source is not None
    has_config = arguments.config is not None
    if has_source == has_config:
        raise ConfigError("Give either a source, such as labels.txt, or -c CONFIG, but not both.")
    return _open_path(arguments) if has_source else _open_config(arguments)


def _open_config(arguments: Namespace) -> list["Source"]:
    from ppdata.base.options import as_mapping
    from ppdata.datasets.section import Placement, mode_named

    config = config_of(arguments)
    mode = mode_named(arguments.mode)
    where = f"{mode}.dataset"
    global_config = as_mapping(config.get("Global"), "Global")
    mode_section = as_mapping(config.get(mode), mode)
    dataset_section = as_mapping(mode_section.get("dataset"), where)
    return _open_dataset(dataset_section, global_config, Placement(where, mode))


def _open_path(arguments: Namespace) -> list["Source"]:
    from ppdata.commands.convert.annotations import Annotations
    from ppdata.datasets.section import Placement

    encoding = arguments.encoding or "utf-8-sig"
    format_name = arguments.format or _guess_format(arguments.source, encoding)
    if format_name in _ANNOTATION_FORMATS:
        return [Annotations(format_name, arguments.source, arguments.data_dir, encoding)]
    section = {key: getattr(arguments, key) for key in _DATASET_OPTIONS if getattr(arguments, key) is not None}
    dataset_name, path_key = _LOADER_FORMATS[format_name]
    section["name"] = dataset_name
    section[path_key] = arguments.source
    return _open_dataset(section, {}, Placement("The source"))


def _open_dataset(
    section: Mapping[str, Any], global_config: Mapping[str, Any], placement: "Placement"
) -> list["Source"]:
    from ppdata.datasets.dictionary_building import without_transforms

    sources: list[Source] = []
    for dataset in without_transforms(section, global_config, placement).datasets:
        sources += dataset.sources
    return sources


def _guess_format(path: Path, encoding: str) -> str:
    if path.is_dir():
        return _guess_format_of_folder(path)
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _guess_format_of_json(path, encoding)
    return _FORMAT_BY_SUFFIX.get(suffix, "list")


def _guess_format_of_folder(folder: Path) -> str:
    for pattern, format_name in _FORMAT_BY_FILE_IN_FOLDER.items():
        if any(folder.rglob(pattern)):
            return format_name
    raise ConfigError(f"{folder} holds no LMDB, gt_*.txt or LabelMe file. For a label file, give the file itself.")


def _guess_format_of_json(path: Path, encoding: str) -> str:
    from ppdata.base.text_files import read_text

    try:
        content = json.loads(read_text(path, encoding))
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON: {error}") from None
    for key, format_name in _FORMAT_BY_JSON_KEY.items():
        if isinstance(content, dict) and key in content:
            return format_name
    raise ConfigError(f"{path} is not COCO, MMOCR or LabelMe JSON. If it has another format, name that with --from.")
