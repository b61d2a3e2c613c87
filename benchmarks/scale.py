"""Start-up and memory on huge datasets, and a long run.

python -m benchmarks.scale --corpus DIR lines 1000000 10000000
python -m benchmarks.scale --corpus DIR lmdb 1000 3000000
python -m benchmarks.scale --corpus DIR soak 30
"""

import argparse
import logging
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil

from benchmarks import peers
from benchmarks.measure import in_own_process
from ppdata import build_dataloader, load_config
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

_PADDLEOCR_LIMIT = 20_000_000  # lines; beyond it, its memory runs to many gigabytes


def _config(dataset: dict[str, Any]) -> dict[str, Any]:
    config = load_config(peers.ROOT / "configs" / "rec_ctc.yml", ["Global.character_dict_path="])
    config["Train"]["dataset"] = {"transforms": config["Train"]["dataset"]["transforms"], **dataset}
    config["Train"]["loader"].update(batch_size_per_card=128, num_workers=2, drop_last=True)
    return config


def _label_file(words: Path, count: int, scratch: Path) -> dict[str, Any]:
    lines = (words / "rec_gt_test.txt").read_bytes().splitlines(keepends=True)
    with (scratch / "labels.txt").open("wb") as file:
        file.writelines(islice(cycle(lines), count))
    return _config({"name": "SimpleDataSet", "data_dir": str(words), "label_file_list": [str(scratch / "labels.txt")]})


def _lmdb(words: Path, count: int, scratch: Path) -> dict[str, Any]:
    image = min(words.rglob("*.png"), key=lambda path: path.stat().st_size).read_bytes()
    write_lmdb(scratch / "lmdb", recognition_entries((image, "word") for _ in range(count)))
    return _config({"name": "LMDBDataSet", "data_dir": str(scratch / "lmdb")})


def _soak(config: dict[str, Any], minutes: int) -> None:
    with build_dataloader(config, "Train", logger=logging.Logger("quiet", logging.ERROR)) as loader:
        for minute in range(1, minutes + 1):
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                for _ in loader:
                    pass
            family = [psutil.Process(), *map(psutil.Process, loader.worker_pids)]
            # Not what is mapped from files, which varies with the other processes that use the same libraries.
            memory = sum(info.rss - info.shared for info in map(psutil.Process.memory_info, family)) / 1e6
            descriptors = sum(process.num_fds() for process in family)
            print(
                f"{minute} min: {loader.stats.delivered:,} samples, {memory:.1f} MB, {descriptors} descriptors",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("kind", choices=("lines", "lmdb", "soak"))
    parser.add_argument("sizes", nargs="+", type=int, help="samples, or minutes")
    arguments = parser.parse_args()
    words = arguments.corpus.resolve() / "rec_ic15_words"
    if arguments.kind != "soak":
        peers.install()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            if arguments.kind == "soak":
                _soak(_label_file(words, 6000, Path(scratch)), size)
                continue
            config = (_label_file if arguments.kind == "lines" else _lmdb)(words, size, Path(scratch))
            os.sync()  # so that writing the data is not timed
            for loader in ["ppdata", "PaddleOCR"][: 1 + (size <= _PADDLEOCR_LIMIT)]:
                result = in_own_process("start", loader, config, "Train", 0)
                print(
                    f"{size:12,} {loader:10} first batch {result['seconds']:6.2f} s {result['memory'] / 1e6:7,.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
