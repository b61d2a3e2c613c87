"""Picking a labeling tool's files out of the input."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ppdata.base.errors import DataError
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.exports.input import Input

# The test gets the start of a file's text, so that it is cheap also for a huge file.
StartTest = Callable[[str], bool]

_FILES_TO_RECOGNIZE = 50  # in a folder, only so many are looked at to tell the format


def starts_of_files(given: Input, *endings: str) -> Iterator[str]:
    """Yield the start of each of the first files that have one of these endings."""
    for file in given.files_ending_in(*endings)[:_FILES_TO_RECOGNIZE]:
        yield _start_of(given, file)


def only_export(given: Input, title: str, fits: StartTest, *endings: str) -> Path:
    """Find the export of a tool that writes all images into one file.

    Several such files are not joined, because they are usually the training set and the test set.
    """
    if not given.path.is_dir():
        return given.path
    files = [file for file in given.files_ending_in(*endings) if fits(_start_of(given, file))]
    if not files:
        raise DataError(f"There is no {title} file in {given.path.absolute()}.")
    if len(files) > 1:
        raise DataError(
            f"{given.path} has {len(files)} {title} files, such as {files[0]} and {files[1]}. "
            "Name one of them, and convert each by itself."
        )
    return files[0]


def _start_of(given: Input, file: Path) -> str:
    try:
        return next(utf8_chunks(file, given.encoding), b"").decode().lstrip()
    except DataError:
        if given.path.is_dir():  # one unreadable file must not hide the others
            return ""
        raise
