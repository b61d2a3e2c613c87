"""Printed words."""

from pathlib import Path
from random import Random

from ppdata.examples.common import encoded, invent_word, save_image, save_lines, word_image
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb


def write_file_list(folder: Path, rng: Random) -> None:
    # All of printable ASCII, so that the dictionary also serves real English data.
    save_lines(folder / "dict.txt", map(chr, range(33, 127)))
    for part, count in ("train", 6400), ("val", 500):
        words = {f"{part}/{number:05d}.jpg": invent_word(rng, part) for number in range(count)}
        for name, word in words.items():
            save_image(folder / name, word_image(word, rng))
        save_lines(folder / f"{part}.txt", map("\t".join, words.items()))


def write_words_lmdb(folder: Path, rng: Random) -> None:
    words = [invent_word(rng) for _ in range(3000)]
    write_lmdb(folder, recognition_entries((encoded(word_image(word, rng)), word) for word in words))


def write_turned_words(folder: Path, rng: Random) -> None:
    for part, count in ("train", 4800), ("val", 500):
        angles = {f"{part}/{number:05d}.jpg": rng.choice(["0", "180"]) for number in range(count)}
        for name, angle in angles.items():
            image = word_image(invent_word(rng, part), rng)
            save_image(folder / name, image if angle == "0" else image[::-1, ::-1])
        save_lines(folder / f"{part}.txt", map("\t".join, angles.items()))
