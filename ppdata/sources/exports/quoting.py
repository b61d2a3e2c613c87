"""Quotes around texts. They may belong to the text, so all texts of a set together decide what they mean."""

import re
from collections.abc import Iterable

_SPREADSHEET_CELL = re.compile(r'"(?:[^"]|"")*"')
_BACKSLASH_ESCAPE = re.compile(r'\\(["\\])')


def has_quotes(text: str) -> bool:
    return len(text) >= len('""') and text.startswith('"') and text.endswith('"')


def without_icdar_quotes(text: str) -> str:
    """ICDAR writes a backslash before each quote and each backslash in a text."""
    return _BACKSLASH_ESCAPE.sub(r"\1", text[1:-1]) if has_quotes(text) else text


def without_spreadsheet_quotes(text: str) -> str:
    """A spreadsheet writes each quote in a text twice."""
    return text[1:-1].replace('""', '"') if _SPREADSHEET_CELL.fullmatch(text) else text


def are_spreadsheet_cells(texts: Iterable[str], delimiter: str = ",") -> bool:
    """Whether the texts are quoted as a spreadsheet does it: either all of them, or just those that need it."""
    has_bare_text = False
    has_needless_quotes = False
    for text in filter(None, texts):
        if _SPREADSHEET_CELL.fullmatch(text):
            has_needless_quotes |= not _needs_quotes(text[1:-1], delimiter)
        elif _needs_quotes(text, delimiter):
            return False
        else:
            has_bare_text = True
    return not (has_bare_text and has_needless_quotes)


def _needs_quotes(text: str, delimiter: str) -> bool:
    return delimiter in text or '"' in text
