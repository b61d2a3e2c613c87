"""Showing users' text safely. A file's name or a label may hold characters that a terminal takes as commands."""

import re

from ppdata.base.urls import without_secrets

# These are the control characters without the tab and the line feed, the marks that reorder or break a line, and the
# surrogates that stand for the bytes of a file name that is not Unicode.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Write each such character as Python does. So the escape character becomes the four characters `\x1b`.

    The secrets of URLs are hidden too.
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0]).strip("'"), without_secrets(text))


def printable_line(text: str) -> str:
    """The same for a text that must stay on one line."""
    return printable(text).replace("\n", r"\n")
