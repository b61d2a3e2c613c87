"""Arguments that several commands take: a config, paths, counts and `--force`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.base.urls import Url, is_url


def user_path(text: str) -> Path:
    """A path on the command line means the same as in a config. For example, it may start with `example:`."""
    from ppdata.examples.paths import resolve_path

    if is_url(text):
        raise ArgumentTypeError(f"expected a local path, but {Url(text)} is a URL")
    return resolve_path(text)


def user_location(text: str) -> Path | Url:
    return Url(text) if is_url(text) else user_path(text)


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"expected a whole number of 1 or more, but found {text!r}")
    return int(text)


def add_config(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument("-c", "--config", required=required, metavar="FILE", help="the YAML config")
    parser.add_argument(
        "-o",
        "--opt",
        nargs="+",
        action="extend",
        metavar="KEY=VALUE",
        help="change keys of the config, as in Global.seed=7",
    )


def add_mode(parser: ArgumentParser, default: str | None = "Train") -> None:
    """A default of None stands for all sections."""
    help_text = f"the config's section: Train, Eval or Test (default: {default or 'all of them'})"
    parser.add_argument("--mode", default=default, help=help_text)


def encoding_name(text: str) -> str:
    from ppdata.base.text_files import check_encoding_name

    try:
        return check_encoding_name(text)
    except ValueError as error:
        raise ConfigError(f"--encoding: {error}") from None


def config_of(arguments: Namespace) -> dict[str, Any]:
    """Load the config that `-c` names, with the changes of `-o`."""
    from ppdata.base.config import load_config

    return load_config(arguments.config, arguments.opt)


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace the output if it already exists")


def check_targets(targets: Iterable[Path | None], force: bool, inputs: Iterable[Path | Url | str] = ()) -> None:
    """Raise an error if writing one of `targets` would destroy something. A target of None is skipped.

    `force` allows replacing a target that exists. It never allows replacing an input or the current folder.
    """
    protected_paths = [Path.cwd(), *(Path(str(path)).resolve() for path in inputs)]
    for target in targets:
        if target is None:
            continue
        if any(path.is_relative_to(target.resolve()) for path in protected_paths):
            raise ConfigError(f"Writing {target} would replace the input or the current folder. Choose another place.")
        if target.exists() and not force and not is_empty_folder(target):
            raise ConfigError(f"{target} exists. To replace it, add --force.")


def is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
