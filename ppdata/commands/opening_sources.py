"""Opening the data that a command reads: a file, a folder, or the dataset of a config."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.urls import Url
from ppdata.commands.arguments import add_config, add_mode, config_of, encoding_name, user_location
from ppdata.sources.exports.formats import MODULE_BY_FORMAT, find_format, format_named

if TYPE_CHECKING:
    from ppdata.datasets.base import Dataset
    from ppdata.sources.base import Source
    from ppdata.sources.exports.input import Input
    from ppdata.sources.storage.path_repair import Repair

# The loader can read these formats itself. Each has the name of a dataset, and that dataset's key for the path.
_LOADER_FORMATS = {
    "list": ("SimpleDataSet", "label_file_list"),
    "lmdb": ("LMDBDataSet", "data_dir"),
    "csv": ("HandwritingDataSet", "label_file_list"),
    "tar": ("TarDataSet", "data_dir"),
    "parquet": ("ParquetDataSet", "data_dir"),
    "pubtab": ("PubTabDataSet", "label_file_list"),
    "paddleocr-vl": ("PaddleOCRVLDataSet", "label_file_list"),
}
# These options have the same names as a dataset's keys in a config.
_DATASET_OPTIONS = ("data_dir", "strip_prefix", "encoding", "delimiter", "label_quotes", "path_column", "text_column")
# A text file that is no export has one of these formats, or else it is a list.
_FORMAT_BY_SUFFIX = {".csv": "csv", ".jsonl": "pubtab"}


def add_source(parser: ArgumentParser, default_mode: str | None = "Train") -> None:
    parser.add_argument(
        "source",
        nargs="?",
        type=user_location,
        help="a label file, an LMDB, shards, or another tool's annotations; leave it out to read the dataset of -c",
    )
    add_config(parser, required=False)
    add_mode(parser, default_mode)
    parser.add_argument(
        "--from",
        dest="format",
        choices=[*_LOADER_FORMATS, *MODULE_BY_FORMAT],
        help="the source's format (default: told by its content)",
    )
    parser.add_argument(
        "--data-dir",
        type=user_location,
        metavar="DIR",
        help="the folder that image paths start from (default: the source's folder)",
    )
    parser.add_argument("--strip-prefix", metavar="TEXT", help="remove this from the start of the images' paths")
    parser.add_argument("--encoding", help="the source's text encoding (default: UTF-8)")
    parser.add_argument("--delimiter", help="what separates the columns (default: a tab, or a comma in a CSV)")
    parser.add_argument(
        "--label-quotes",
        choices=("auto", "text", "spreadsheet"),
        help="whether quotes around a label are text, or were added by a spreadsheet (default: auto)",
    )
    parser.add_argument("--path-column", metavar="NAME", help="the CSV column with the image's path (default: path)")
    parser.add_argument("--text-column", metavar="NAME", help="the column or attribute with the text (default: text)")
    parser.add_argument(
        "--subset",
        action="append",
        metavar="NAME",
        help="read only this subset of an export, such as train; repeat the option to join several",
    )


def open_sources(arguments: Namespace, needs_lines: bool = False) -> list["Source"]:
    """Open what the arguments of `add_source` name. A config, or a folder of LMDBs, may give several sources.

    With `needs_lines`, a file is opened as a label file even if it is also some tool's export.
    """
    if arguments.source is None or arguments.config is not None:
        return _sources_of(open_config(arguments))
    if arguments.opt:
        raise ConfigError("-o changes the keys of a config, so it needs -c. For a source, use --data-dir and so on.")
    return _open_path(arguments, needs_lines)


def check_is_only_a_config(arguments: Namespace) -> None:
    if arguments.source is not None or arguments.config is None:
        raise ConfigError("Give either a source, such as labels.txt, or -c CONFIG, but not both.")
    for key in ("format", "subset", *_DATASET_OPTIONS):
        if getattr(arguments, key) is not None:
            option = "--from" if key == "format" else "--" + key.replace("_", "-")
            raise ConfigError(f"{option} is for a source that is given as a path. With -c, change the config with -o.")


def open_config(arguments: Namespace) -> Sequence["Dataset"]:
    """The dataset that -c and --mode name, without its transforms. A mix gives several datasets."""
    from ppdata.base.options import as_mapping
    from ppdata.datasets.dictionary_building import without_transforms
    from ppdata.datasets.section import Placement, mode_named

    check_is_only_a_config(arguments)
    config = config_of(arguments)
    mode = mode_named(arguments.mode)
    where = f"{mode}.dataset"
    global_config = as_mapping(config.get("Global"), "Global")
    mode_section = as_mapping(config.get(mode), mode)
    dataset_section = as_mapping(mode_section.get("dataset"), where)
    return without_transforms(dataset_section, global_config, Placement(where, mode)).datasets


def _open_path(arguments: Namespace, needs_lines: bool) -> list["Source"]:
    from ppdata.base.text_files import DEFAULT_ENCODING
    from ppdata.sources.exports.input import Input
    from ppdata.sources.shards.recognizing import shard_format_of

    path = arguments.source
    format_name = arguments.format or shard_format_of(path)
    if isinstance(path, Url) or isinstance(arguments.data_dir, Url) or format_name in ("tar", "parquet"):
        format_name = format_name or _FORMAT_BY_SUFFIX.get(PurePath(path.name).suffix.lower(), "list")
        if format_name not in _LOADER_FORMATS:
            raise ConfigError(f"--from {format_name} reads only local files. Download them first.")
        return _open_with_loader(format_name, arguments)
    if not path.exists():
        raise ConfigError(f"Cannot read {path.absolute()}: there is no such file or folder.")
    given = Input(path, encoding_name(arguments.encoding or DEFAULT_ENCODING), arguments.text_column)
    # Only a label file or a CSV has these options, so they settle the format.
    is_label_file = needs_lines or any([arguments.delimiter, arguments.label_quotes, arguments.path_column])
    format_name = arguments.format or _find_format_name(given, is_label_file)
    if format_name in _LOADER_FORMATS:
        return _open_with_loader(format_name, arguments)
    return [_open_export(format_name, given, arguments)]


def _open_export(format_name: str, given: "Input", arguments: Namespace) -> "Source":
    from ppdata.sources.exports.export import Export

    format = format_named(format_name)
    DEFAULT_LOGGER.info(f"Reading {given.path} as {format.title} (--from {format.name}).")
    export = Export(format, given, arguments.data_dir, arguments.strip_prefix or "", arguments.subset or ())
    for notice in export.notices:
        DEFAULT_LOGGER.warning(notice)
    return export


def _open_with_loader(format_name: str, arguments: Namespace) -> list["Source"]:
    if arguments.subset:
        raise ConfigError(f"--subset is for another tool's export, but {arguments.source} has no subsets.")
    section = {key: getattr(arguments, key) for key in _DATASET_OPTIONS if getattr(arguments, key) is not None}
    dataset_name, path_key = _LOADER_FORMATS[format_name]
    section["name"] = dataset_name
    section[path_key] = arguments.source
    sources = _open_section(section)
    repairs = _find_repairs(sources[0], arguments)
    if not repairs:
        return sources
    problem = f"The images are not where {arguments.source} says"
    has_stated_paths = arguments.data_dir is not None or arguments.strip_prefix is not None
    if has_stated_paths or len(repairs) > 1:
        choices = "; or ".join(map(str, repairs))
        DEFAULT_LOGGER.warning(
            f"{problem}. Files of those names are nearby. To use them, set --data-dir and --strip-prefix to {choices}."
        )
        return sources
    DEFAULT_LOGGER.warning(f"{problem}, but were found nearby. In a config, set {repairs[0]}.")
    return _open_section(section | repairs[0]._asdict())


def _find_repairs(source: "Source", arguments: Namespace) -> list["Repair"]:
    from ppdata.sources.lines import Lines
    from ppdata.sources.storage.path_repair import evenly_spread, find_repairs

    if not isinstance(source, Lines) or not source.is_label_file:
        return []
    if isinstance(arguments.source, Url) or isinstance(arguments.data_dir, Url):
        return []
    names = []
    for index in evenly_spread(range(len(source))):
        with suppress(BadSample):
            names.append(source.listed_name(index))
    return find_repairs(names, arguments.source, arguments.data_dir, arguments.strip_prefix or "")


def _open_section(section: Mapping[str, Any]) -> list["Source"]:
    from ppdata.datasets.dictionary_building import without_transforms
    from ppdata.datasets.section import Placement

    return _sources_of(without_transforms(section, {}, Placement("The source")).datasets)


def _sources_of(datasets: Sequence["Dataset"]) -> list["Source"]:
    return [source for dataset in datasets for source in dataset.sources]


def _find_format_name(given: "Input", is_label_file: bool) -> str:
    from ppdata.sources.vl.file import is_vl_file

    path = given.path
    suffix = path.suffix.lower()
    if suffix == ".mdb" or (path.is_dir() and any(file.name == "data.mdb" for file in given.files)):
        return "lmdb"
    if not path.is_dir() and not path.is_file():  # this is a pipe, which can be read only once
        return "list"
    if suffix == ".zip" and path.is_file():
        raise ConfigError(
            f"{path} is a zip. Unzip it, and give the label file. If it has formulas with a caption.txt, "
            "name it in a config as the data_dir of a FormulaDataSet, and give -c CONFIG."
        )
    if is_vl_file(path, given.encoding):
        return "paddleocr-vl"
    is_text_file = path.is_file() and suffix not in (".json", ".xml")
    format = None if is_label_file and is_text_file else find_format(given)
    if format is not None:
        return format.name
    if is_text_file:
        return _FORMAT_BY_SUFFIX.get(suffix, "list")
    # If a damaged file or another encoding is why no format fits, then reading the file says so.
    for file in given.files_ending_in(".json")[:1]:
        given.json(file)
    for file in given.files_ending_in(".txt")[:1]:
        given.first_lines(file)
    raise ConfigError(
        f"{path} has none of the formats that ppdata can tell by their content. Give the label file itself, "
        f"or name the format with --from: {', '.join([*_LOADER_FORMATS, *MODULE_BY_FORMAT])}."
    )
