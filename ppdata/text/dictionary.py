"""A dictionary: its file, and finding a label's characters in it."""

import json
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import DataError
from ppdata.base.text_files import DEFAULT_ENCODING, read_text
from ppdata.text.graphemes import graphemes

VOCABULARY_VERSION = 1
_FORMAT = "ppdata-vocabulary"
DEFAULT_ENTRIES = tuple(string.digits + string.ascii_lowercase)

LabelSplit = Literal["chars", "graphemes", "longest"]


def read_dictionary(path: Path, encoding: str = DEFAULT_ENCODING) -> list[str]:
    """One entry a line; or our JSON, whose tokens may hold line breaks."""
    text = read_text(path, encoding)
    if not text.strip("\n"):
        raise DataError(f"{path}: this dictionary is empty.")
    if not (text.startswith("{") and f'"{_FORMAT}"' in text[:100]):
        # Not `splitlines`: some of the characters that it splits at are entries.
        return text.removesuffix("\n").split("\n")
    try:
        content = json.loads(text)
        if content["version"] != VOCABULARY_VERSION:
            raise DataError(f"{path} has format version {content['version']}. Upgrade ppdata to read it.")
        return [str(token) for token in content["tokens"]]
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path}: this vocabulary is damaged: {error}") from None


def write_dictionary(path: Path, entries: Sequence[str], as_json: bool = False) -> None:
    content = {"format": _FORMAT, "version": VOCABULARY_VERSION, "tokens": entries}
    lines = [json.dumps(content, ensure_ascii=False, indent=0)] if as_json else entries
    write_lines(path, lines)


class Charset:
    """Maps entries to their places in a dictionary, from 0. Of equal entries, the last wins."""

    def __init__(self, entries: Iterable[str], folds_case: bool = False, split: LabelSplit = "chars") -> None:
        self.entries = list(entries)
        self.folds_case = folds_case
        self._split = split
        self._indices = {entry: index for index, entry in enumerate(self.entries)}
        self._by_composed_form = {unicodedata.normalize("NFC", entry): index for entry, index in self._indices.items()}
        self._longest = max(map(len, [*self.entries, *self._by_composed_form]), default=0)

    def look_up(
        self, label: str | Sequence[str], whole_unknowns: bool = False
    ) -> tuple[list[int], list[tuple[int, str]]]:
        """The indices of what is known; and each unknown piece, with how many known ones precede it.

        Text is split as the dictionary's `split` says. A list is taken as tokens.
        """
        if isinstance(label, str):
            label = label.lower() if self.folds_case else label
            if self._split != "chars":
                return self._gather(
                    graphemes(label) if self._split == "graphemes" else self._matches(label), not whole_unknowns
                )
        try:
            return list(map(self._indices.__getitem__, label)), []
        except KeyError:
            if isinstance(label, str):
                return self._gather(label if label.isascii() else _clusters(label), True)
            return self._gather(label, False)

    def unreachable(self) -> list[str]:
        """The entries that no label can give, as labels are split."""
        if self._split == "longest":
            return []
        pieces = graphemes if self._split == "graphemes" else list
        return [entry for entry in self.entries if len(pieces(unicodedata.normalize("NFC", entry))) > 1]

    def _gather(self, pieces: Iterable[str], may_divide: bool) -> tuple[list[int], list[tuple[int, str]]]:
        indices: list[int] = []
        unknown = []
        takes_whole = self._split != "chars" or not may_divide
        for piece in pieces:
            if takes_whole and (index := self._whole(piece)) is not None:
                indices.append(index)
            elif not may_divide:
                unknown.append((len(indices), piece))
            elif (found := self._in_any_normal_form(piece)) is not None:
                indices += found
            else:
                for character in piece:
                    if character in self._indices:
                        indices.append(self._indices[character])
                    else:
                        unknown.append((len(indices), character))
        return indices, unknown

    def _whole(self, piece: str) -> int | None:
        index = self._indices.get(piece)
        return self._by_composed_form.get(unicodedata.normalize("NFC", piece)) if index is None else index

    def _matches(self, text: str) -> Iterator[str]:
        start = 0
        while start < len(text):
            ends = range(min(len(text), start + self._longest + 2), start, -1)  # with room for decomposed accents
            end = next((end for end in ends if self._whole(text[start:end]) is not None), start + 1)
            yield text[start:end]
            start = end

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
    """Split where normalization cannot reach across: a letter keeps its accents, and a Hangul syllable its parts."""
    cluster = ""
    for character in text:
        composes = unicodedata.normalize("NFC", cluster + character)[-1] != unicodedata.normalize("NFC", character)[-1]
        if cluster and not (unicodedata.combining(character) or composes):
            yield cluster
            cluster = ""
        cluster += character
    yield cluster
