"""The parameters of a recognizer that have one row for each character, and moving those rows to a new dictionary."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.commands.models.weights import Weights

OWN_HEAD = "CompactCRNN"
_LSTM_OF_OUR_RECOGNIZER = "context.weight_ih_l0"
_BFLOAT16_SHIFT = 16  # A bfloat16 is the upper half of a float32. Paddle saves it as a uint16.


class Table(NamedTuple):
    """A kind of parameter with a row for each entry of the dictionary, and rows for special tokens around them."""

    head: str
    pattern: str  # a regular expression for the parameter's name, without the model's name in a distilled pair
    axis: int  # along which the rows lie
    rows_before: int
    rows_after: int


_SAR = r"head\.(sar_head\.)?decoder"
_NRTR = r"head(\.gtc_head)?"
_TABLES = (
    # CTC has the blank first. With `mid_channels`, the last layer is called fc2.
    Table(OWN_HEAD, r"head\.(weight|bias)", axis=-1, rows_before=1, rows_after=0),
    Table("CTC", r"head\.(ctc_head\.)?fc2?\.(weight|bias)", axis=-1, rows_before=1, rows_after=0),
    # SAR ends with the tokens for unknown, start or end, and padding. It never predicts the padding.
    Table("SAR", rf"{_SAR}\.embedding\.weight", axis=0, rows_before=0, rows_after=3),
    Table("SAR", rf"{_SAR}\.prediction\.(weight|bias)", axis=-1, rows_before=0, rows_after=2),
    # NRTR begins with the tokens for padding, unknown, start and end. No label uses its last row.
    Table("NRTR", rf"{_NRTR}\.embedding\.embedding\.weight", axis=0, rows_before=4, rows_after=1),
    Table("NRTR", rf"{_NRTR}\.tgt_word_prj\.weight", axis=-1, rows_before=4, rows_after=1),
)


def find_tables(weights: Weights) -> dict[str, Table]:
    """The parameters that depend on the dictionary, by their names."""
    tables = {}
    for name, array in weights.items():
        for table in _TABLES:
            if array.ndim > 0 and re.fullmatch(rf"(\w+\.)?{table.pattern}", name):
                tables[name] = table
    # Our other models may have a layer called `head` too.
    is_our_recognizer = _LSTM_OF_OUR_RECOGNIZER in weights
    return {name: table for name, table in tables.items() if table.head != OWN_HEAD or is_our_recognizer}


def with_space_if_needed(entries: Sequence[str], needed_count: int, user: str) -> list[str]:
    """No model says whether it was trained with `use_space_char`. But if so, it has one entry more than the file."""
    if needed_count == len(entries):
        return list(entries)
    if needed_count == len(entries) + 1:
        return [*entries, " "]
    raise ConfigError(
        f"The dictionary has {len(entries)} entries, but {user} is for {needed_count}, or for one fewer and the "
        "space. Give the dictionary that the model was trained with, as --dict."
    )


def entries_of(weights: Weights, tables: Mapping[str, Table], listed_entries: Sequence[str]) -> list[str]:
    """The entries that the tables' rows stand for. `listed_entries` are those of the dictionary's file."""
    counts = {
        name: weights[name].shape[table.axis] - table.rows_before - table.rows_after for name, table in tables.items()
    }
    first_name, first_count = next(iter(counts.items()))
    for name, count in counts.items():
        if count != first_count:
            raise ConfigError(
                f"ppdata does not know this layout: {first_name} has rows for {first_count} entries, "
                f"but {name} has rows for {count}."
            )
    return with_space_if_needed(listed_entries, first_count, first_name)


class RowPlan:
    """Where each row for a new dictionary comes from.

    A known entry keeps its row. A new entry gets the mean of the old entries' rows. If it has a known relative, as "é"
    has "e", it starts halfway between that mean and the relative's row. Either way, its logit is a weighted mean of old
    logits. So it is never above the best of them, and the model reads as it did until training moves it.
    """

    def __init__(self, old_entries: Sequence[str], new_entries: Sequence[str]) -> None:
        self.old_entries = old_entries
        self.new_entries = new_entries
        self.kept = _match_entries(old_entries, new_entries)  # from the new index to the old one
        old_indices = {entry: index for index, entry in enumerate(old_entries)}
        self.relatives: dict[int, int] = {}  # in the same form
        for index, entry in enumerate(new_entries):
            known_relatives = [relative for relative in _relatives_of(entry) if relative in old_indices]
            if index not in self.kept and known_relatives:
                self.relatives[index] = old_indices[known_relatives[0]]

    def added(self) -> list[str]:
        return [entry for index, entry in enumerate(self.new_entries) if index not in self.kept]

    def dropped(self) -> list[str]:
        used_indices = set(self.kept.values())
        return [entry for index, entry in enumerate(self.old_entries) if index not in used_indices]

    def apply(self, weights: Weights, tables: Mapping[str, Table]) -> Weights:
        return weights | {name: self._moved(weights[name], table) for name, table in tables.items()}

    def _moved(self, array: np.ndarray, table: Table) -> np.ndarray:
        rows = _as_floats(np.moveaxis(array, table.axis, 0))
        before, old_rows, after = np.split(rows, [table.rows_before, len(rows) - table.rows_after])
        mean = old_rows.mean(axis=0, dtype=np.float64)
        new_rows = np.empty((len(self.new_entries), *rows.shape[1:]), rows.dtype)
        new_rows[:] = mean
        new_rows[list(self.relatives)] = (old_rows[list(self.relatives.values())] + mean) / 2
        new_rows[list(self.kept)] = old_rows[list(self.kept.values())]
        moved = np.moveaxis(np.concatenate([before, new_rows, after]), 0, table.axis)
        return _as_type(np.ascontiguousarray(moved), array.dtype)


def _match_entries(old_entries: Sequence[str], new_entries: Sequence[str]) -> dict[int, int]:
    """Of equal entries, an encoder uses the last. So only that one was trained, and they are paired from the end."""
    unused: defaultdict[str, list[int]] = defaultdict(list)
    for index, entry in enumerate(old_entries):
        unused[entry].append(index)
    matches = {}
    for index in reversed(range(len(new_entries))):
        if unused[new_entries[index]]:
            matches[index] = unused[new_entries[index]].pop()

    # One dictionary may write "é" as one character, and the other as "e" and an accent.
    wanted = set(new_entries)
    by_composed_form = {
        unicodedata.normalize("NFC", entry): index for index, entry in enumerate(old_entries) if entry not in wanted
    }
    for index in reversed(range(len(new_entries))):
        composed = unicodedata.normalize("NFC", new_entries[index])
        if index not in matches and composed in by_composed_form:
            matches[index] = by_composed_form.pop(composed)
    return matches


def _relatives_of(entry: str) -> list[str]:
    """Its form of normal width, its first letter without accents, and its other case. The nearest comes first."""
    plain_form = unicodedata.normalize("NFKC", entry)
    base_letter = unicodedata.normalize("NFKD", entry)[:1]
    return [plain_form, base_letter, entry.swapcase()]


def _as_floats(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint16:
        return (array.astype(np.uint32) << _BFLOAT16_SHIFT).view(np.float32)
    return array


def _as_type(floats: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype == np.uint16:
        return (floats.view(np.uint32) >> _BFLOAT16_SHIFT).astype(np.uint16)
    return floats
