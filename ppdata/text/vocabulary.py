"""A dictionary with special tokens. Encoders differ mainly in those, which a `Layout` lists."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

IGNORED = "ignore_index"  # stands in a layout for the encoder's setting of that name, which is no token


class Layout(NamedTuple):
    before: tuple[str, ...] = ()  # tokens that precede the dictionary's entries
    after: tuple[str, ...] = ()
    pad: str | None = None
    start: str | None = None
    end: str | None = None
    unknown: str | None = None  # without one, what the dictionary lacks is stripped
    extra: int = 0  # places in a row beyond `max_text_length`
    reserved: int = 0  # of `max_text_length`, places that the text may not use


class Vocabulary:
    def __init__(self, entries: Sequence[str], layout: Layout, max_length: int = 0, ignore_index: int = 0) -> None:
        self.tokens = [*layout.before, *entries, *layout.after]
        self.offset = len(layout.before)
        self._entries = range(self.offset, self.offset + len(entries))
        special: dict[str | None, int] = {IGNORED: ignore_index}
        special |= {token: at for at, token in enumerate(layout.before)}
        special |= {token: at for at, token in enumerate(layout.after, self._entries.stop)}
        self._start, self._end = ([special[token]] if token else [] for token in (layout.start, layout.end))
        self.unknown = special.get(layout.unknown)
        self.capacity = max_length - layout.reserved
        self._padding = np.full(max_length + layout.extra, special.get(layout.pad, 0), np.int64)

    def sequence(self, indices: list[int]) -> list[int]:
        """From places in the dictionary to tokens, between start and end."""
        offset = self.offset
        return self._start + [index + offset for index in indices] + self._end

    def row(self, indices: list[int]) -> np.ndarray:
        row, tokens = self._padding.copy(), self.sequence(indices)
        tokens = tokens if len(indices) <= self.capacity else tokens[: len(row)]
        struct.pack_into(f"{len(tokens)}q", row.data, 0, *tokens)  # quicker than NumPy's conversion of a short list
        return row

    def pieces(self, row: Iterable[int]) -> list[str]:
        """The entries that a row stands for."""
        pieces = []
        for at, token in enumerate(row):
            if at == 0 and token in self._start:
                continue
            if token in self._end:
                break
            if token in self._entries or token == self.unknown:
                pieces.append(self.tokens[token])
        return pieces
