"""The examples whose images are single words: `words`, `words_lmdb`, `turned_words` and `handwriting`."""

import csv
from pathlib import Path
from random import Random

import cv2

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import encoded, invent_word, save_image, wobbled, word_image
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

_WORD_COUNTS = {"train": 6400, "val": 500}
_TURNED_WORD_COUNTS = {"train": 4800, "val": 500}
_LMDB_WORD_COUNT = 3000
_HANDWRITTEN_WORD_COUNT = 5000  # before repeated words are removed
# A careless CSV reader changes these labels, or takes them for missing values.
_WORDS_THAT_TEST_A_CSV_READER = ["NA", "null", "007", 'say "so"', "yes,no"]


def write_file_list(folder: Path, rng: Random) -> None:
    """Write the label files `train.txt` and `val.txt`, their images, and `dict.txt`."""
    # The dictionary has all printable ASCII characters but the space, so that it also serves real English data.
    write_lines(folder / "dict.txt", [chr(code) for code in range(ord("!"), ord("~") + 1)])
    for part, count in _WORD_COUNTS.items():
        word_by_name = {f"{part}/{number:05d}.jpg": invent_word(rng, part) for number in range(count)}
        for name, word in word_by_name.items():
            save_image(folder / name, word_image(word, rng))
        _write_label_file(folder / f"{part}.txt", word_by_name)


def write_words_lmdb(folder: Path, rng: Random) -> None:
    words = [invent_word(rng) for _ in range(_LMDB_WORD_COUNT)]
    samples = ((encoded(word_image(word, rng)), word) for word in words)
    write_lmdb(folder, recognition_entries(samples))


def write_turned_words(folder: Path, rng: Random) -> None:
    """For an angle classifier. A word that is upside down has the label 180, and any other has the label 0."""
    for part, count in _TURNED_WORD_COUNTS.items():
        angle_by_name = {f"{part}/{number:05d}.jpg": rng.choice(["0", "180"]) for number in range(count)}
        for name, angle in angle_by_name.items():
            image = word_image(invent_word(rng, part), rng)
            if angle == "180":
                image = image[::-1, ::-1]
            save_image(folder / name, image)
        _write_label_file(folder / f"{part}.txt", angle_by_name)


def write_handwriting(folder: Path, rng: Random) -> None:
    """Write `words.csv`, and images in the folders of the dataset IAM: `words/a01/a01-002u/a01-002u-03-04.png`."""
    invented = [invent_word(rng) for _ in range(_HANDWRITTEN_WORD_COUNT)]
    without_repeats = list(dict.fromkeys(invented))
    with (folder / "words.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "text"])
        for number, word in enumerate(_WORDS_THAT_TEST_A_CSV_READER + without_repeats):
            # The digits of the number make the name. Word 1234 gets the name in the docstring.
            group = f"a{number // 1000:02d}"
            form = f"{group}-{number // 100 % 10:03d}u"
            name = f"{form}-{number // 10 % 10:02d}-{number % 10:02d}.png"
            image = wobbled(word_image(word, rng, darkest=200), rng)
            save_image(folder / "words" / group / form / name, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
            table.writerow([name, word])


def _write_label_file(path: Path, label_by_name: dict[str, str]) -> None:
    write_lines(path, [f"{name}\t{label}" for name, label in label_by_name.items()])
