"""Time an LMDB and a folder of JPEG words that are not in the system's file cache, beside PaddleOCR. Linux only.

python -m benchmarks.cold --configs DIR --corpus DIR --folder DIR

A dataset that is larger than the file cache gives nearly every sample from the disk. To have that without special
rights, each run first drops the dataset's own pages from the cache, and then reads only a tenth of an epoch. ppdata is
told that it has little memory. The system still remembers the folder's file names, so a really cold folder is slower.
"""

import argparse
import os
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import data
from benchmarks.arguments import add_data_folders, add_results_file
from benchmarks.cases import CASES
from benchmarks.environment import prepare_environment
from benchmarks.measure import in_own_process
from benchmarks.results import save_result
from ppdata.base.atomic_files import write_lines
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

_SHARE_THAT_IS_READ = 0.1
_FILES_IN_A_FOLDER = 1000


def _samples(corpus: Path, folder: Path, count: int) -> Iterator[tuple[bytes, str]]:
    words = data.words_folder("jpeg", corpus, folder)
    rows = data.rows_of(words / data.WORD_LABELS)
    return islice(cycle([((words / name).read_bytes(), label) for name, label in rows]), count)


def _lmdb(corpus: Path, folder: Path, count: int) -> tuple[dict[str, Any], list[Path]]:
    """The dataset's keys, and its files."""
    target = folder / f"lmdb_{count}"
    if not target.exists():
        unfinished = target.with_suffix(".unfinished")
        write_lmdb(unfinished, recognition_entries(_samples(corpus, folder, count)))
        unfinished.rename(target)
    return {"name": "LMDBDataSet", "data_dir": str(target)}, [target / "data.mdb"]


def _files(corpus: Path, folder: Path, count: int) -> tuple[dict[str, Any], list[Path]]:
    label_file = folder / f"files_{count}" / "labels.txt"
    root = label_file.parent
    if not label_file.exists():
        lines = []
        for number, (content, label) in enumerate(_samples(corpus, folder, count)):
            name = f"{number // _FILES_IN_A_FOLDER}/{number}.jpg"
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            lines.append(f"{name}\t{label}")
        os.sync()  # The system cannot drop a page that it has not yet written.
        write_lines(label_file, lines)
    keys = {"name": "SimpleDataSet", "data_dir": str(root), "label_file_list": [str(label_file)]}
    return keys, [root / name for name, _ in data.rows_of(label_file)]


def _drop_from_file_cache(paths: Iterable[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


_KINDS = {"lmdb": _lmdb, "files": _files}


def _time_kind(kind: str, arguments: argparse.Namespace) -> None:
    corpus = arguments.corpus.resolve()
    folder = arguments.folder.resolve()
    keys, paths = _KINDS[kind](corpus, folder, arguments.samples)
    case = CASES["crnn-lmdb-jpeg"]._replace(data=lambda corpus, scratch: keys)
    config = case.build(arguments.configs, corpus, folder, arguments.workers)
    rates: dict[str, list[int]] = {"ppdata": [], "PaddleOCR": []}
    for _ in range(arguments.rounds):
        for loader, own_rates in rates.items():
            _drop_from_file_cache(paths)
            count = arguments.samples * _SHARE_THAT_IS_READ
            own_rates.append(round(in_own_process("cold", loader, config, "Train", count)))
    ours = median(rates["ppdata"])
    theirs = median(rates["PaddleOCR"])
    print(f"cold-{kind}: {ours / theirs:.1f}x   samples/s: ppdata {ours:,.0f}, PaddleOCR {theirs:,.0f}", flush=True)
    save_result(arguments.out, f"cold-{kind}", {"samples_per_second": rates, "ratio": round(ours / theirs, 3)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_folders(parser)
    add_results_file(parser, "cold.json")
    parser.add_argument("--folder", type=Path, required=True, help="on the disk to test; the datasets are kept there")
    parser.add_argument("--only", choices=_KINDS)
    parser.add_argument("--samples", type=int, default=400_000, help="in each dataset, which then has about 2 GB")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    prepare_environment()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for kind in [arguments.only] if arguments.only else _KINDS:
        _time_kind(kind, arguments)


if __name__ == "__main__":
    main()
