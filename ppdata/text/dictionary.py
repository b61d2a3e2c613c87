"""Reading and writing a dictionary's file, and finding a label's characters in a dictionary."""

import json
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import DataError
from ppdata.base.json_files import check_file_size
from ppdata.base.limits import MAX_DICTIONARY_BYTES
from ppdata.base.text_files import DEFAULT_ENCODING, read_text
from ppdata.text.graphemes import graphemes

VOCABULARY_VERSION = 1
DEFAULT_ENTRIES = tuple(string.digits + string.ascii_lowercase)

_JSON_FORMAT_NAME = "ppdata-vocabulary"
_JSON_HEADER_LENGTH = 100  # A JSON dictionary names its format within this many characters.
_ROOM_FOR_ACCENTS = 2  # A label may write an accent as a separate character, and so be longer than the entry.

LabelSplit = Literal["chars", "graphemes", "longest"]


def read_dictionary(path: Path, encoding: str = DEFAULT_ENCODING) -> list[str]:
    """Read a text file with one entry on each line, or ppdata's JSON format, whose entries may hold line breaks."""
    if not path.exists():
        raise DataError(
            f"Cannot read {path.absolute()}: there is no such dictionary. "
            "A relative path starts at the current folder. For PaddleOCR's configs, that must be your checkout."
        )
    check_file_size(path, MAX_DICTIONARY_BYTES, "Check that this is the dictionary, and not a corpus or a model.")
    text = read_text(path, encoding)
    if not text.strip("\n"):
        raise DataError(f"{path}: this dictionary is empty. Write one entry on each line.")
    is_json = text.startswith("{") and f'"{_JSON_FORMAT_NAME}"' in text[:_JSON_HEADER_LENGTH]
    if is_json:
        return _entries_from_json(text, path)
    # `splitlines` would also split at characters such as U+2028, and those can be entries.
    return text.removesuffix("\n").split("\n")


