"""The JSON of ICDAR 2019. ArT and LSVT have one file for a whole set, and ReCTS has one for each page."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import IGNORED_TEXT, Annotation, Entry, Region

_KEY = r'"(?:transcription|points|illegibility|language|ignore)"'
# Pages without any text may come first.
_START_OF_SET = re.compile(rf'\s*\{{(?:\s*"[^"]*"\s*:\s*\[\s*\]\s*,)*\s*"[^"]*"\s*:\s*\[\s*\{{\s*{_KEY}')
_START_OF_PAGE = re.compile(rf'\s*\{{\s*"(?:chars|lines)"\s*:\s*\[\s*(?:\]|\{{\s*{_KEY})')
_KNOWN_KEYS = {"transcription", "points", "illegibility", "language", "ignore"}


def find_sets(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".json"], _is_set)


def find_pages(given: Input) -> list[Path]:
    pages = lists.files_that_fit(given, [".json"], lambda start: bool(_START_OF_PAGE.match(start)))
    # A damaged file among them must be reported, and not skipped.
    folders = {page.parent for page in pages}
    return [file for file in given.files_ending_in(".json") if file.parent in folders]


def entries_of_set(given: Input, files: list[Path]) -> Iterator[Entry]:
    file = lists.the_only_file(given, files, "the JSON of ArT or LSVT")
    folders = (file.parent, file.parent / file.stem.replace("labels", "images"))
    for name, items in given.json(file).items():
        yield Entry(f"{file}:{name}", partial(_annotation, name, items, folders))


def entries_of_pages(given: Input, files: list[Path]) -> Iterator[Entry]:
    for file in files:
        yield Entry(str(file), partial(_parse_page, given, file), given.subset_of(file))


def _is_set(start: str) -> bool:
    return bool(_START_OF_SET.match(start)) and '"transcription"' in start and not _START_OF_PAGE.match(start)


def _parse_page(given: Input, file: Path) -> Annotation:
    folders = (file.parent, file.absolute().parent.parent / "img")
    return _annotation(file.stem, given.json(file)["lines"], folders)  # `chars` has the same text again


def _annotation(name: str, items: list[lists.JsonObject], folders: tuple[Path, ...]) -> Annotation:
    return Annotation(name, [_region(item) for item in items], folders)


def _region(item: lists.JsonObject) -> Region:
    if "points" not in item:
        raise BadSample("text without an outline", f"{item!r:.200}", "LSVT's weak labels cannot be converted.")
    for key in item.keys() - _KNOWN_KEYS:
        if item[key] is True:  # it may say that the text is not to be trained on
            raise BadSample("unknown key", f"{key!r} is true", "Rename it to `illegibility`, or remove it.")
    text = item["transcription"]
    is_ignored = bool(item.get("illegibility") or item.get("ignore")) or text == IGNORED_TEXT
    return Region(lists.points_of(item["points"]), text, is_ignored)
