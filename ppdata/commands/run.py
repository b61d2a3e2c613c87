"""Run a script of a PaddleOCR checkout on ppdata's loader, without editing the script.

Write `ppdata run` where you would write `python`. If the checkout has added or changed an operator, the checkout's code
is used for that operator.

examples:
  ppdata run tools/train.py -c configs/rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml
  ppdata run -u -m paddle.distributed.launch --gpus 0,1 tools/train.py -c my.yml
"""

import os
import re
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from ppdata.base.errors import ConfigError

# One word may hold several of Python's options, as in `-uB`. The options c, m, W and X take a value. That value is the
# rest of the word, as in `-Wignore`, or else the next word.
_PYTHON_OPTIONS = re.compile(r"-(?P<flags>[^cmWX]*)(?P<option_with_value>[cmWX]?)(?P<value>.*)", re.DOTALL)
_FLAGS_THAT_HIDE_PPDATA = "EIS"  # they switch off PYTHONPATH or sitecustomize


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs=REMAINDER, metavar="...", help="Python's options, a script, and its arguments")


def run(arguments: Namespace) -> int:
    _check_python_options(arguments.words)
    _add_startup_folder_to_pythonpath()
    command = [sys.executable, *arguments.words]
    if sys.platform == "win32":
        from ppdata.loader.starting.windows import run_in_our_place

        return run_in_our_place(command)
    # The script replaces this process, so signals reach the script itself. This call never returns.
    return os.execv(sys.executable, command)


def _add_startup_folder_to_pythonpath() -> None:
    """Python runs that folder's `sitecustomize.py` when it starts. So do the ranks that a launcher starts."""
    package = Path(__file__).resolve().parent.parent
    folders = [str(package / "adapters" / "paddleocr" / "startup")]
    if os.environ.get("PYTHONPATH"):
        folders.append(os.environ["PYTHONPATH"])
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)


def _check_python_options(words: list[str]) -> None:
    """Check the words that are for Python itself. They end at the script, at `-m` or at `-c`."""
    remaining_words = iter(words)
    for word in remaining_words:
        options = _PYTHON_OPTIONS.fullmatch(word)
        if options is None:  # this word is the script
            if Path(word).exists():
                return
            break
        if word.startswith("--"):
            return  # Python says what is wrong with a long option
        for flag in options["flags"]:
            if flag in _FLAGS_THAT_HIDE_PPDATA:
                raise ConfigError(
                    f"With Python's option -{flag}, the script would run on PaddleOCR's loader. Remove it."
                )
        if options["option_with_value"] in ("c", "m"):
            return
        value_is_next_word = options["option_with_value"] and not options["value"]
        if value_is_next_word:
            next(remaining_words, None)
    raise ConfigError("Expected a script of the checkout that you are in, as in: ppdata run tools/train.py -c x.yml")
