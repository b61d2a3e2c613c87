"""Arguments that several commands take."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppdata.base.errors import ConfigError, DataError

if TYPE_CHECKING:
    from ppdata.sources.base import Source

_FORMATS = ("list", "lmdb", "csv", "pubtab", "icdar", "labelme", "coco", "mmocr")
_DATASETS = {"list": "SimpleDataSet", "csv": "HandwritingDataSet", "pubtab": "PubTabDataSet"}


def user_path(text: str) -> Path:
    from ppdata.examples.paths import resolve_path

    return resolve_path(text)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"expected a whole number from 1, but found {text!r}")
    return int(text)


def add_config(parser: ArgumentParser, required: bool = True, mode: bool = False) -> None:
    parser.add_argument("-c", "--config", required=required, metavar="FILE", help="a YAML config")
    parser.add_argument(
        "-o", "--opt", nargs="+", action="extend", metavar="KEY=VALUE", help="overrides, such as Global.seed=7"
    )
    if mode:
        parser.add_argument("--mode", default="Train", help="the config's section: Train (the default), Eval or Test")


def config_of(arguments: Namespace) -> dict[str, Any]:
    from ppdata.base.config import load_config

    return load_config(arguments.config, arguments.opt)


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace output that exists")


def check_targets(arguments: Namespace, targets: Iterable[Path | None], inputs: Iterable[Path | str] = ()) -> None:
    kept = [Path.cwd(), *(Path(path).resolve() for path in inputs)]
    for target in filter(None, targets):
        if any(path.is_relative_to(target.resolve()) for path in kept):
            raise ConfigError(f"Writing {target} would replace the input or the current folder. Choose another place.")
        if target.exists() and not arguments.force and not (target.is_dir() and not any(target.iterdir())):
            raise ConfigError(f"{target} exists. To replace it, add --force.")


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", type=user_path, help="a label file, an LMDB or annotations; or use -c")
    add_config(parser, required=False, mode=True)
    parser.add_argument("--from", dest="format", choices=_FORMATS, help="by default, what the source's name suggests")
    parser.add_argument(
        "--data-dir", type=user_path, metavar="DIR", help="where image paths start; by default beside it"
    )
    parser.add_argument("--encoding", help="by default UTF-8")
    parser.add_argument("--delimiter", help="by default a tab, or in a CSV a comma")
    parser.add_argument("--path-column", metavar="NAME", help="of a CSV; by default path")
    parser.add_argument("--text-column", metavar="NAME", help="of a CSV; by default text")


def sources_of(arguments: Namespace) -> Sequence["Source"]:
    """What `add_source`'s arguments name, through the loader's own readers."""
    from ppdata.base.options import as_mapping
    from ppdata.commands.convert.annotations import Annotations
    from ppdata.datasets.dictionary_building import without_transforms
    from ppdata.datasets.section import Placement, mode_named

    if (arguments.source is None) == (arguments.config is None):
        raise ConfigError("Give either a source or -c CONFIG.")
    global_config, placement = {}, Placement("The source")
    if arguments.config:
        config, mode = config_of(arguments), mode_named(arguments.mode)
        global_config, placement = as_mapping(config.get("Global"), "Global"), Placement(f"{mode}.dataset", mode)
        section = as_mapping(as_mapping(config.get(mode), mode).get("dataset"), placement.where)
    else:
        kind = arguments.format or _format_of(arguments.source, arguments.encoding or "utf-8-sig")
        keys = ("data_dir", "encoding", "delimiter", "path_column", "text_column")
        section = {key: value for key in keys if (value := getattr(arguments, key)) is not None}
        if kind == "lmdb":
            section |= {"name": "LMDBDataSet", "data_dir": arguments.source}
        elif kind in _DATASETS:
            section |= {"name": _DATASETS[kind], "label_file_list": arguments.source}
        else:
            return [Annotations(kind, arguments.source, arguments.data_dir, arguments.encoding or "utf-8-sig")]
    dataset = without_transforms(section, global_config, placement)
    return [source for member in dataset.datasets for source in member.sources]


def _format_of(path: Path, encoding: str) -> str:
    from ppdata.base.text_files import read_text

    if path.is_dir():
        for kind, pattern in ("lmdb", "data.mdb"), ("icdar", "gt_*.txt"), ("labelme", "*.json"):
            if next(path.rglob(pattern), None):
                return kind
        raise ConfigError(f"{path} holds no LMDB, gt_*.txt or LabelMe file. For a label file, give the file itself.")
    if path.suffix.lower() != ".json":
        return {".csv": "csv", ".jsonl": "pubtab", ".mdb": "lmdb"}.get(path.suffix.lower(), "list")
    try:
        content = json.loads(read_text(path, encoding))
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON: {error}") from None
    for kind, key in ("coco", "annotations"), ("mmocr", "data_list"), ("labelme", "shapes"):
        if isinstance(content, dict) and key in content:
            return kind
    raise ConfigError(f"{path} is not COCO, MMOCR or LabelMe JSON.")
