"""Draws lines with TextRecognitionDataGenerator. `benchmarks.synthesis` runs this file in that package's environment.

python trdg_lines.py WORDS FONTS SETTINGS COUNT [FOLDER]

It prints the CPU seconds for one line. With a folder, it also saves the lines there, with a label file.
"""

import contextlib
import io
import random
import sys
import time
from pathlib import Path

import trdg
from trdg.generators import GeneratorFromStrings

_SCENE = {
    "skewing_angle": 5,
    "random_skew": True,
    "blur": 2,
    "random_blur": True,
    "fit": True,
    "margins": (2, 2, 2, 2),
}
_PICTURES = {"background_type": 3, "image_dir": str(Path(trdg.__file__).parent / "images")}
_ANY_COLOR = "#000000,#FFFFFF"
# A generator has one kind of background and one kind of distortion, so several generators take turns.
_SETTINGS = {
    "default": [{}],
    "scene": [
        {**_SCENE, "text_color": "#000000,#888888"},
        {**_SCENE, "text_color": "#000000,#888888", "character_spacing": 2, "distorsion_type": 1},
        {**_SCENE, **_PICTURES, "text_color": "#AAAAAA,#FFFFFF"},
        {**_SCENE, **_PICTURES, "text_color": _ANY_COLOR, "stroke_width": 1, "stroke_fill": _ANY_COLOR},
    ],
}


def main() -> None:
    words = Path(sys.argv[1]).read_text("utf-8").split()
    fonts = sorted(str(path) for path in Path(sys.argv[2]).glob("*.ttf"))
    settings = _SETTINGS[sys.argv[3]]
    count = int(sys.argv[4])
    folder = Path(sys.argv[5]) if len(sys.argv) > 5 else None
    random.seed(0)
    generators = []
    for number, keywords in enumerate(settings):
        generators.append(GeneratorFromStrings(words[number :: len(settings)], fonts=fonts, **keywords))
    rows = []
    seconds = 0.0
    for number in range(count):
        start = time.process_time()
        image = None
        # It prints a message when it refuses a line, and Pillow cannot draw a stroke around a few glyphs.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(OSError):
            image, word = next(generators[number % len(generators)])
        seconds += time.process_time() - start
        if folder is not None and image is not None:
            image.save(folder / f"{number}.bmp")
            rows.append(f"{number}.bmp\t{word}\n")
    if folder is not None:
        (folder / "labels.txt").write_text("".join(rows), "utf-8")
    print(seconds / count)


main()
