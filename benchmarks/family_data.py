"""Real images, laid out as the four families keep them."""

import csv
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import WORD_LABELS, rows_of, words_folder
from ppdata.examples.recipes import record_of, save_part


def _photos(corpus: Path) -> list[Path]:
    return sorted((corpus / "det_totaltext" / "rgb").iterdir())


def formulas(corpus: Path, scratch: Path) -> dict[str, Any]:
    return {"data_dir": str(corpus / "crohme_2014" / "data.zip"), "split": "2014"}


def handwriting(image_format: str, corpus: Path, scratch: Path) -> dict[str, Any]:
    folder = words_folder(image_format, corpus, scratch)
    rows = rows_of(folder / WORD_LABELS)
    with (scratch / "words.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["path", "text"], *rows * 10])
    return {"data_dir": str(folder), "label_file_list": [str(scratch / "words.csv")], "validation_split": None}


def code(corpus: Path, scratch: Path) -> dict[str, Any]:
    lines = Path(shutil.__file__).read_text("utf-8").splitlines(keepends=True)
    for number, photo in enumerate(_photos(corpus) * 10):
        (folder := scratch / "code" / str(number)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, folder / "image.jpg")
        (folder / "code.txt").write_text("".join(lines[3 * number : 3 * number + 12]), "utf-8")
    return {"data_dir": str(scratch / "code"), "validation_split": None}


def recipes(corpus: Path, scratch: Path) -> dict[str, Any]:
    rng, folder, records, names = np.random.default_rng(0), scratch / "recipes", {}, {}
    (folder / "train/0/0/0/0").mkdir(parents=True, exist_ok=True)
    for number, photo in enumerate(_photos(corpus) * 10):
        key, words = f"0000{number}", rng.integers(2, 4000, 9).tolist()
        shutil.copyfile(photo, folder / "train/0/0/0/0" / f"{key}.jpg")
        records[key] = record_of(words, rng.random((10, 1024), np.float32), 0, [f"{key}.jpg"])
        names[key] = list(map(str, words))
    save_part(folder, "train", records, names)
    return {"data_dir": str(folder)}
