"""A character dictionary."""

import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ppdata.errors import DataError
from ppdata.textfile import read_utf8


class Charset:
    """Maps characters to their lines in a dictionary, from 0. Without a file: digits and letters, in lower case."""

    def __init__(self, path: Path | None, use_space_char: bool, encoding: str) -> None:
        self.folds_case = path is None
        if path is None:
            self.entries = list(string.digits + string.ascii_lowercase)
        else:
            # Not `splitlines`: some of the characters that it splits at are entries.
            self.entries = read_utf8(path, encoding).decode().removesuffix("\n").split("\n")
            if not any(len(unicodedata.normalize("NFC", entry)) == 1 for entry in self.entries):
                raise DataError(f"{path}: no line is a single character. A dictionary has one character a line.")
            if use_space_char:
                self.entries.append(" ")
        self._indices = {entry: index for index, entry in enumerate(self.entries)}
        self._by_composed_form = {unicodedata.normalize("NFC", entry): index for entry, index in self._indices.items()}

    def look_up(self, text: str) -> tuple[list[int], str]:
        """The indices of the known characters, and the unknown characters."""
        if self.folds_case:
            text = text.lower()
        try:
            return list(map(self._indices.__getitem__, text)), ""
        except KeyError:
            pass
        indices: list[int] = []
        unknown = ""
        for cluster in text if text.isascii() else _clusters(text):
            if (found := self._in_any_normal_form(cluster)) is not None:
                indices += found
            else:
                indices += [self._indices[character] for character in cluster if character in self._indices]
                unknown += "".join(character for character in cluster if character not in self._indices)
        return indices, unknown

    def _in_any_normal_form(self, cluster: str) -> list[int] | None:
        if all(character in self._indices for character in cluster):
            return [self._indices[character] for character in cluster]
        decomposed = unicodedata.normalize("NFD", cluster)
        # From fully composed to fully decomposed: a dictionary may have a letter with one accent, and the next apart.
        for split in range(len(decomposed), 0, -1):
            form = unicodedata.normalize("NFC", decomposed[:split]) + decomposed[split:]
            if all(character in self._by_composed_form for character in form):
                return [self._by_composed_form[character] for character in form]
        return None


def _clusters(text: str) -> Iterator[str]:
    """Split where normalisation cannot reach across: a letter keeps its accents, and a Hangul syllable its parts."""
    cluster = ""
    for character in text:
        composes = unicodedata.normalize("NFC", cluster + character)[-1] != unicodedata.normalize("NFC", character)[-1]
        if cluster and not (unicodedata.combining(character) or composes):
            yield cluster
            cluster = ""
        cluster += character
    yield cluster
