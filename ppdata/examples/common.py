"""Inventing words and drawing them. Several examples use this."""

from pathlib import Path
from random import Random
from zlib import crc32

import cv2
import numpy as np

from ppdata.text.fonts import BUILT_IN_FONTS, paper, print_on, with_margins

_CONSONANTS = "bcdfghjklmnpqrstvwxyz"
_VOWELS = "aeiou"
_SHARE_OF_NUMBERS = 0.15


def invent_word(rng: Random, part: str = "train") -> str:
    """A number, or a word that can be pronounced. `part` is `train` or `val`, and no word belongs to both."""
    is_for_training = part == "train"
    while True:
        word = _invent_number(rng) if rng.random() < _SHARE_OF_NUMBERS else _invent_letters(rng)
        # The checksum keeps one word in eight for validation, in all examples.
        is_training_word = crc32(word.encode()) % 8 != 0
        if is_training_word == is_for_training:
            return rng.choice([word, word, word.title(), word.upper()])


def _invent_number(rng: Random) -> str:
    max_digits = rng.randint(2, 6)
    return str(rng.randrange(10, 10**max_digits))


def _invent_letters(rng: Random) -> str:
    """Consonants and vowels take turns."""
    first = rng.randrange(2)
    length = rng.randint(3, 8)
    word = ""
    for position in range(first, first + length):
        word += rng.choice(_CONSONANTS if position % 2 == 0 else _VOWELS)
    return word


def word_image(word: str, rng: Random, darkest: int = 0) -> np.ndarray:
    """The word in a random font, on paper whose gray level is between about `darkest` and 255."""
    font = rng.choice(BUILT_IN_FONTS)
    font_size = rng.randint(22, 34)
    coverage = with_margins(font.coverage(word, font_size), rng)
    background = paper(coverage.shape[0], coverage.shape[1], rng, darkest)
    return print_on(background, coverage, rng)


def encoded(image: np.ndarray, suffix: str = ".jpg") -> bytes:
    """The bytes of an image file."""
    _, content = cv2.imencode(suffix, image)
    return content.tobytes()


def save_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(image, path.suffix))


def wobbled(image: np.ndarray, rng: Random) -> np.ndarray:
    """Slant and bend printed text a little, so that it looks more like handwriting."""
    height, width = image.shape[:2]
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    slant = rng.uniform(-0.15, 0.15) * (y - height / 2)
    sideways_wave = 0.7 * np.sin(y / 4 + rng.uniform(0, 6))
    x += slant + sideways_wave
    vertical_wave = np.sin(x / 7 + rng.uniform(0, 6))
    y += vertical_wave
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
