"""What is measured: PaddleOCR's own configs, with only their data paths and worker counts changed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lmdb

from benchmarks import peers
from ppdata import load_config

# Lines are repeated, so that no loader's pause between epochs counts. Nothing keeps a decoded image.
_EPOCH_LINES = 240_000

Data = Callable[[Path, Path], dict[str, Any]]  # from the corpus and a scratch folder to a dataset's paths


def _label_file(folder: str, name: str, lines: int = _EPOCH_LINES) -> Data:
    def prepare(corpus: Path, scratch: Path) -> dict[str, Any]:
        return repeated(corpus / folder / name, scratch / f"{folder}.txt", lines)

    return prepare


def repeated(label_file: Path, target: Path, count: int) -> dict[str, Any]:
    lines = label_file.read_text("utf-8").splitlines()
    target.write_text("\n".join(lines * -(-count // len(lines))) + "\n", "utf-8")
    return {"data_dir": str(label_file.parent), "label_file_list": [str(target)]}


def _words_lmdb(corpus: Path, scratch: Path) -> dict[str, Any]:
    folder, target = corpus / "rec_ic15_words", scratch / "words_lmdb"
    if not target.exists():
        rows = [line.split("\t") for line in (folder / "rec_gt_test.txt").read_text("utf-8").splitlines()] * 50
        with lmdb.open(str(target), map_size=1 << 32, lib_version=0) as store, store.begin(write=True) as records:
            for number, (name, label) in enumerate(rows, 1):
                records.put(b"image-%09d" % number, (folder / name).read_bytes())
                records.put(b"label-%09d" % number, label.encode())
            records.put(b"num-samples", b"%d" % len(rows))
    return {"data_dir": str(target)}


class Case(NamedTuple):
    config: str
    mode: str
    data: Data
    with_dali: bool = False

    def build(self, configs: Path, corpus: Path, scratch: Path, workers: int) -> dict[str, Any]:
        config = load_config(next(configs.rglob(f"{self.config}.yml")), [f"{self.mode}.loader.num_workers={workers}"])
        if dictionary := config["Global"].get("character_dict_path"):
            config["Global"]["character_dict_path"] = str(peers.PADDLEOCR / dictionary)
        config[self.mode]["dataset"].update(self.data(corpus, scratch))
        return config


_WORDS = _label_file("rec_ic15_words", "rec_gt_test.txt")

CASES = {
    "rec-train": Case("PP-OCRv6_small_rec", "Train", _WORDS),
    "rec-eval": Case("PP-OCRv6_small_rec", "Eval", _WORDS, with_dali=True),
    "crnn-lmdb": Case("rec_mv3_none_bilstm_ctc", "Train", _words_lmdb),
}
