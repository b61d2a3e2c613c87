"""What is measured: PaddleOCR's own configs, with only their data paths and worker counts changed."""

import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from benchmarks import family_data, peers
from ppdata import load_config
from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import invent_word
from ppdata.pixels.kernels.polygons import box_corners
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb
from ppdata.text.fonts import BUILT_IN_FONTS

# Lines are repeated, so that no loader's pause between epochs counts. Nothing keeps a decoded image.
_EPOCH_LINES = 240_000
_EPOCH_PAGES = 6_000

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
        write_lmdb(target, recognition_entries(((folder / name).read_bytes(), label) for name, label in rows))
    return {"data_dir": str(target)}


def _words_with_sizes(corpus: Path, scratch: Path) -> dict[str, Any]:
    folder, label_file = corpus / "rec_ic15_words", scratch / "sized.txt"
    rows = [line.split("\t") for line in (folder / "rec_gt_test.txt").read_text("utf-8").splitlines()]
    write_lines(label_file, ("{}\t{}\t{}\t{}".format(*row, *Image.open(folder / row[0]).size) for row in rows))
    return repeated(label_file, label_file, _EPOCH_LINES) | {"data_dir": str(folder), "ds_width": True}


def _words_and_large_dictionary(corpus: Path, scratch: Path) -> dict[str, Any]:
    write_lines(scratch / "dictionary.txt", map(chr, [*range(33, 127), *range(0x4E00, 0x4E00 + 20_000 - 94)]))
    return _words_lmdb(corpus, scratch)


def _mix(corpus: Path, scratch: Path) -> dict[str, Any]:
    files = {"name": "SimpleDataSet", "batch_ratio": 0.7, **_WORDS(corpus, scratch)}
    return {"datasets": [files, {"name": "LMDBDataSet", "batch_ratio": 0.3, **_words_lmdb(corpus, scratch)}]}


def _rendered_words(corpus: Path, scratch: Path) -> dict[str, Any]:
    rng = Random(0)
    write_lines(scratch / "corpus.txt", (invent_word(rng) for _ in range(20_000)))
    return {"datasets": [{"name": "SynthTextDataSet", "batch_ratio": 1, "corpus": str(scratch / "corpus.txt")}]}


def _scans(corpus: Path, scratch: Path) -> dict[str, Any]:
    """A4 pages at 300 dpi, as PNG, with 45 lines each."""
    rng, label_file = Random(0), scratch / "scans" / "labels.txt"
    if not label_file.exists():
        pages = []
        for number in range(16):
            page, label = np.full((3508, 2480), 255, np.uint8), []
            for top in range(200, 3300, 69):
                text = " ".join(invent_word(rng) for _ in range(rng.randint(4, 13)))
                line = BUILT_IN_FONTS[0].coverage(text, 44)[:, :2080]
                page[top : top + len(line), 200 : 200 + line.shape[1]] -= line
                points = box_corners(200, top, 200 + line.shape[1], top + len(line))
                label.append({"transcription": text, "points": points.tolist()})
            label_file.parent.mkdir(exist_ok=True)
            Image.fromarray(page).convert("RGB").save(label_file.with_name(f"{number}.png"))
            pages.append(f"{number}.png\t{json.dumps(label)}")
        write_lines(label_file, pages)
    return repeated(label_file, scratch / "scans.txt", _EPOCH_PAGES)


class Case(NamedTuple):
    config: str  # PaddleOCR's, or ours where PaddleOCR is no peer
    mode: str
    data: Data
    peers: tuple[str, ...] = ("PaddleOCR",)
    overrides: tuple[str, ...] = ()

    def build(self, configs: Path, corpus: Path, scratch: Path, workers: int) -> dict[str, Any]:
        is_ours = "PaddleOCR" not in self.peers
        path = next((peers.ROOT / "configs" if is_ours else configs).rglob(f"{self.config}.y*ml"))
        overrides = (override.replace("SCRATCH", str(scratch)) for override in self.overrides)
        config = load_config(path, [f"{self.mode}.loader.num_workers={workers}", *overrides])
        if is_ours:
            config["Global"].update(character_dict_path=str(scratch / f"{self.config}.txt"), build_dict=True)
        else:
            config = with_paddleocrs_files(config)
        config[self.mode]["dataset"].update(self.data(corpus, scratch))
        return config


