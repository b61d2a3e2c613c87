"""Splitting a text into graphemes, which are the characters that a reader sees."""

import regex


def graphemes(text: str) -> list[str]:
    """Split a text so that a letter stays with its marks. The Thai word "กิน" gives ["กิ", "น"]."""
    return regex.findall(r"\X", text)
