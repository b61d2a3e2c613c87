"""The IAM handwriting database: words.txt, lines.txt and sentences.txt."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut

_FORM = r"(?P<form>(?P<group>[a-z]\d\d)-\d{3}[a-z]?)"
_STATUS = r"\s+(?P<status>ok|err|er)"
_NUMBER = r"(?:\s+-?\d+)"
_TEXT = r"\s+(?P<text>\S.*)"
# Each key is also the name of the folder with the images. The numbers are a gray level, a count of components, and a
# box. The count is in the header of words.txt, but usually not in its lines. A word has a grammatical tag, too.
_LINE_BY_KIND = {
    "words": re.compile(rf"(?P<id>{_FORM}-\d\d-\d\d){_STATUS}{_NUMBER}{{5,6}}\s+[^\s\d]\S*{_TEXT}"),
    "lines": re.compile(rf"(?P<id>{_FORM}-\d\d){_STATUS}{_NUMBER}{{6}}{_TEXT}"),
    "sentences": re.compile(rf"(?P<id>{_FORM}-s\d\d-\d\d){_NUMBER}{_STATUS}{_NUMBER}{{6}}{_TEXT}"),
}


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _kind_of(start: str) -> str | None:
    lines = [line for line in lists.lines_in(start) if not _is_comment(line)]
    for kind, pattern in _LINE_BY_KIND.items():
        if lists.are_most(lines, pattern.fullmatch):
            return kind
    return None


def _files(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".txt"], lambda start: _kind_of(start) is not None)


def _recognizes(given: Input) -> bool:
    return bool(_files(given))


def _entries(given: Input) -> Iterable[Entry]:
    file = lists.the_only_file(given, _files(given), "IAM's words.txt, lines.txt or sentences.txt")
    kind = _kind_of(lists.start_of(given, file))
    if kind is None:
        raise ValueError("its lines do not look like `a01-000u-00-00 ok 154 408 768 27 51 AT A`")
    # In the official archives, the lists are in the folder `ascii`, beside the folders of images.
    folders = (file.parent / kind, file.parent, file.absolute().parent.parent / kind)
    lines = [(location, line) for location, line in lists.located_lines(given, file) if not _is_comment(line)]
    return lists.line_entries(lines, partial(_parse, kind, folders))


def _parse(kind: str, folders: tuple[Path, ...], line: str) -> Annotation:
    match = _LINE_BY_KIND[kind].fullmatch(line.strip())
    if not match:
        raise lists.malformed_line(line, f"the others in IAM's {kind}.txt")
    text = match["text"]
    if kind != "words":
        # Here, `err` means only that the line was badly divided into words. Its image and its text are right.
        text = text.replace("|", " ")
    elif match["status"] != "ok":
        raise LeftOut("marked `err`, so the image may show another word")
    nested_name = f"{match['group']}/{match['form']}/{match['id']}"
    return Annotation(nested_name, text, folders, other_names=(match["id"],))


FORMAT = Format("iam", "IAM", _recognizes, _entries)
