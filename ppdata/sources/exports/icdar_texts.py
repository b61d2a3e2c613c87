"""The end of an ICDAR line: perhaps a column for the script or the difficulty, and then the text.

One line cannot tell what `Latin,Oak` or `1,000` means. So all lines of a set decide it together.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.sources.exports import lists, quoting
from ppdata.sources.exports.input import Input
from ppdata.sources.exports.records import IGNORED_TEXT

# Those of MLT 2017 and 2019.
_SCRIPTS = {"Arabic", "Bangla", "Chinese", "Hindi", "Japanese", "Korean", "Latin", "Symbols", "Mixed", "None", "null"}
_DIFFICULTY_AND_TEXT = re.compile(r'[01] *, *".*"')
_CTW_MARK = "####"  # CTW1500 puts this before each text
_MIN_LINES_TO_SEE_A_COLUMN = 4
_SHARE_OF_A_RULE = 0.9  # what holds for this share of the lines is the rule, and the others are mistakes

_Column = Literal["none", "script", "difficulty", "skipped"]
_Marks = Literal["none", "icdar quotes", "spreadsheet quotes", "ctw"]


class TextColumns(NamedTuple):
    column: _Column  # what comes before the text
    marks: _Marks = "none"  # what is around the text, and is no part of it
    line_end: str = ""  # a comma, if every line has one after its text

    def read(self, rest: str) -> tuple[str, bool]:
        """Return the text, and whether it is marked as difficult."""
        rest = rest.removesuffix(self.line_end)
        if self.column == "none":
            return self._without_marks(rest), False
        cell, comma, text = (part.strip() for part in rest.partition(","))
        if rest == IGNORED_TEXT:
            return rest, False
        if self.column == "script" and cell not in _SCRIPTS:
            fix = "Add the script to this line. If it is there, give the text's column by number with --text-column."
            raise BadSample("unknown script", f"other lines have a script before the text, but not {rest!r:.100}", fix)
        if not comma or (self.column == "difficulty" and cell not in ("0", "1")):
            raise BadSample("malformed line", f"{rest!r:.100} lacks the column that other lines have before the text")
        return self._without_marks(text), self.column == "difficulty" and cell == "1"

    def _without_marks(self, text: str) -> str:
        if self.marks == "icdar quotes":
            return quoting.without_icdar_quotes(text)
        if self.marks == "spreadsheet quotes":
            return quoting.without_spreadsheet_quotes(text)
        if self.marks == "ctw":
            return text.removeprefix(_CTW_MARK)
        return text


def starts_with_script(rest: str) -> bool:
    cell, comma, _ = rest.partition(",")
    return bool(comma) and cell.strip() in _SCRIPTS


def stated_column_number(given: Input) -> int | None:
    """The column in which the text starts, if the user gave it. The first column is 1."""
    if given.text_column is None:
        return None
    if not given.text_column.isdecimal():
        raise ConfigError(f"--text-column is {given.text_column!r}, but ICDAR's columns have no names. Give a number.")
    return int(given.text_column)


def find_text_columns(given: Input, rests: Sequence[str], columns_before: int) -> TextColumns:
    """`rests` has what follows the coordinates, or the image's name, on each line of the set."""
    rests = [rest for rest in rests if rest]
    line_end = _find_line_end(given, rests)
    rests = [rest.removesuffix(line_end) for rest in rests]
    stated_number = stated_column_number(given)
    column: _Column
    if stated_number is None:
        column = _find_column(given, rests, columns_before)
    elif stated_number == columns_before + 1:
        column = "none"
    elif stated_number == columns_before + 2:
        column = "difficulty" if lists.are_most(rests, _DIFFICULTY_AND_TEXT.fullmatch) else "skipped"
    else:
        raise ConfigError(f"--text-column is {stated_number}. Use {columns_before + 1} or {columns_before + 2}.")
    texts = rests if column == "none" else [rest.partition(",")[2].strip() for rest in rests]
    return TextColumns(column, _find_marks(texts), line_end)


def _find_line_end(given: Input, rests: Sequence[str]) -> str:
    ending_in_comma = [rest for rest in rests if rest.endswith(",")]
    if len(ending_in_comma) < max(_MIN_LINES_TO_SEE_A_COLUMN, _SHARE_OF_A_RULE * len(rests)):
        return ""
    if len(ending_in_comma) < len(rests) or lists.are_most(rests, lambda rest: rest.endswith(",,")):
        raise DataError(
            f"Nearly all lines of {given.path} end with commas, like {ending_in_comma[0]!r:.100}. A spreadsheet adds "
            "those, and they cannot be told from a text's own commas. Remove them, or use the original files."
        )
    return ","


def _find_column(given: Input, rests: Sequence[str], columns_before: int) -> _Column:
    readable = [rest for rest in rests if rest != IGNORED_TEXT]
    if lists.are_most(readable, starts_with_script):
        return "script"
    if lists.are_most(readable, _DIFFICULTY_AND_TEXT.fullmatch):
        return "difficulty"
    doubtful = _line_with_doubtful_column(rests)
    if doubtful is not None:
        raise DataError(
            f"{given.path} has lines that end like {doubtful!r:.100}. The part before the comma may be a column of "
            f"its own, such as a class or a language. If it is, set --text-column {columns_before + 2} to skip it. "
            f"If it belongs to the text, set --text-column {columns_before + 1}. "
            "If only some files have that column, convert those separately."
        )
    return "none"


def _line_with_doubtful_column(rests: Sequence[str]) -> str | None:
    with_comma = [rest for rest in rests if "," in rest and not quoting.has_quotes(rest)]
    ignored = [rest for rest in rests if rest.split(",", 1)[-1].strip() == IGNORED_TEXT]
    if lists.are_most(ignored, lambda rest: "," in rest):
        return max(ignored, key=len)
    with_known_column = [
        rest for rest in with_comma if starts_with_script(rest) or _DIFFICULTY_AND_TEXT.fullmatch(rest)
    ]
    if len(with_known_column) >= _MIN_LINES_TO_SEE_A_COLUMN:
        return with_known_column[0]
    is_comma_the_rule = len(with_comma) >= max(_MIN_LINES_TO_SEE_A_COLUMN, _SHARE_OF_A_RULE * len(rests))
    first_cells = {rest.partition(",")[0].strip() for rest in with_comma}
    do_cells_repeat = len(first_cells) <= len(with_comma) / 2
    return with_comma[0] if is_comma_the_rule and do_cells_repeat else None


def _find_marks(texts: Sequence[str]) -> _Marks:
    if lists.are_most(texts, lambda text: text.startswith(_CTW_MARK)):
        return "ctw"
    texts = [text for text in texts if text and text != IGNORED_TEXT]
    if quoting.are_spreadsheet_cells(texts) and not any("\\\\" in text or '\\"' in text for text in texts):
        return "spreadsheet quotes"
    return "icdar quotes" if lists.are_most(texts, quoting.has_quotes) else "none"
