"""Generated pages for the detectors that follow a text's shape. All polygons of a page have equally many points."""

import json
from random import Random

import cv2
import numpy as np

from tests.generated_data import write_label_file

WORDS = ["open", "Cafe24", "no-entry", "x", "pharmacy", "sale"]


def bent_outline(center, width, height, bend=0.0, degrees=0.0, point_count=14):
    """The upper side from left to right, and the lower side back. `bend` is the angle of the arc, in radians."""
    along = np.linspace(-0.5, 0.5, point_count // 2)
    angles = along * bend
    middle = np.column_stack([along * width, (1 - np.cos(angles)) * width / (bend or 1)])
    upward = np.column_stack([np.sin(angles), -np.cos(angles)]) * height / 2
    outline = np.concatenate([middle + upward, (middle - upward)[::-1]])
    return outline @ cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2].T + center


def page(rng, point_count, is_flat=False, has_ignored=True):
    """A smooth image with six dark words, and their label."""
    width, height = rng.randint(330, 420), rng.randint(280, 340)
    colors = np.random.default_rng(rng.randrange(2**32)).integers(90, 256, (5, 6, 3), np.uint8)
    image = cv2.resize(colors, (width, height))
    texts = rng.sample(WORDS, len(WORDS))
    if has_ignored:
        texts[rng.randrange(len(texts))] = "###"
    label = []
    for cell, text in enumerate(texts):
        row, column = divmod(cell, 2)
        center = (column + 0.5) * width / 2, (row + 0.5) * height / 3
        bend = rng.uniform(-1.2, 1.2) if point_count > 4 else 0
        outline = bent_outline(
            center, rng.uniform(60, 130), rng.uniform(12, 30), bend, rng.uniform(-14, 14), point_count
        )
        points = outline.round().astype(np.int32)
        cv2.fillPoly(image, [points], (rng.randrange(40),) * 3)
        label.append({"transcription": text, "points": (points.ravel() if is_flat else points).tolist()})
    return cv2.GaussianBlur(image, (0, 0), 1.5), json.dumps(label)


def pages(count, point_count, **settings):
    rng = Random(point_count)
    return [page(rng, point_count, **settings) for _ in range(count)]


def write_pages(folder, point_count, **settings):
    return write_label_file(folder, pages(8, point_count, **settings))
