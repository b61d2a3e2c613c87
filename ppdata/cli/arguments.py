"""Arguments that several commands take."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ppdata.config import load_config


def add_config(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument("-c", "--config", required=required, metavar="FILE", help="a YAML config")
    parser.add_argument(
        "-o", "--opt", nargs="+", action="extend", metavar="KEY=VALUE", help="overrides, such as Global.seed=7"
    )


def config_of(arguments: Namespace) -> dict[str, Any]:
    return load_config(arguments.config, arguments.opt)
