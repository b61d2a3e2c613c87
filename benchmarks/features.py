"""Workers, slow storage, the cache, start-up, bare operators and the commands.

python -m benchmarks.features --configs DIR --corpus DIR
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.arguments import add_data_folders
from benchmarks.cases import CASES
from benchmarks.data import repeated
from benchmarks.measure import in_own_process
from ppdata.base.resources import usable_cores
from ppdata.commands.profile.timing import time_loader
from ppdata.sources.storage import images

_PATHS = "data_dir", "label_file_list"


def _seconds(*arguments: Any) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
    assert done.returncode in (0, 1) and b"Traceback" not in done.stderr, done.stderr
    return time.perf_counter() - start


def _loaders(name: str, config: dict[str, Any], mode: str) -> None:
    rates = {workers: time_loader(config, mode, workers, 3) for workers in sorted({1, 2, usable_cores()})}
    print(f"{name}: " + ", ".join(f"{rate:,.0f} samples/s on {workers} workers" for workers, rate in rates.items()))
    ceiling = in_own_process("speed", "ppdata", config, mode, 3)["ceiling"]
    print(f"  the trainer's own CPU time allows {ceiling:,.0f} samples/s")
    read_file = images.read_file
    images.read_file = lambda path: time.sleep(0.005) or read_file(path)
    print(f"  with 5 ms added to each read: {time_loader(config, mode, 2, 3) / rates[2]:.0%} of the rate")
    images.read_file = read_file
    cached = config | {"Global": config["Global"] | {"cache_mb": 500}}
    print(f"  with cache_mb: {time_loader(cached, mode, 2, 3) / rates[2]:.2f}x")


def _beside_paddleocr(config: dict[str, Any], scratch: Path) -> None:
    """`config` has epochs of about 15 batches."""
    for name in ("ppdata", "PaddleOCR"):
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(scratch / "compiled")):
            cold, warm = (in_own_process("launch", name, config, "Train", time.time()) for _ in range(2))
        print(f"{name}, from starting Python to the first batch: {cold:.1f} s the first time, and then {warm:.1f} s")
        print(f"  the longest wait across two epochs' ends: {in_own_process('wait', name, config, 'Train', 40):.3f} s")
        bare = in_own_process("transform", name, config, "Eval", 3)["rate"]
        print(f"  bare transform of the Eval chain: {bare:,.0f} samples/s", flush=True)


def _cold_lmdb(config: dict[str, Any], count: int = 55_000) -> None:
    """Most of a first epoch, of an LMDB that is not in the system's file cache."""
    for name in ("ppdata", "PaddleOCR"):
        with Path(config["Train"]["dataset"]["data_dir"], "data.mdb").open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        print(f"{name}, from a cold LMDB: {in_own_process('first', name, config, 'Train', count):,.0f} samples/s")


def _commands(config: dict[str, Any], words: Path, scratch: Path, count: int = 120_000) -> None:
    config["Train"]["dataset"].update(repeated(words / "rec_gt_test.txt", labels := scratch / "many.txt", count))
    (path := scratch / "config.yml").write_text(json.dumps(config | {"Eval": None}))
    for command in (["preview", "-c", path, "--out", scratch / "preview.png"], ["profile", "-c", path]):
        print(f"ppdata {command[0]}: {_seconds('-m', 'ppdata', *command):.1f} s")
    for command in (
        ["check", "-c", path],
        ["convert", labels, scratch / "lmdb", "--data-dir", words],
        ["split", labels],
        ["dict", labels, "--out", scratch / "dict.txt"],
    ):
        print(f"ppdata {command[0]}: {count / _seconds('-m', 'ppdata', *command):,.0f} samples/s, start-up included")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_folders(parser)
    arguments = parser.parse_args()
    logging.disable()
    corpus = arguments.corpus.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("det6-train", "rec-eval", "rec-train"):
            config = CASES[name].build(arguments.configs, corpus, Path(scratch), 2)
            _loaders(name, config, CASES[name].mode)
        _cold_lmdb(CASES["crnn-lmdb"].build(arguments.configs, corpus, Path(scratch), 2))
        config = CASES["rec-short-epochs"].build(arguments.configs, corpus, Path(scratch), 2)
        config["Eval"]["dataset"].update({key: config["Train"]["dataset"][key] for key in _PATHS})
        _beside_paddleocr(config, Path(scratch))
        _commands(config, corpus / "rec_ic15_words", Path(scratch))


if __name__ == "__main__":
    main()
