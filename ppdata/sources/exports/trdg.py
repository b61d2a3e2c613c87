"""The output of TextRecognitionDataGenerator (TRDG), in each of its name formats.

With --name_format 0, an image is called TEXT_7.jpg. With 1, it is 7_TEXT.jpg. With 2, it is 7.jpg, and labels.txt has
the line `7.jpg TEXT`.
"""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ppdata.base.errors import BadSample, DataError
from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry
from ppdata.sources.storage.tree import IMAGE_SUFFIXES

_LINE = re.compile(rf"(?P<name>\d+{lists.IMAGE_SUFFIX})(?: (?P<text>[^\t]*))?")
_TEXT_FIRST = re.compile(r"(?P<text>.*)_(?P<index>[0-9]+)")
_INDEX_FIRST = re.compile(r"(?P<index>[0-9]+)_(?P<text>.*)")
_MASK_ENDING = "_mask.png"
_MAX_NAME_LENGTH = 200  # TRDG cuts off the rest
_USE_LABELS_TXT = "Generate the images with --name_format 2, which writes labels.txt."


def _is_list(start: str) -> bool:
    return lists.are_most(lists.lines_in(start), lambda line: " " in line and _LINE.fullmatch(line))


def _recognizes(given: Input) -> bool:
    # Names alone prove nothing: IMG_7.jpg would get the label IMG. And labels.txt alone is a plain label file.
    return given.path.is_dir() and bool(lists.files_that_fit(given, ["labels.txt"], _is_list))


def _entries(given: Input) -> Iterable[Entry]:
    label_files = given.files_ending_in("labels.txt")
    if given.path.is_dir() and not label_files:
        return _entries_of_names(given)
    file = lists.the_only_file(given, label_files, "labels.txt")
    return lists.line_entries(lists.located_lines(given, file), partial(_parse_line, (file.parent,)))


def _parse_line(folders: tuple[Path, ...], line: str) -> Annotation:
    match = _LINE.fullmatch(line.strip())
    if not match:
        raise lists.malformed_line(line, "7.jpg Fig lane")
    return lists.word_annotation(match["name"], match["text"], folders)


def _entries_of_names(given: Input) -> Iterable[Entry]:
    files = given.files_ending_in(*IMAGE_SUFFIXES)
    masks = {file.with_name(file.stem + _MASK_ENDING) for file in files}
    images = [file for file in files if file not in masks]
    parse = partial(_parse_name, _name_pattern(given, images), (given.folder,))
    names = [(str(image), image.relative_to(given.folder).as_posix()) for image in images]
    return lists.line_entries(names, parse)


def _name_pattern(given: Input, images: list[Path]) -> re.Pattern[str]:
    """If the texts are numbers, both patterns fit. But only the true indices count up from 0."""
    fitting = []
    counting_up = []
    for pattern in (_TEXT_FIRST, _INDEX_FIRST):
        matches = [match for image in images if (match := pattern.fullmatch(image.stem))]
        if len(matches) > len(images) / 2:
            fitting.append(pattern)
            if {int(match["index"]) for match in matches} == set(range(len(images))):
                counting_up.append(pattern)
    for patterns in (fitting, counting_up):
        if len(patterns) == 1:
            return patterns[0]
    if fitting:
        raise DataError(f"In names like {images[0]}, either number may be the text. {_USE_LABELS_TXT}")
    raise DataError(f"{given.path} has no labels.txt, and its images are not called TEXT_7.jpg or 7_TEXT.jpg.")


def _parse_name(pattern: re.Pattern[str], folders: tuple[Path, ...], name: str) -> Annotation:
    stem = Path(name).stem
    if len(stem) == _MAX_NAME_LENGTH:
        raise BadSample("name cut off", f"TRDG keeps only {_MAX_NAME_LENGTH} characters of a name", _USE_LABELS_TXT)
    match = pattern.fullmatch(stem)
    if not match:
        raise BadSample("name of another form", f"{name!r} is not like the others", "Move it out of the folder.")
    return lists.word_annotation(name, match["text"], folders)


FORMAT = Format("trdg", "TRDG", _recognizes, _entries)
