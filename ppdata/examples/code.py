"""The example `drawings`: pictures of colored shapes, each with the code that describes it."""

from pathlib import Path
from random import Random

import cv2
import numpy as np

from ppdata.examples.common import save_image

_COLORS = {"red": (40, 40, 220), "green": (60, 170, 40), "blue": (220, 90, 30), "black": (30, 30, 30)}
_CORNER_COUNTS = {"triangle": 3, "diamond": 4, "circle": 24}
_RADIUS_BY_SIZE = {"0.5": 9, "1.0": 15}
_CELL_SIDE = 32  # a drawing is a grid of 2 x 2 cells, and each cell has at most one shape
_DRAWING_COUNT = 2000


def write_drawings(folder: Path, rng: Random) -> None:
    """Each drawing is a folder such as `01/0123`, with `image.jpg` and `code.txt`. No two have the same code."""
    seen_codes: set[str] = set()
    while len(seen_codes) < _DRAWING_COUNT:
        code, image = _invent_drawing(rng)
        if code in seen_codes:
            continue
        number = len(seen_codes)
        sample_folder = folder / f"{number // 100:02d}" / f"{number:04d}"
        save_image(sample_folder / "image.jpg", image)
        (sample_folder / "code.txt").write_text(code, "utf-8")
        seen_codes.add(code)


def _invent_drawing(rng: Random) -> tuple[str, np.ndarray]:
    """The code has one line for each shape, such as `circle(2, red, 0.5)`."""
    background = rng.randint(225, 255)
    image = np.full((2 * _CELL_SIDE, 2 * _CELL_SIDE, 3), background, np.uint8)
    code = ""
    shape_count = rng.randint(1, 3)
    for cell in sorted(rng.sample(range(4), shape_count)):
        shape = rng.choice(list(_CORNER_COUNTS))
        color = rng.choice(list(_COLORS))
        size = rng.choice(list(_RADIUS_BY_SIZE))
        code += f"{shape}({cell}, {color}, {size})\n"

        row, column = divmod(cell, 2)
        center = (np.array([column, row]) + 0.5) * _CELL_SIDE + rng.randint(-1, 1)
        angles = np.linspace(0, 2 * np.pi, _CORNER_COUNTS[shape], endpoint=False)
        directions = np.stack([np.sin(angles), -np.cos(angles)], axis=1)
        outline = center + _RADIUS_BY_SIZE[size] * directions
        cv2.fillPoly(image, [outline.round().astype(np.int32)], _COLORS[color], cv2.LINE_AA)
    return code, image
