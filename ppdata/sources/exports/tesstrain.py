"""Tesseract's tesstrain, Kraken and OCRopus: the text of each line's image is beside it, in NAME.gt.txt."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry

_ENDING = ".gt.txt"
# If a line has several images, tesstrain takes the first of these. The empty ending stands for any other image.
_IMAGE_ENDINGS = (".png", ".bin.png", ".nrm.png", ".raw.png", ".tif", "")


def _recognizes(given: Input) -> bool:
    # A label file may be called train.gt.txt too. Unlike a line's text, it has tabs or several lines.
    starts = (lists.start_of(given, file).strip() for file in given.files_ending_in(_ENDING))
    return any("\t" not in start and "\n" not in start for start in starts)


def _entries(given: Input) -> Iterator[Entry]:
    for file in given.files_ending_in(_ENDING):
        yield Entry(str(file), partial(_parse, given, file), given.subset_of(file))


def _parse(given: Input, file: Path) -> Annotation:
    text = given.text(file).strip()
    if "\n" in text:
        raise BadSample("text of several lines", f"{text!r:.200}", "Give each line its own image and .gt.txt file.")
    stem = file.relative_to(given.folder).as_posix()[: -len(_ENDING)]
    name, *other_names = (stem + ending for ending in _IMAGE_ENDINGS)
    return lists.word_annotation(name, text, (given.folder,), tuple(other_names))


FORMAT = Format("tesstrain", "tesstrain", _recognizes, _entries)
