"""The datasets of the cases. Each function takes the corpus and a scratch folder, and gives a dataset's paths."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import invent_word
from ppdata.pixels.kernels.polygons import box_corners
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb
from ppdata.text.fonts import BUILT_IN_FONTS

# Lines are repeated, so that no loader's pause between epochs counts.
EPOCH_LINES = 240_000
EPOCH_PAGES = 6_000
WORD_LABELS = "rec_gt_test.txt"
_LMDB_REPEATS = 50
# Each band of scans has the sizes from its first number of megapixels up to its second.
SCAN_BANDS = {"small": (1, 8), "large": (8, 25)}

Data = Callable[[Path, Path], dict[str, Any]]


def rows_of(label_file: Path) -> list[list[str]]:
    return [line.split("\t") for line in label_file.read_text("utf-8").splitlines()]


def repeated(label_file: Path, target: Path, count: int) -> dict[str, Any]:
    lines = label_file.read_text("utf-8").splitlines()
    write_lines(target, lines * math.ceil(count / len(lines)))
    return {"data_dir": str(label_file.parent), "label_file_list": [str(target)]}


def listed(folder: str, name: str, count: int, corpus: Path, scratch: Path) -> dict[str, Any]:
    return repeated(corpus / folder / name, scratch / f"{folder}.txt", count)


def words_folder(image_format: str, corpus: Path, scratch: Path) -> Path:
    """The words as `png` or as `jpeg`. The JPEG files are made with OpenCV's default quality, as labeling tools do."""
    originals = corpus / "rec_ic15_words"
    if image_format == "png":
        return originals
    folder = scratch / "jpeg_words"
    if not folder.exists():
        folder.mkdir()
        lines = []
        for number, (name, label) in enumerate(rows_of(originals / WORD_LABELS)):
            cv2.imwrite(str(folder / f"{number}.jpg"), cv2.imread(str(originals / name)))
            lines.append(f"{number}.jpg\t{label}")
        write_lines(folder / WORD_LABELS, lines)
    return folder


def words(image_format: str, corpus: Path, scratch: Path, count: int = EPOCH_LINES) -> dict[str, Any]:
    folder = words_folder(image_format, corpus, scratch)
    return repeated(folder / WORD_LABELS, scratch / f"{image_format}_words.txt", count)


def words_lmdb(image_format: str, corpus: Path, scratch: Path) -> dict[str, Any]:
    target = scratch / f"{image_format}_lmdb"
    if not target.exists():
        folder = words_folder(image_format, corpus, scratch)
        samples = [((folder / name).read_bytes(), label) for name, label in rows_of(folder / WORD_LABELS)]
        write_lmdb(target, recognition_entries(samples * _LMDB_REPEATS))
    return {"data_dir": str(target)}


def words_with_sizes(corpus: Path, scratch: Path) -> dict[str, Any]:
    folder = words_folder("png", corpus, scratch)
    label_file = scratch / "sized.txt"
    rows = rows_of(folder / WORD_LABELS)
    write_lines(label_file, ("{}\t{}\t{}\t{}".format(*row, *Image.open(folder / row[0]).size) for row in rows))
    return repeated(label_file, label_file, EPOCH_LINES) | {"data_dir": str(folder), "ds_width": True}


def words_and_large_dictionary(corpus: Path, scratch: Path) -> dict[str, Any]:
    write_lines(scratch / "dictionary.txt", map(chr, [*range(33, 127), *range(0x4E00, 0x4E00 + 20_000 - 94)]))
    return words_lmdb("png", corpus, scratch)


def mix(corpus: Path, scratch: Path) -> dict[str, Any]:
    files = {"name": "SimpleDataSet", "batch_ratio": 0.7, **words("png", corpus, scratch)}
    return {"datasets": [files, {"name": "LMDBDataSet", "batch_ratio": 0.3, **words_lmdb("png", corpus, scratch)}]}


def rendered_words(corpus: Path, scratch: Path) -> dict[str, Any]:
    rng = Random(0)
    write_lines(scratch / "corpus.txt", (invent_word(rng) for _ in range(20_000)))
    return {"datasets": [{"name": "SynthTextDataSet", "batch_ratio": 1, "corpus": str(scratch / "corpus.txt")}]}


def real_scans(image_format: str, band: str, corpus: Path, scratch: Path) -> dict[str, Any]:
    """The pages in the corpus's `det_scans/jpeg.txt` or `det_scans/png.txt` whose size is in the band."""
    folder = corpus / "det_scans"
    least, most = SCAN_BANDS[band]
    lines = []
    for name, label in rows_of(folder / f"{image_format}.txt"):
        with Image.open(folder / name) as picture:
            megapixels = picture.width * picture.height / 1e6
        if least <= megapixels < most:
            lines.append(f"{name}\t{label}")
    if not lines:
        raise SystemExit(f"{folder} has no {image_format} page of {least} to {most} megapixels. Add some.")
    label_file = scratch / f"{band}_{image_format}_scans.txt"
    write_lines(label_file, lines)
    return repeated(label_file, label_file, EPOCH_PAGES) | {"data_dir": str(folder)}


def generated_scans(corpus: Path, scratch: Path) -> dict[str, Any]:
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
    return repeated(label_file, scratch / "scans.txt", EPOCH_PAGES)
