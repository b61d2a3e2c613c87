"""Characters as a reader sees them."""

import regex


def graphemes(text: str) -> list[str]:
    return regex.findall(r"\X", text)
