"""Printed words."""

import csv
from pathlib import Path
from random import Random

import cv2

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import encoded, invent_word, save_image, wobbled, word_image
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb


def write_file_list(folder: Path, rng: Random) -> None:
    # All of printable ASCII, so that the dictionary also serves real English data.
    write_lines(folder / "dict.txt", map(chr, range(33, 127)))
    for part, count in ("train", 6400), ("val", 500):
        words = {f"{part}/{number:05d}.jpg": invent_word(rng, part) for number in range(count)}
        for name, word in words.items():
            save_image(folder / name, word_image(word, rng))
        write_lines(folder / f"{part}.txt", map("\t".join, words.items()))


def write_words_lmdb(folder: Path, rng: Random) -> None:
    words = [invent_word(rng) for _ in range(3000)]
    write_lmdb(folder, recognition_entries((encoded(word_image(word, rng)), word) for word in words))


def write_turned_words(folder: Path, rng: Random) -> None:
    for part, count in ("train", 4800), ("val", 500):
        angles = {f"{part}/{number:05d}.jpg": rng.choice(["0", "180"]) for number in range(count)}
        for name, angle in angles.items():
            image = word_image(invent_word(rng, part), rng)
            save_image(folder / name, image if angle == "0" else image[::-1, ::-1])
        write_lines(folder / f"{part}.txt", map("\t".join, angles.items()))


def write_handwriting(folder: Path, rng: Random) -> None:
    """As IAM's words are laid out, with a CSV."""
    words = ["NA", "null", "007", 'say "so"', "yes,no", *dict.fromkeys(invent_word(rng) for _ in range(5000))]
    with (folder / "words.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "text"])
        for number, word in enumerate(words):
            group = f"a{number // 1000:02d}"
            form = f"{group}-{number // 100 % 10:03d}u"
            name = f"{form}-{number // 10 % 10:02d}-{number % 10:02d}.png"
            image = cv2.cvtColor(wobbled(word_image(word, rng, darkest=200), rng), cv2.COLOR_BGR2GRAY)
            save_image(folder / "words" / group / form / name, image)
            table.writerow([name, word])
