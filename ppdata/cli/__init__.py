"""The `ppdata` command. Each subcommand is a module with a docstring, `add_arguments` and `run`."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from tqdm import tqdm

from ppdata import __version__
from ppdata.errors import PpdataError
from ppdata.log import logging_to

_COMMANDS = ("new", "check", "preview", "profile", "train", "run", "convert", "split", "dict")
_FROM_EXTRAS = {"paddle": "PaddlePaddle", "cv2": "OpenCV"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ppdata", description="A fast, reproducible data pipeline for OCR.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = import_module(f"ppdata.cli.{name}")
        text = module.__doc__ or ""
        layout = argparse.RawDescriptionHelpFormatter
        command = commands.add_parser(name, help=text.splitlines()[0], description=text, formatter_class=layout)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = _parse(parser, list(sys.argv[1:] if argv is None else argv))
    if isinstance(sys.stdout, TextIOWrapper):  # labels are in any script, and terminals are not
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", "No ccache found")  # Paddle's, about C++ extensions
    try:
        with logging_to(_terminal_logger(getattr(arguments, "json", False))):
            return arguments.run(arguments) or 0
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except PpdataError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in _FROM_EXTRAS:
            raise
        message = f"{_FROM_EXTRAS[error.name]} is not installed. Install ppdata with its [cpu] or [gpu] extra."
    except KeyboardInterrupt:
        return 130
    print(f"error: {message}", file=sys.stderr)
    return 2


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    # All that follows `run` is for Python. argparse would take an option such as `-u` for one of ours.
    if words[:1] == ["run"] and words[1:2] not in (["-h"], ["--help"]):
        arguments = parser.parse_args(["run"])
        arguments.words = words[1:]
        return arguments
    return parser.parse_args(words)


class _BesideProgressBars(logging.Handler):
    def __init__(self, keeps_stdout_clear: bool) -> None:
        super().__init__()
        self.keeps_stdout_clear = keeps_stdout_clear

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        stream = sys.stderr if is_warning or self.keeps_stdout_clear else sys.stdout
        tqdm.write("warning: " * is_warning + record.getMessage(), stream)
        stream.flush()


def _terminal_logger(keeps_stdout_clear: bool) -> logging.Logger:
    is_first_rank = os.environ.get("PADDLE_TRAINER_ID", "0") == "0"
    logger = logging.Logger("ppdata.cli", logging.INFO if is_first_rank else logging.WARNING)
    logger.addHandler(_BesideProgressBars(keeps_stdout_clear))
    return logger
