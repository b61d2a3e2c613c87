"""Run a script of a PaddleOCR checkout, unedited, on ppdata's loader.

It takes what `python` takes. Operators that the checkout has added or changed run from the checkout's code.

examples:
  ppdata run tools/train.py -c configs/rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml
  ppdata run -u -m paddle.distributed.launch --gpus 0,1 tools/train.py -c my.yml
"""

import os
import re
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from ppdata.base.errors import ConfigError

# Python's options may be joined, as in `-uB`. One of c, m, W and X ends the word, or is followed by its value.
_PYTHON_OPTIONS = re.compile(r"-(?P<flags>[^cmWX]*)(?P<with_value>[cmWX]?)(?P<value>.*)", re.DOTALL)
_FLAGS_THAT_HIDE_PPDATA = "EIS"  # they switch off PYTHONPATH or sitecustomize


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs=REMAINDER, metavar="...", help="Python's options, a script, and its arguments")


def run(arguments: Namespace) -> int:
    words = arguments.words
    _check_words(words)
    # Through the environment, so that it reaches the ranks that a launcher starts.
    startup = Path(__file__).resolve().parent.parent / "adapters" / "paddleocr" / "startup"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(startup), os.environ.get("PYTHONPATH")]))
    if sys.platform != "win32":  # so that signals reach the script itself
        os.execv(sys.executable, [sys.executable, *words])
    return subprocess.call([sys.executable, *words])


def _check_words(words: list[str]) -> None:
    """Check Python's own options, up to the script, the module or the command."""
    remaining = iter(words)
    for word in remaining:
        options = _PYTHON_OPTIONS.fullmatch(word)
        if options is None:
            if Path(word).exists():
                return
            break
        if word.startswith("--"):
            return  # Python says what is wrong with a long option
        for flag in set(options["flags"]) & set(_FLAGS_THAT_HIDE_PPDATA):
            raise ConfigError(f"With Python's option -{flag}, the script would run on PaddleOCR's loader. Remove it.")
        if options["with_value"] in ("c", "m"):
            return
        if options["with_value"] and not options["value"]:
            next(remaining, None)
    raise ConfigError("Expected a script of the checkout that you are in, as in: ppdata run tools/train.py -c x.yml")
