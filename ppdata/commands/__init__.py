"""The `ppdata` command.

Each subcommand is a module or a folder with two functions, `add_arguments` and `run`. Its docstring is its `--help`.
All subcommands are imported at every start. So they import NumPy, OpenCV and the loader only inside their functions.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn

from ppdata import __version__
from ppdata.base.errors import PpdataError
from ppdata.base.printable import printable

_COMMANDS = (
    "new",
    "check",
    "preview",
    "profile",
    "train",
    "eval",
    "run",
    "convert",
    "split",
    "dict",
    "predict",
    "audit",
    "remap",
)
_OPTIONAL_LIBRARIES = {"paddle": "PaddlePaddle", "cv2": "OpenCV"}  # by the name of the module

_EXIT_ERROR = 2
# A shell reports a signal as 128 plus the signal's number.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. An error that the user can fix is printed without a traceback."""
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    try:
        return _run(arguments)
    except BrokenPipeError:
        # The reader, such as `head`, has ended. Without this, Python would fail again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except PpdataError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in _OPTIONAL_LIBRARIES:
            raise
        message = f"{_OPTIONAL_LIBRARIES[error.name]} is not installed. Install ppdata with its [cpu] or [gpu] extra."
    print(f"error: {printable(message)}", file=sys.stderr)
    return _EXIT_ERROR


class _Parser(argparse.ArgumentParser):
    """An error may quote an argument, and a shell may have made that argument from a file's name."""

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _create_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ppdata", description="A fast, reproducible data pipeline for OCR.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = import_module(f"ppdata.commands.{name}")
        description = module.__doc__ or ""
        first_line, _, _ = description.partition("\n")
        command = commands.add_parser(
            name, help=first_line, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _create_parser()
    is_run_command = words[:1] == ["run"]
    asks_for_help = words[1:2] in (["-h"], ["--help"])
    if is_run_command and not asks_for_help:
        # The words after `run` are for Python. argparse would refuse an option such as `-u`, so it must not see them.
        arguments = parser.parse_args(["run"])
        arguments.words = words[1:]
        return arguments
    return parser.parse_args(words)


def _run(arguments: argparse.Namespace) -> int:
    from ppdata.commands.terminal import logging_to_the_terminal, printable_output

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may have characters that the terminal cannot show
    warnings.filterwarnings("ignore", "No ccache found")  # Paddle warns about C++ extensions, which we do not use
    prints_json = getattr(arguments, "json", False)
    with printable_output(), logging_to_the_terminal(only_to_stderr=prints_json):
        exit_code = arguments.run(arguments)
    return exit_code or 0
