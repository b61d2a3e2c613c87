"""The `ppdata` command. Each subcommand is a module with a docstring, `add_arguments` and `run`."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper

from tqdm import tqdm

from ppdata import __version__
from ppdata.base.errors import PpdataError
from ppdata.base.log import DEFAULT_LOGGER

_COMMANDS = ("new", "check", "preview", "profile", "train", "run", "convert", "split", "dict")
_FROM_EXTRAS = {"paddle": "PaddlePaddle", "cv2": "OpenCV"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ppdata", description="A fast, reproducible data pipeline for OCR.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = import_module(f"ppdata.commands.{name}")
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
        with _logging_to_the_terminal(getattr(arguments, "json", False)):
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


@contextmanager
def _logging_to_the_terminal(keeps_stdout_clear: bool) -> Iterator[None]:
    is_first_rank = os.environ.get("PADDLE_TRAINER_ID", "0") == "0"
    handler = _BesideProgressBars(keeps_stdout_clear)
    level_before, propagated_before = DEFAULT_LOGGER.level, DEFAULT_LOGGER.propagate
    DEFAULT_LOGGER.setLevel(logging.INFO if is_first_rank else logging.WARNING)
    DEFAULT_LOGGER.propagate = False  # a library may have given the root logger a handler, which would print it again
    DEFAULT_LOGGER.addHandler(handler)
    try:
        yield
    finally:
        DEFAULT_LOGGER.removeHandler(handler)
        DEFAULT_LOGGER.setLevel(level_before)
        DEFAULT_LOGGER.propagate = propagated_before
