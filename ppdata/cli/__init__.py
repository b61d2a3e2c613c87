"""The `ppdata` command. Each subcommand is a module with a docstring, `add_arguments` and `run`."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from tqdm import tqdm

from ppdata import __version__
from ppdata.errors import PpdataError

_COMMANDS = ("train", "run")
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
    arguments = parser.parse_args(argv)
    _log_to_terminal()
    try:
        return arguments.run(arguments) or 0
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


class _BesideProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        stream = sys.stderr if is_warning else sys.stdout
        tqdm.write("warning: " * is_warning + record.getMessage(), stream)
        stream.flush()


def _log_to_terminal() -> None:
    logger = logging.getLogger("ppdata")
    logger.handlers = [_BesideProgressBars()]
    logger.propagate = False
    logger.setLevel(logging.INFO if os.environ.get("PADDLE_TRAINER_ID", "0") == "0" else logging.WARNING)
