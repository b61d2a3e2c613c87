"""Telling a spreadsheet's quotes around a label from quotes that are a part of the text.

A spreadsheet puts quotes around a cell only if it must. It saves `5" nail` as `"5"" nail"`, and `1,000` as `"1,000"`.
It never saves anything as `"Hello"`, so those quotes are text. Only the rest of the file can tell whether `"Yes, sir"`
is a quotation.
"""

import re
from collections.abc import Iterable
from typing import Literal

# What quotes around a whole label mean. With "auto", a label that a spreadsheet may have quoted is a bad sample.
LabelQuotes = Literal["auto", "text", "spreadsheet"]

# As a line's third column, this says that the label's quotes are text. PaddleOCR ignores that column.
QUOTES_ARE_TEXT = "quotes-are-text"
# Excel puts quotes around a cell with a comma, even in a file with tabs. In some countries, it is the semicolon.
LIST_SEPARATORS = ",;"

_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')


def is_quoted(label: str) -> bool:
    """Whether there are quotes around the label, and all quotes inside it are doubled."""
    return _QUOTED_CELL.fullmatch(label) is not None


def without_quotes(label: str) -> str:
    return label[1:-1].replace('""', '"')


def may_be_from_a_spreadsheet(label: str, separators: Iterable[str] = LIST_SEPARATORS) -> bool:
    """Whether the label is quoted, and holds something for which a spreadsheet needs quotes."""
    if not is_quoted(label):
        return False
    text = without_quotes(label)
    return '"' in text or any(separator in text for separator in separators)


def separators_always_quoted(labels: Iterable[str], separators: str) -> set[str]:
    """Those of `separators` that occur only inside quotes. There are none if a label shows that the file is plain."""
    remaining = set(separators)
    for label in labels:
        if '"' not in label:
            remaining.difference_update(label)
        elif not may_be_from_a_spreadsheet(label, separators):
            return set()  # a spreadsheet would have doubled this quote
        if not remaining:
            break
    return remaining
