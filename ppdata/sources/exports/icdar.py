"""The ICDAR family. Its competitions have a text file for each page, a list of cropped words, or JSON."""

from collections.abc import Iterable

from ppdata.base.errors import DataError
from ppdata.sources.exports import icdar_json, icdar_pages, icdar_words
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Entry

# Each kind has a function that finds its files, and one that reads them.
_KINDS = (
    (icdar_pages.find_files, icdar_pages.entries),
    (icdar_words.find_files, icdar_words.entries),
    (icdar_json.find_sets, icdar_json.entries_of_set),
    (icdar_json.find_pages, icdar_json.entries_of_pages),
)


def _recognizes(given: Input) -> bool:
    return any(find_files(given) for find_files, _ in _KINDS)


def _entries(given: Input) -> Iterable[Entry]:
    found = [(files, read) for find_files, read in _KINDS if (files := find_files(given))]
    if len(found) > 1:
        examples = " and ".join(str(files[0]) for files, _ in found)
        raise DataError(f"{given.path} holds several kinds of labels, such as {examples}. Give one list or one folder.")
    if found:
        files, read = found[0]
        return read(given, files)
    # No file is plainly ICDAR's. But the user says so, and the readers tell best what is wrong.
    if given.path.suffix.lower() == ".json":
        return icdar_json.entries_of_set(given, [given.path])
    if given.path.is_file():
        return icdar_words.entries(given, [given.path])
    return icdar_pages.entries(given, icdar_pages.files_with_prefix(given))


FORMAT = Format("icdar", "ICDAR", _recognizes, _entries)
