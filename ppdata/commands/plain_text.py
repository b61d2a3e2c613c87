"""Opening a plain text, such as a corpus, as the source of `dict`."""

from argparse import Namespace
from pathlib import Path

from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.text_files import DEFAULT_ENCODING, utf8_chunks
from ppdata.commands.arguments import encoding_name
from ppdata.sources.exports.formats import find_format
from ppdata.sources.exports.input import Input
from ppdata.sources.label_file import NAMES_AN_IMAGE
from ppdata.sources.lines import Lines

_SUFFIXES_OF_OTHER_FORMATS = (".csv", ".json", ".jsonl", ".xml", ".mdb", ".parquet", ".tar", ".zip")
_OPTIONS_OF_OTHER_FORMATS = ("format", "data_dir", "delimiter", "label_quotes", "path_column", "text_column", "subset")
_LINES_TO_INSPECT = 100


class PlainText(Lines):
    """Each line that is not blank is a label."""

    def label(self, index: int) -> str:
        return self.line(index).replace("\t", " ").strip(" ")


def open_plain_text(arguments: Namespace) -> PlainText | None:
    """The source as a plain text, or None if it is something else."""
    path = arguments.source
    is_one_file = isinstance(path, Path) and path.is_file() and not arguments.config and not arguments.opt
    if arguments.corpus and not is_one_file:
        raise ConfigError("--corpus needs one text file that exists, and neither -c nor -o.")
    if not is_one_file:
        return None
    names_a_format = any(getattr(arguments, option) for option in _OPTIONS_OF_OTHER_FORMATS)
    if not arguments.corpus and (names_a_format or path.suffix.lower() in _SUFFIXES_OF_OTHER_FORMATS):
        return None
    encoding = encoding_name(arguments.encoding or DEFAULT_ENCODING)
    if not arguments.corpus:
        first_lines = PlainText(str(path), [next(utf8_chunks(path, encoding), b"")]).first_lines(_LINES_TO_INSPECT)
        label_lines = [line for line in first_lines if "\t" in line.strip() or NAMES_AN_IMAGE.search(line)]
        if 2 * len(label_lines) >= len(first_lines) or find_format(Input(path, encoding, None)):
            return None
        DEFAULT_LOGGER.info(f"Reading {path} as a plain text, since most of its lines name no image.")
    return PlainText(str(path), utf8_chunks(path, encoding))
