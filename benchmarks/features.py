"""What has no peer: workers, slow storage, the cache, start-up, bare operators and the commands.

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

from benchmarks.cases import CASES, repeated
from benchmarks.measure import in_own_process
from ppdata import create_operators, transform
from ppdata.cores import usable_cores
from ppdata.inspection.timing import time_loader
from ppdata.sources import images

_FIRST_BATCH = "import ppdata, sys; next(iter(ppdata.build_dataloader(ppdata.load_config(sys.argv[1]), 'Train')))"


def _seconds(*arguments: Any, **environment: str) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], env=os.environ | environment, capture_output=True)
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


def _bare_transform(config: dict[str, Any], words: Path) -> None:
    operators = create_operators(config["Eval"]["dataset"]["transforms"], config["Global"])
    contents, start = [path.read_bytes() for path in words.rglob("*.png")] * 10, time.perf_counter()
    for content in contents:
        transform({"image": content, "label": "word"}, operators)
    print(f"bare transform, rec-eval's chain: {len(contents) / (time.perf_counter() - start):,.0f} samples/s")


def _commands(config: dict[str, Any], words: Path, scratch: Path, count: int = 120_000) -> None:
    config["Train"]["dataset"].update(repeated(words / "rec_gt_test.txt", labels := scratch / "many.txt", count))
    (path := scratch / "config.yml").write_text(json.dumps(config | {"Eval": None}))
    empty = {"NUMBA_CACHE_DIR": str(scratch / "compiled")}
    cold, warm = (_seconds("-c", _FIRST_BATCH, path, **empty) for _ in range(2))
    print(
        f"from starting Python to the first batch: {cold:.1f} s the first time, which compiles, and then {warm:.1f} s"
    )
    for command in (
        ["check", "-c", path],
        ["convert", labels, scratch / "lmdb", "--data-dir", words],
        ["split", labels],
        ["dict", labels, "--out", scratch / "dict.txt"],
    ):
        print(f"ppdata {command[0]}: {count / _seconds('-m', 'ppdata', *command):,.0f} samples/s, start-up included")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--configs", type=Path, required=True)
    parser.add_argument("--corpus", type=Path, required=True)
    arguments = parser.parse_args()
    logging.disable()
    corpus = arguments.corpus.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("det6-train", "rec-eval", "rec-train"):
            config = CASES[name].build(arguments.configs, corpus, Path(scratch), 2)
            _loaders(name, config, CASES[name].mode)
        _bare_transform(config, corpus / "rec_ic15_words")
        _commands(config, corpus / "rec_ic15_words", Path(scratch))


if __name__ == "__main__":
    main()