def with_paddleocrs_files(node: Any) -> Any:
    """Its configs name dictionaries from the root of its tree."""
    if isinstance(node, dict):
        return {key: with_paddleocrs_files(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(with_paddleocrs_files, node))
    return str(peers.PADDLEOCR / node) if str(node).startswith(("ppocr/", "./ppocr/")) else node


_WORDS = _label_file("rec_ic15_words", "rec_gt_test.txt")
_LINES = _label_file("rec_taigi_poj", "rec_gt.txt")
_STREETS = _label_file("det_ic15", "test_icdar2015_label.txt", _EPOCH_PAGES)
_PHOTO_SIZE = "Train.dataset.transforms.1.ResizePhoto.size=[224, 224]"
_DICTIONARY = ("Global.character_dict_path=SCRATCH/dictionary.txt",)
_COLLATE = "Train.loader.collate_fn="
_BTTR = (
    _COLLATE + "BTTRCollator",
    "Train.dataset.transforms.3=BTTRLabelEncode",
    "Train.dataset.transforms.4.KeepKeys.keep_keys=[name, image, label]",
)
_PLAIN = ("Pillow",)

CASES = {
    "rec-train": Case("PP-OCRv6_small_rec", "Train", _WORDS),
    "rec-eval": Case("PP-OCRv6_small_rec", "Eval", _WORDS, ("PaddleOCR", "DALI")),
    "crnn-lmdb": Case("rec_mv3_none_bilstm_ctc", "Train", _words_lmdb),
    "det6-train": Case("PP-OCRv6_small_det", "Train", _STREETS),
    "det5-train": Case("PP-OCRv5_mobile_det", "Train", _STREETS),
    "det-eval": Case("PP-OCRv6_small_det", "Eval", _STREETS),
    "det6-scans": Case("PP-OCRv6_small_det", "Train", _scans),
    "det5-scans": Case("PP-OCRv5_mobile_det", "Train", _scans),
    "formulas": Case("formula_zip", "Train", family_data.formulas, _PLAIN),
    "handwriting": Case("handwriting_ctc", "Train", family_data.handwriting, _PLAIN),
    "code": Case("image_to_code", "Train", family_data.code, _PLAIN, (_PHOTO_SIZE,)),
    "recipes": Case("recipe_multimodal", "Train", family_data.recipes, _PLAIN),
    # Other inputs and settings.
    "svtr-lmdb": Case("rec_svtrnet", "Train", _words_lmdb),
    "rec-lines": Case("PP-OCRv6_small_rec", "Train", _LINES, overrides=("Global.max_text_length=60",)),
    "rec-lines-eval": Case("PP-OCRv6_small_rec", "Eval", _LINES, overrides=("Global.max_text_length=60",)),
    "rec-short-epochs": Case("PP-OCRv6_small_rec", "Train", _label_file("rec_ic15_words", "rec_gt_test.txt", 1)),
    "rec-batch-1": Case("PP-OCRv6_small_rec", "Eval", _WORDS, overrides=("Eval.loader.batch_size_per_card=1",)),
    "rec-batch-512": Case("PP-OCRv6_small_rec", "Eval", _WORDS, overrides=("Eval.loader.batch_size_per_card=512",)),
    "rec-0-workers": Case("PP-OCRv6_small_rec", "Train", _WORDS, overrides=("Train.loader.num_workers=0",)),
    "rec-6-workers": Case("PP-OCRv6_small_rec", "Train", _WORDS, overrides=("Train.loader.num_workers=6",)),
    "det-scans-eval": Case("PP-OCRv6_small_det", "Eval", _scans),
    "rec-by-width": Case("PP-OCRv6_small_rec", "Train", _words_with_sizes),
    "large-dictionary": Case("rec_mv3_none_bilstm_ctc", "Train", _words_and_large_dictionary, overrides=_DICTIONARY),
    # What has only the floor to compare with.
    "mix": Case("rec_balanced", "Train", _mix, ()),
    "synthetic": Case("rec_balanced", "Train", _rendered_words, ()),
    "pad-collator": Case("handwriting_ctc", "Train", family_data.handwriting, (), (_COLLATE + "PadCollator",)),
    "bttr-collator": Case("formula_zip", "Train", family_data.formulas, (), _BTTR),
}
