"""MJSynth, which is also called Synth90k. A line looks like `./1/2/7_Marlow_4810.jpg 4810`.

The label is the word in the image's name. The number is its place in lexicon.txt, which has only lower case.
"""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry

# imlist.txt has the same lines without the number.
_LINE = re.compile(
    rf"(?P<name>(?:\S*[/\\])?\d+_(?P<word>[^\s_/\\]+)_(?P<number>\d+){lists.IMAGE_SUFFIX})(?P<label> +(?P=number))?"
)


def _is_list(start: str) -> bool:
    lines = lists.lines_in(start)
    matches = [match for match in map(_LINE.fullmatch, lines) if match and match["label"]]
    # In a label file with lines like `1_meter_305.jpg 305`, the number is the label. There, one word has many numbers.
    words = {match["word"].lower() for match in matches}
    numbers = {match["number"] for match in matches}
    return len(matches) > len(lines) / 2 and len(words) == len(numbers)


def _files(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".txt"], _is_list)


def _recognizes(given: Input) -> bool:
    return bool(_files(given))


def _entries(given: Input) -> Iterable[Entry]:
    file = lists.the_only_file(given, _files(given), "a list like MJSynth's annotation_train.txt")
    return lists.line_entries(lists.located_lines(given, file), partial(_parse, (file.parent,)))


def _parse(folders: tuple[Path, ...], line: str) -> Annotation:
    match = _LINE.fullmatch(line.strip())
    if not match:
        raise lists.malformed_line(line, "./1/2/7_Marlow_4810.jpg 4810")
    return Annotation(match["name"], match["word"], folders)


FORMAT = Format("mjsynth", "MJSynth", _recognizes, _entries)
