"""Drawings, each with the code that describes it."""

from pathlib import Path
from random import Random

import cv2
import numpy as np

from ppdata.examples.common import save_image

_COLORS = {"red": (40, 40, 220), "green": (60, 170, 40), "blue": (220, 90, 30), "black": (30, 30, 30)}
_CORNERS = {"triangle": 3, "diamond": 4, "circle": 24}
_SIZES = {"0.5": 9, "1.0": 15}
_CELL = 32


def write_drawings(folder: Path, rng: Random) -> None:
    seen: set[str] = set()
    while len(seen) < 2000:
        code, image = "", np.full((2 * _CELL, 2 * _CELL, 3), rng.randint(225, 255), np.uint8)
        for cell in sorted(rng.sample(range(4), rng.randint(1, 3))):
            shape, color, size = (rng.choice(list(options)) for options in (_CORNERS, _COLORS, _SIZES))
            code += f"{shape}({cell}, {color}, {size})\n"
            angles = np.linspace(0, 2 * np.pi, _CORNERS[shape], endpoint=False)
            center = (np.array([cell % 2, cell // 2]) + 0.5) * _CELL + rng.randint(-1, 1)
            outline = center + _SIZES[size] * np.stack([np.sin(angles), -np.cos(angles)], axis=1)
            cv2.fillPoly(image, [outline.round().astype(np.int32)], _COLORS[color], cv2.LINE_AA)
        if code not in seen:
            sample = folder / f"{len(seen) // 100:02d}" / f"{len(seen):04d}"
            save_image(sample / "image.jpg", image)
            (sample / "code.txt").write_text(code, "utf-8")
            seen.add(code)
