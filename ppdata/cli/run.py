"""Run a script of a PaddleOCR checkout, unedited, on ppdata's loader.

It takes what `python` takes. Operators that the fork has added or changed run from the fork's code.

examples:
  ppdata run tools/train.py -c configs/rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml
  ppdata run -m paddle.distributed.launch --gpus 0,1 tools/train.py -c my.yml
"""

import os
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from ppdata.errors import ConfigError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", nargs=REMAINDER, help="a module to run, and its arguments")
    parser.add_argument("script", nargs=REMAINDER, help="a script, and its arguments")


def run(arguments: Namespace) -> int:
    words = ["-m", *arguments.module] if arguments.module else arguments.script
    if not words or not (arguments.module or Path(words[0]).is_file()):
        raise ConfigError(
            "Expected a script of the checkout that you are in, as in: ppdata run tools/train.py -c x.yml"
        )
    # Through the environment, so that it reaches the ranks that a launcher starts.
    startup = Path(__file__).resolve().parent.parent / "compat" / "startup"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(startup), os.environ.get("PYTHONPATH")]))
    if sys.platform != "win32":  # so that signals reach the script itself
        os.execv(sys.executable, [sys.executable, *words])
    return subprocess.call([sys.executable, *words])
