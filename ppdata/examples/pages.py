"""Pages with words at slight angles, among shapes that are not text."""

import json
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import invent_word, save_image
from ppdata.pixels.kernels.polygons import box_corners
from ppdata.text.fonts import BUILT_IN_FONTS, paper, print_on


def write_pages(folder: Path, rng: Random) -> None:
    for part, count in ("train", 600), ("val", 60):
        lines = []
        for number in range(count):
            image, label = _page(part, rng)
            save_image(folder / part / f"{number:04d}.jpg", image)
            lines.append(f"{part}/{number:04d}.jpg\t{json.dumps(label)}")
        write_lines(folder / f"{part}.txt", lines)


def _page(part: str, rng: Random) -> tuple[np.ndarray, list[dict[str, Any]]]:
    size = width, height = rng.choice([(384, 320), (320, 384), (416, 288)])
    ink, taken = np.zeros((2, height, width), np.uint8)
    label = []
    for _ in range(16):
        word, font_size = invent_word(rng, part), rng.randint(10, 40)
        coverage = rng.choice(BUILT_IN_FONTS).coverage(word, font_size)
        matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(-15, 15), 1)
        matrix[:, 2] = rng.randrange(width), rng.randrange(height)
        corners = box_corners(-2, 0, coverage.shape[1] + 2, coverage.shape[0])
        points = cv2.transform(corners[None], matrix)[0].round().astype(np.int32)
        footprint = cv2.dilate(cv2.fillPoly(np.zeros_like(ink), [points], (1,)), np.ones((7, 7), np.uint8))
        if points.min() >= 0 and (points < size).all() and not taken[footprint > 0].any():
            taken[footprint > 0] = 1
            ink = np.maximum(ink, cv2.warpAffine(coverage, matrix, size))
            label.append({"transcription": word if font_size > 13 else "###", "points": points.tolist()})
    shapes = np.zeros_like(ink)
    for _ in range(3):
        start, end = ((rng.randrange(width), rng.randrange(height)) for _ in range(2))
        cv2.line(shapes, start, end, (160,), rng.randint(1, 3), cv2.LINE_AA)
        cv2.circle(shapes, end, rng.randint(10, 50), (160,), rng.choice([2, cv2.FILLED]), cv2.LINE_AA)
    return print_on(paper(height, width, rng), ink | shapes * (1 - taken), rng), label