def _entries_from_json(text: str, path: Path) -> list[str]:
    try:
        content = json.loads(text)
        if content["version"] != VOCABULARY_VERSION:
            raise DataError(f"{path} has format version {content['version']}. Upgrade ppdata to read it.")
        return [str(token) for token in content["tokens"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DataError(f"{path}: this vocabulary is damaged: {error}. Restore the file, or build it again.") from None


def write_dictionary(path: Path, entries: Sequence[str], as_json: bool = False) -> None:
    if as_json:
        content = {"format": _JSON_FORMAT_NAME, "version": VOCABULARY_VERSION, "tokens": entries}
        write_lines(path, [json.dumps(content, ensure_ascii=False, indent=0)])
    else:
        write_lines(path, entries)


class UnknownPiece(NamedTuple):
    """A part of a label that the dictionary does not have."""

    position: int  # how many known pieces come before it
    text: str


class Charset:
    """Finds the pieces of a label in a dictionary.

        Charset(["a", "b", "c"]).look_up("c?a")  # ([2, 0], [UnknownPiece(position=1, text="?")])

    Entries are numbered from 0. If two entries are equal, the last one is used. Unicode can write "é" as one character
    or as "e" and an accent. A label matches the dictionary in either form.

    With `folds_case`, a text is changed to lowercase first. `split` says how a text is cut into pieces: into
    characters, into graphemes, or into the longest entries that match.
    """

    def __init__(self, entries: Iterable[str], folds_case: bool = False, split: LabelSplit = "chars") -> None:
        self.entries = list(entries)
        self.folds_case = folds_case
        self._split = split
        self._indices = {entry: index for index, entry in enumerate(self.entries)}
        self._indices_by_composed_form = {_composed(entry): index for entry, index in self._indices.items()}
        all_forms = [*self.entries, *self._indices_by_composed_form]
        self._max_entry_length = max(map(len, all_forms), default=0)

    def look_up(self, label: str | Sequence[str], whole_unknowns: bool = False) -> tuple[list[int], list[UnknownPiece]]:
        """Return the indices of the known pieces, and a list of the unknown pieces.

        A label that is a list is already cut into pieces. If a grapheme of a text is no entry, its characters are
        looked up one by one. With `whole_unknowns`, the whole grapheme counts as unknown instead.
        """
        if isinstance(label, str):
            if self.folds_case:
                label = label.lower()
            if self._split == "graphemes":
                return self._look_up_pieces(graphemes(label), may_divide=not whole_unknowns)
            if self._split == "longest":
                return self._look_up_pieces(self._longest_matches(label), may_divide=not whole_unknowns)
        try:
            # In most labels, every piece is an entry. This is the fastest way to look those up.
            return list(map(self._indices.__getitem__, label)), []
        except KeyError:
            if not isinstance(label, str):
                return self._look_up_pieces(label, may_divide=False)
            pieces = label if label.isascii() else _letters_with_accents(label)
            return self._look_up_pieces(pieces, may_divide=True)

    def respell(self, text: str) -> str:
        """The text in the dictionary's spelling, such as "é" for "e" and an accent. Unknown pieces stay as they are."""
        indices, unknown = self.look_up(text)
        pieces = [self.entries[index] for index in indices]
        for piece in reversed(unknown):
            pieces.insert(piece.position, piece.text)
        return "".join(pieces)

    def unreachable(self) -> list[str]:
        """The entries that no label can use. For example, "ab" is never found if labels are cut into characters."""
        if self._split == "longest":
            return []
        cut_into_pieces = graphemes if self._split == "graphemes" else list
        return [entry for entry in self.entries if len(cut_into_pieces(_composed(entry))) > 1]

    def _look_up_pieces(self, pieces: Iterable[str], may_divide: bool) -> tuple[list[int], list[UnknownPiece]]:
        indices: list[int] = []
        unknown: list[UnknownPiece] = []
        # With the split "chars", a letter and its accents arrive as one piece only so that they can be normalized.
        is_by_character = self._split == "chars" and may_divide
        for piece in pieces:
            index = None if is_by_character else self._index_of(piece)
            if index is not None:
                indices.append(index)
            elif may_divide:
                self._add_characters(piece, indices, unknown)
            else:
                unknown.append(UnknownPiece(len(indices), piece))
        return indices, unknown

    def _add_characters(self, piece: str, indices: list[int], unknown: list[UnknownPiece]) -> None:
        """Append each character of a piece to `indices` or to `unknown`."""
        found = self._indices_in_any_normal_form(piece)
        if found is not None:
            indices.extend(found)
            return
        for character in piece:
            if character in self._indices:
                indices.append(self._indices[character])
            else:
                unknown.append(UnknownPiece(len(indices), character))

    def _index_of(self, piece: str) -> int | None:
        if piece in self._indices:
            return self._indices[piece]
        return self._indices_by_composed_form.get(unicodedata.normalize("NFC", piece))

    def _longest_matches(self, text: str) -> Iterator[str]:
        """Cut a text into the longest entries that match. Where none matches, the piece is one character."""
        start = 0
        while start < len(text):
            end = min(len(text), start + self._max_entry_length + _ROOM_FOR_ACCENTS)
            while end > start + 1 and self._index_of(text[start:end]) is None:
                end -= 1
            yield text[start:end]
            start = end

    def _indices_in_any_normal_form(self, piece: str) -> list[int] | None:
        """Find a way to write the piece in which every character is an entry. Return None if there is no such way."""
        if all(character in self._indices for character in piece):
            return [self._indices[character] for character in piece]
        # We try each form from fully composed to fully decomposed. For "ế", a dictionary may have "ế", or "ê" and one
        # accent, or "e" and two accents.
        decomposed = unicodedata.normalize("NFD", piece)
        for composed_length in range(len(decomposed), 0, -1):
            form = _composed(decomposed[:composed_length]) + decomposed[composed_length:]
            if all(character in self._indices_by_composed_form for character in form):
                return [self._indices_by_composed_form[character] for character in form]
        return None


def _composed(text: str) -> str:
    """The text with each letter and its accents as one character, where Unicode has such a character."""
    return unicodedata.normalize("NFC", text)


def _letters_with_accents(text: str) -> Iterator[str]:
    """Cut a text into pieces that can be normalized separately.

    A letter stays with its accents, and a Korean syllable stays with its parts.
    """
    piece = ""
    for character in text:
        last_when_joined = unicodedata.normalize("NFC", piece + character)[-1]
        last_when_alone = unicodedata.normalize("NFC", character)[-1]
        belongs_to_piece = unicodedata.combining(character) or last_when_joined != last_when_alone
        if piece and not belongs_to_piece:
            yield piece
            piece = ""
        piece += character
    yield piece
