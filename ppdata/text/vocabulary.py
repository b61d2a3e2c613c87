"""A dictionary together with a model's special tokens, such as those that start, end and pad a label."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

# A layout uses this in place of a token's name, to mean the number in the encoder's setting `ignore_index`.
IGNORED = "ignore_index"


class Layout(NamedTuple):
    """A model's special tokens, and what each is used for. Label encoders differ mainly in this."""

    before: tuple[str, ...] = ()  # the special tokens that come before the dictionary's entries
    after: tuple[str, ...] = ()  # the special tokens that come after them
    pad: str | None = None  # the token that fills the rest of a row; without one, 0 is used
    start: str | None = None  # the token that is put before a label
    end: str | None = None  # the token that is put after a label
    unknown: str | None = None  # the token for an unknown character; without one, such a character is removed
    extra_places: int = 0  # a row has `max_text_length` places, and this many more
    reserved_places: int = 0  # the longest label is this much shorter than `max_text_length`


class Vocabulary:
    """Numbers the special tokens and the dictionary's entries, and builds the rows that a model gets.

        layout = Layout(before=("<pad>", "<end>"), pad="<pad>", end="<end>", reserved_places=1)
        vocabulary = Vocabulary(["a", "b", "c"], layout, max_length=5)
        vocabulary.tokens                   # ["<pad>", "<end>", "a", "b", "c"]
        vocabulary.row([2, 0])              # [4, 2, 1, 0, 0], from the dictionary's indices of "c" and "a"
        vocabulary.pieces([4, 2, 1, 0, 0])  # ["c", "a"]

    Attributes:
        tokens: all special tokens and entries. A token's id is its index in this list.
        offset: the id of the dictionary's first entry.
        unknown: the id for an unknown character, or None if the layout has none.
        capacity: the largest number of entries that a label may have.
    """

    def __init__(self, entries: Sequence[str], layout: Layout, max_length: int = 0, ignore_index: int = 0) -> None:
        self.tokens = [*layout.before, *entries, *layout.after]
        self.offset = len(layout.before)
        self.capacity = max_length - layout.reserved_places
        self._entry_ids = range(self.offset, self.offset + len(entries))

        special_ids = {IGNORED: ignore_index}
        for token_id, token in enumerate(layout.before):
            special_ids[token] = token_id
        for token_id, token in enumerate(layout.after, start=self._entry_ids.stop):
            special_ids[token] = token_id

        self.unknown = special_ids[layout.unknown] if layout.unknown else None
        self._start_ids = [special_ids[layout.start]] if layout.start else []
        self._end_ids = [special_ids[layout.end]] if layout.end else []
        padding_id = special_ids[layout.pad] if layout.pad else 0
        self._empty_row = np.full(max_length + layout.extra_places, padding_id, np.int64)

    def sequence(self, indices: list[int]) -> list[int]:
        """Turn indices in the dictionary into token ids, and add the start and end tokens."""
        offset = self.offset
        return self._start_ids + [index + offset for index in indices] + self._end_ids

    def row(self, indices: list[int]) -> np.ndarray:
        """The `sequence` as an int64 array of a fixed length. A short one is padded, and a long one is cut."""
        row = self._empty_row.copy()
        token_ids = self.sequence(indices)
        if len(indices) > self.capacity:
            token_ids = token_ids[: len(row)]
        # This does `row[: len(token_ids)] = token_ids`, but NumPy is slower at converting a short list.
        struct.pack_into(f"{len(token_ids)}q", row.data, 0, *token_ids)
        return row

    def pieces(self, row: Iterable[int]) -> list[str]:
        """The entries in a row, up to its end token. The only special token that is kept is the unknown token."""
        pieces = []
        for position, token_id in enumerate(row):
            # Some models use one token for both the start and the end.
            if position == 0 and token_id in self._start_ids:
                continue
            if token_id in self._end_ids:
                break
            if token_id in self._entry_ids or token_id == self.unknown:
                pieces.append(self.tokens[token_id])
        return pieces
