"""The example `pages`, for detection. It has slightly turned words among shapes that are not text."""

import json
from pathlib import Path
from random import Random
from typing import TypedDict

import cv2
import numpy as np

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import invent_word, save_image
from ppdata.pixels.kernels.polygons import box_corners
from ppdata.text.fonts import BUILT_IN_FONTS, paper, print_on

_PAGE_COUNTS = {"train": 600, "val": 60}
_PAGE_SIZES = [(384, 320), (320, 384), (416, 288)]  # width and height
_TRIES_TO_PLACE_A_WORD = 16
_MIN_READABLE_FONT_SIZE = 14  # smaller words get the label ###, which training ignores
_SHAPE_COLOR = (160,)


class _Word(TypedDict):
    """One entry of a page's label, in PaddleOCR's format."""

    transcription: str
    points: list[list[int]]


def write_pages(folder: Path, rng: Random) -> None:
    """Write the label files `train.txt` and `val.txt`, and their images."""
    for part, count in _PAGE_COUNTS.items():
        lines = []
        for number in range(count):
            image, label = _invent_page(part, rng)
            name = f"{part}/{number:04d}.jpg"
            save_image(folder / name, image)
            lines.append(f"{name}\t{json.dumps(label)}")
        write_lines(folder / f"{part}.txt", lines)


def _invent_page(part: str, rng: Random) -> tuple[np.ndarray, list[_Word]]:
    width, height = rng.choice(_PAGE_SIZES)
    ink = np.zeros((height, width), np.uint8)
    is_taken = np.zeros((height, width), bool)
    label: list[_Word] = []
    for _ in range(_TRIES_TO_PLACE_A_WORD):
        word = invent_word(rng, part)
        font_size = rng.randint(10, 40)
        coverage = rng.choice(BUILT_IN_FONTS).coverage(word, font_size)
        matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(-15, 15), 1)
        matrix[0, 2] = rng.randrange(width)
        matrix[1, 2] = rng.randrange(height)
        corners = box_corners(-2, 0, coverage.shape[1] + 2, coverage.shape[0])
        points = cv2.transform(corners[None], matrix)[0].round().astype(np.int32)

        is_on_page = points.min() >= 0 and (points < (width, height)).all()
        area = _area_with_margin(points, height, width)
        if not is_on_page or is_taken[area].any():
            continue
        is_taken[area] = True
        ink = np.maximum(ink, cv2.warpAffine(coverage, matrix, (width, height)))
        text = word if font_size >= _MIN_READABLE_FONT_SIZE else "###"
        label.append({"transcription": text, "points": points.tolist()})
    shapes = _draw_shapes(height, width, rng)
    shapes[is_taken] = 0  # the words must stay readable
    return print_on(paper(height, width, rng), ink | shapes, rng), label


def _area_with_margin(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """A mask of the page that is true in the polygon, and up to 3 pixels around it."""
    polygon = cv2.fillPoly(np.zeros((height, width), np.uint8), [points], (1,))
    return cv2.dilate(polygon, np.ones((7, 7), np.uint8)) > 0


def _draw_shapes(height: int, width: int, rng: Random) -> np.ndarray:
    """Three lines that each end in a circle. A detector must learn that these are not text."""
    shapes = np.zeros((height, width), np.uint8)
    for _ in range(3):
        start = (rng.randrange(width), rng.randrange(height))
        end = (rng.randrange(width), rng.randrange(height))
        line_thickness = rng.randint(1, 3)
        cv2.line(shapes, start, end, _SHAPE_COLOR, line_thickness, cv2.LINE_AA)
        radius = rng.randint(10, 50)
        circle_thickness = rng.choice([2, cv2.FILLED])
        cv2.circle(shapes, end, radius, _SHAPE_COLOR, circle_thickness, cv2.LINE_AA)
    return shapes
