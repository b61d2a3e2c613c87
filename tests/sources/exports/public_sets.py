"""Writing small public datasets, and reading them as `convert` does."""

import json
from pathlib import Path

import cv2
import numpy as np

from ppdata.base.errors import BadSample
from ppdata.commands import main
from ppdata.sources.exports.formats import find_format, format_named
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import LeftOut

BOX = [[20, 30], [180, 30], [180, 70], [20, 70]]
CORNERS = "20,30,180,30,180,70,20,70"
FLAT = [20, 30, 180, 30, 180, 70, 20, 70]


def write(folder, files):
    """A content is bytes, a text, or JSON. Return the first file."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes | str):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def image(gray=0):
    """Its color tells it from the others."""
    return cv2.imencode(".png", np.full((100, 200, 3), gray, np.uint8))[1].tobytes()


def format_of(path):
    found = find_format(Input(path))
    return found and found.name


def labels(path, format_name=None, **settings):
    """Each entry's label. For an entry that gives none, this has the reason."""
    given = Input(path, **settings)
    found = format_named(format_name) if format_name else find_format(given)
    results = []
    for entry in found.entries(given):
        try:
            results.append(entry.parse().label)
        except LeftOut:
            results.append("LEFT OUT")
        except BadSample as error:
            results.append(f"BAD: {error.reason}")
    return results


def converted(path, *options):
    """Run `convert`. Return each label, by the color of its image."""
    target = Path(path).parent / "converted"
    assert main(["convert", str(path), str(target), "--to", "list", *options]) == 0
    rows = (line.split("\t", 1) for line in (target / "labels.txt").read_text("utf-8").splitlines())
    return {int(cv2.imread(str(target / name))[0, 0, 0]): label for name, label in rows}
