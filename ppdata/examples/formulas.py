"""Formulas in CROHME's layout: white on black, in a zip."""

import zipfile
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import encoded, wobbled
from ppdata.text.fonts import BUILT_IN_FONTS

_SYMBOLS, _OPERATORS = "0123456789abnxy", "+-="


def write_formulas(folder: Path, rng: Random) -> None:
    write_lines(folder / "dictionary.txt", ["eos", "sos", *_SYMBOLS, *_OPERATORS, *"^{}", "\\frac"])
    seen: set[str] = set()
    with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for split, count in ("train", 3200), ("test", 200):
            captions: list[str] = []
            while len(captions) < count:
                caption, image = _formula(rng)
                if caption not in seen:
                    seen.add(caption)
                    archive.writestr(f"{split}/{split}_{len(captions)}.bmp", encoded(wobbled(image, rng), ".bmp"))
                    captions.append(f"{split}_{len(captions)}\t{caption}\n")
            archive.writestr(f"{split}/caption.txt", "".join(captions))


def _formula(rng: Random) -> tuple[str, np.ndarray]:
    font, size = rng.choice(BUILT_IN_FONTS), rng.randint(18, 22)
    canvas, tokens, left = np.zeros((2 * size + 4, 12 * size), np.uint8), [], 3

    def draw(symbol: str, top: int, scale: float = 1) -> int:
        ink = font.coverage(symbol, round(size * scale))
        place = canvas[top : top + len(ink), left : left + ink.shape[1]]
        np.maximum(place, ink[: len(place)], out=place)
        return int(ink.shape[1]) + 2

    for term in range(rng.randint(2, 3)):
        if term:
            tokens.append(rng.choice(_OPERATORS))
            left += draw(tokens[-1], size // 2)
        first, second, kind = rng.choice(_SYMBOLS), rng.choice(_SYMBOLS), rng.random()
        if kind < 0.2:
            tokens.append(f"\\frac {{ {first} }} {{ {second} }}")
            width = max(draw(first, 0, 0.85), draw(second, size + 2, 0.85))
            cv2.line(canvas, (left, size + 2), (left + width - 2, size + 2), (255,))
            left += width
        else:
            tokens.append(first if kind > 0.45 else f"{first} ^ {{ {second} }}")
            left += draw(first, size // 2)
            left += 0 if kind > 0.45 else draw(second, 1, 0.75)
    return " ".join(tokens), canvas[:, : left + 2]
