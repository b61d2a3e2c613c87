"""What the examples are made of."""

from pathlib import Path
from random import Random
from zlib import crc32

import cv2
import numpy as np

from ppdata.text.fonts import BUILT_IN_FONTS, paper, print_on, with_margins

_CONSONANTS, _VOWELS = "bcdfghjklmnpqrstvwxyz", "aeiou"


def invent_word(rng: Random, part: str = "train") -> str:
    """A number or a pronounceable word. Its checksum decides its part, so no example trains on a word of `val`."""
    while True:
        if rng.random() < 0.15:
            word = str(rng.randrange(10, 10 ** rng.randint(2, 6)))
        else:
            first = rng.randrange(2)
            word = "".join(rng.choice((_CONSONANTS, _VOWELS)[(first + at) % 2]) for at in range(rng.randint(3, 8)))
        if (crc32(word.encode()) % 8 == 0) == (part != "train"):
            return rng.choice([word, word, word.title(), word.upper()])


def word_image(word: str, rng: Random, darkest: int = 0) -> np.ndarray:
    coverage = with_margins(rng.choice(BUILT_IN_FONTS).coverage(word, rng.randint(22, 34)), rng)
    return print_on(paper(coverage.shape[0], coverage.shape[1], rng, darkest), coverage, rng)


def encoded(image: np.ndarray, suffix: str = ".jpg") -> bytes:
    return cv2.imencode(suffix, image)[1].tobytes()


def save_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(image, path.suffix))


def wobbled(image: np.ndarray, rng: Random) -> np.ndarray:
    """Bend print a little, towards handwriting."""
    height, width = image.shape[:2]
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    x += rng.uniform(-0.15, 0.15) * (y - height / 2) + 0.7 * np.sin(y / 4 + rng.uniform(0, 6))
    y += np.sin(x / 7 + rng.uniform(0, 6))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
