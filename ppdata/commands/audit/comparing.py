"""Comparing a label with what a CTC model has read."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppdata.commands.models.recognizer import BLANK
from ppdata.text.dictionary import Charset
from ppdata.text.graphemes import graphemes

_SMALLEST_PROBABILITY = 1e-30  # It stands for 0, which has no logarithm.


class Spelling(NamedTuple):
    """A label in a model's classes."""

    # For each piece of the label, the classes that count as that piece. With None, anything counts.
    pieces: list[list[int] | None]
    unknown: list[str]  # the characters that the model cannot give


class Comparer:
    """Texts must be in the order in which they are drawn, and must have been through `normalized`."""

    def __init__(self, entries: Sequence[str], ignores_case: bool = False, ignores_spaces: bool = False) -> None:
        self._ignores_case = ignores_case
        self._ignores_spaces = ignores_spaces
        self._classes_by_entry: dict[str, list[int]] = {}
        for number, entry in enumerate(entries, start=BLANK + 1):
            self._classes_by_entry.setdefault(self._without_ignored(_composed(entry)), []).append(number)
        self._silent_classes = [BLANK, *self._classes_by_entry.pop("", [])]
        self._charsets = [Charset(self._classes_by_entry)]
        if self._charsets[0].unreachable():
            # Some entries have several characters. We cannot know whether the model was trained to use them.
            self._charsets.append(Charset(self._classes_by_entry, split="longest"))

    def normalized(self, text: str) -> str:
        """Unicode's two ways to write "é" become one, and what the user ignores is removed."""
        return self._without_ignored(_composed(text))

    def spellings(self, label: str) -> list[Spelling]:
        """The ways in which the model could give the label. Only those with the fewest unknown characters are kept."""
        spellings = [self._spell(label, charset) for charset in self._charsets]
        fewest = min(len(spelling.unknown) for spelling in spellings)
        return [spelling for spelling in spellings if len(spelling.unknown) == fewest]

    def suspicion(self, probabilities: np.ndarray, spellings: Sequence[Spelling]) -> float:
        """How much likelier the model's own reading is than the label, as a natural logarithm.

        Both are taken at their best alignment with the columns. So this is 0 if the model has read the label. It is
        infinite if the label has more characters than the columns can hold.
        """
        return min(self._lowest_cost(probabilities, spelling) for spelling in spellings)

    def _without_ignored(self, text: str) -> str:
        if self._ignores_case:
            text = text.lower()
        return "".join(text.split()) if self._ignores_spaces else text

    def _spell(self, label: str, charset: Charset) -> Spelling:
        spelling = Spelling([], [])
        _, unknown = charset.look_up(label)
        # A model that lacks an accent may give any letter that looks alike. So the whole grapheme is left open.
        for part in graphemes(label) if unknown else [label]:
            indices, unknown = charset.look_up(part)
            if unknown:
                spelling.pieces.append(None)
                spelling.unknown.extend(piece.text for piece in unknown)
            else:
                spelling.pieces.extend(self._classes_by_entry[charset.entries[index]] for index in indices)
        return spelling

    def _lowest_cost(self, probabilities: np.ndarray, spelling: Spelling) -> float:
        """This is the Viterbi algorithm over CTC's states: a blank, the first piece, a blank, the second, and so on."""
        pieces = spelling.pieces
        if len(pieces) > len(probabilities):
            return np.inf
        best = probabilities.max(axis=1)
        costs = np.zeros((len(probabilities), 2 * len(pieces) + 1))  # by column and state
        costs[:, ::2] = _cost_of(probabilities, self._silent_classes, best)[:, np.newaxis]
        for number, classes in enumerate(pieces):
            if classes is not None:
                costs[:, 2 * number + 1] = _cost_of(probabilities, classes, best)

        # A path may skip the blank between two pieces, unless they are equal.
        cost_of_skipping = np.full(costs.shape[1], np.inf)
        for number in range(1, len(pieces)):
            is_repeat = pieces[number] is not None and pieces[number] == pieces[number - 1]
            has_one_class = len(pieces[number] or []) == 1  # "Aa" needs no blank, even if case is ignored
            if not (is_repeat and has_one_class):
                cost_of_skipping[2 * number + 1] = 0

        totals = np.full(costs.shape[1], np.inf)  # the cost of the best path that ends in each state
        totals[:2] = costs[0, :2]
        for column_costs in costs[1:]:
            arrivals = totals.copy()
            arrivals[1:] = np.minimum(arrivals[1:], totals[:-1])
            arrivals[2:] = np.minimum(arrivals[2:], totals[:-2] + cost_of_skipping[2:])
            totals = arrivals + column_costs
        return float(totals[-2:].min())


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _cost_of(probabilities: np.ndarray, classes: list[int], best: np.ndarray) -> np.ndarray:
    """For each column, the logarithm of how much likelier its best class is than the best of `classes`."""
    chosen = probabilities[:, classes].max(axis=1)
    return np.log(best / np.maximum(chosen, _SMALLEST_PROBABILITY))
