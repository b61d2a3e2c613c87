"""ICDAR's lists of cropped words. A line is `word_1.png, "Marlow"`, or in MLT `word_1.png,Latin,Marlow`."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ppdata.sources.exports import lists, quoting
from ppdata.sources.exports.icdar_texts import TextColumns, find_text_columns, starts_with_script
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import IGNORED_TEXT, Annotation, Entry, LeftOut

_LINE = re.compile(rf"\s*(?P<name>[^\t,]+{lists.IMAGE_SUFFIX}) *,(?P<rest>.*)")


def find_files(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".txt"], _is_list)


def entries(given: Input, files: list[Path]) -> Iterable[Entry]:
    file = lists.the_only_file(given, files, "a list of words")
    lines = lists.located_lines(given, file, ",")
    rests = [match["rest"].strip() for _, line in lines if (match := _LINE.fullmatch(line))]
    if not rests:
        raise ValueError('its lines look neither like `20,30,180,30,180,70,20,70,Marlow` nor like `1.png, "Marlow"`')
    columns = find_text_columns(given, rests, columns_before=1)
    return lists.line_entries(lines, partial(_parse, columns, (file.parent,)))


def _is_list(start: str) -> bool:
    """With neither quotes nor a script, a file is a plain label file that has a comma as its delimiter."""
    lines = lists.lines_in(start)
    return lists.are_most(lines, _has_quotes_or_script)


def _has_quotes_or_script(line: str) -> bool:
    match = _LINE.fullmatch(line)
    if not match:
        return False
    rest = match["rest"].strip()
    return quoting.has_quotes(rest) or starts_with_script(rest)


def _parse(columns: TextColumns, folders: tuple[Path, ...], line: str) -> Annotation:
    match = _LINE.fullmatch(line)
    if not match:
        raise lists.malformed_line(line, 'word_1.png, "Marlow"')
    text, is_difficult = columns.read(match["rest"].strip())
    if is_difficult or text == IGNORED_TEXT:
        raise LeftOut("marked as unreadable")
    return lists.word_annotation(match["name"], text, folders)
