"""Small generated datasets, in each of the formats that PaddleOCR reads.

Each `write_` function fills a folder, and returns the `dataset` section that reads it.
"""

import json
import pickle
from random import Random

import cv2
import numpy as np

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import encoded, invent_word, save_image, word_image
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

WORD_COUNT = 12
FORMULAS = ["x = 1", "a + b = 2", "y ^ { 2 } - 3", "\\frac { a } { b }", "7 - n", "b = x + y + 4"]


def words(count=WORD_COUNT):
    """Pairs of an image and its text. Some are long, so that a resize must squeeze them and cannot pad them."""
    rng = Random(0)
    texts = [invent_word(rng) for _ in range(count)]
    texts[::5] = [text * 2 for text in texts[::5]]
    return [(word_image(text, rng), text) for text in texts]


def write_label_file(folder, samples, suffix=".jpg"):
    lines = []
    for number, (image, label) in enumerate(samples):
        save_image(folder / f"{number}{suffix}", image)
        lines.append(f"{number}{suffix}\t{label}")
    write_lines(folder / "labels.txt", lines)
    return {"name": "SimpleDataSet", "data_dir": str(folder), "label_file_list": [str(folder / "labels.txt")]}


def write_words(folder):
    return write_label_file(folder, words())


def write_words_with_sizes(folder):
    samples = [(image, f"{text}\t{image.shape[1]}\t{image.shape[0]}") for image, text in words()]
    return write_label_file(folder, samples)


def write_angles(folder):
    samples = []
    for image, _ in words(WORD_COUNT // 2):
        samples += [(image, "0"), (cv2.rotate(image, cv2.ROTATE_180), "180")]
    return write_label_file(folder, samples)


def write_words_lmdb(folder):
    write_lmdb(folder, recognition_entries((encoded(image), text) for image, text in words()))
    return {"name": "LMDBDataSet", "data_dir": str(folder)}


def write_sharp_and_blurred_pairs(folder):
    entries = [(b"num-samples", b"%d" % WORD_COUNT)]
    for number, (image, text) in enumerate(words(), 1):
        entries.append((b"image_hr-%09d" % number, encoded(image)))
        entries.append((b"image_lr-%09d" % number, encoded(cv2.resize(image, None, fx=0.5, fy=0.5))))
        entries.append((b"label-%09d" % number, text.encode()))
    write_lmdb(folder, entries)
    return {"name": "LMDBDataSetSR", "data_dir": str(folder)}


def page(rng, has_curved_text):
    """A smooth image with six regions of text, and their label.

    The regions are of the kinds that the training targets treat differently.
    """
    width, height = rng.randint(240, 340), rng.randint(170, 250)
    colors = np.random.default_rng(rng.randrange(2**32)).integers(60, 256, (5, 6, 3), np.uint8)
    image = cv2.resize(colors, (width, height))
    cell_width, cell_height = width / 2, height / 3

    def box(box_height):
        size = rng.uniform(0.4, 0.7) * cell_width, box_height
        # The angle is never near 0, where rounding the corners could make a thin box flat.
        angle = rng.choice([-1, 1]) * rng.uniform(3, 12)
        return cv2.boxPoints(((0, 0), size, angle))

    arch = np.array([[-4, 0], [-2, -2], [2, -2], [4, 0], [3, 2], [1, 0.5], [-1, 0.5], [-3, 2]])
    arch *= cell_width / 10, cell_height / 6
    flat_box = np.array([[-20, -2], [20, -2], [20, 2], [-20, 2]])
    regions = [
        ("large", box(0.4 * cell_height)),
        ("small", box(0.25 * cell_height)),
        ("counterclockwise", box(0.3 * cell_height)[::-1]),
        ("###", box(0.3 * cell_height)),
        ("curved", arch) if has_curved_text else ("straight", box(0.3 * cell_height)),
        ("too flat", flat_box),
    ]
    rng.shuffle(regions)
    label = []
    for cell, (text, outline) in enumerate(regions):
        row, column = divmod(cell, 2)
        center = (column + 0.5) * cell_width, (row + 0.5) * cell_height
        points = (outline + center).round().astype(np.int32)
        cv2.fillPoly(image, [points], (rng.randrange(60),) * 3)
        label.append({"transcription": text, "points": points.tolist()})
    return cv2.GaussianBlur(image, (0, 0), 1.5), json.dumps(label)


def write_pages(folder, count=8):
    rng = Random(0)
    # PaddleOCR's CopyPaste hangs unless some page has only polygons of four points.
    return write_label_file(folder, [page(rng, has_curved_text=number % 2 == 0) for number in range(count)])


def formula_image(text, width, height):
    image = np.full((height, width), 255, np.uint8)
    return cv2.putText(image, text, (4, height * 2 // 3), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 2)


def write_formulas(folder):
    samples = [(formula_image(text, 40 + 11 * len(text), 30 + len(text)), text) for text in FORMULAS]
    return write_label_file(folder, samples, ".png")


def write_formulas_by_size(folder):
    """LaTeX-OCR's format: a pickled dict from (width, height) to the pairs of text and file name."""
    by_size = {(192, 32): [], (224, 64): []}
    for size, pairs in by_size.items():
        for number, text in enumerate(FORMULAS):
            name = f"{size[0]}_{number}.png"
            save_image(folder / name, formula_image(text, *size))
            pairs.append((text, name))
    (folder / "formulas.pkl").write_bytes(pickle.dumps(by_size))
    return {"name": "LaTeXOCRDataSet", "data_dir": str(folder), "data": str(folder / "formulas.pkl")}


def table(rng, with_corners):
    """An image and its PubTabNet record. The header is one cell across all columns, and one cell is empty."""
    rows, columns = rng.randint(2, 4), rng.randint(2, 3)
    image = np.full((24 * (rows + 1), 50 * columns, 3), 245, np.uint8)

    def filled_cell(row, column):
        left, top = 50 * column + 4, 24 * row + 4
        right, bottom = left + rng.randint(20, 40), top + 15
        text = str(rng.randrange(100))
        cv2.putText(image, text, (left, bottom), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (90, 20, 0))
        corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
        return {"tokens": list(text), "bbox": corners if with_corners else [left, top, right, bottom]}

    tokens = ["<thead>", "<tr>", "<td", f' colspan="{columns}"', ">", "</td>", "</tr>", "</thead>", "<tbody>"]
    cells = [filled_cell(0, 0)]
    for row in range(1, rows + 1):
        tokens += ["<tr>", *["<td>", "</td>"] * columns, "</tr>"]
        for column in range(columns):
            is_empty = (row, column) == (1, 1)
            cells.append({"tokens": []} if is_empty else filled_cell(row, column))
    tokens.append("</tbody>")
    return image, {"structure": {"tokens": tokens}, "cells": cells}


def write_tables(folder, count=6, with_corners=False):
    rng = Random(0)
    lines = []
    for number in range(count):
        image, html = table(rng, with_corners)
        save_image(folder / f"{number}.png", image)
        lines.append(json.dumps({"filename": f"{number}.png", "html": html}))
    write_lines(folder / "tables.jsonl", lines)
    return {"name": "PubTabDataSet", "data_dir": str(folder), "label_file_list": [str(folder / "tables.jsonl")]}


def write_tables_with_corners(folder):
    return write_tables(folder, with_corners=True)
