"""Counting a recognizer's errors: in all, by the label's length, and by character."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

_FIRST_LENGTHS = (1, 2, 3, 4, 6, 9, 13, 18, 26, 51)  # of each group of lengths


@dataclass
class Totals:
    samples: int = 0
    right_samples: int = 0
    characters: int = 0  # in the labels
    edits: int = 0
    sum_of_similarities: float = 0

    def add(self, label: str, prediction: str, edit_count: int) -> None:
        self.samples += 1
        if edit_count == 0:
            self.right_samples += 1
        self.characters += len(label)
        self.edits += edit_count
        self.sum_of_similarities += 1 - edit_count / max(len(label), len(prediction), 1)

    @property
    def accuracy(self) -> float:
        return self.right_samples / max(1, self.samples)

    @property
    def character_error_rate(self) -> float:
        """Added characters count too, so this can be above 1."""
        return self.edits / max(1, self.characters)

    @property
    def norm_edit_dis(self) -> float:
        return self.sum_of_similarities / max(1, self.samples)


class CharacterErrors(NamedTuple):
    character: str
    occurrences: int  # in the labels
    errors: int  # how many of those were replaced or missed


class Scores:
    def __init__(self) -> None:
        self.overall = Totals()
        self.within_dictionary = Totals()  # only the labels whose characters the model has
        self.unknown_characters: Counter[str] = Counter()
        # The keys are the label's character and the model's. A character that was missed or added is paired with "".
        self.confusions: Counter[tuple[str, str]] = Counter()
        self._occurrences: Counter[str] = Counter()
        self._by_length: defaultdict[int, Totals] = defaultdict(Totals)  # by the index in `_FIRST_LENGTHS`

    def add(self, label: str, prediction: str, unknown: list[str]) -> None:
        edits = Levenshtein.editops(label, prediction)
        self.overall.add(label, prediction, len(edits))
        if not unknown:
            self.within_dictionary.add(label, prediction, len(edits))
        self._by_length[bisect_right(_FIRST_LENGTHS, len(label)) - 1].add(label, prediction, len(edits))
        self.unknown_characters.update(unknown)
        self._occurrences.update(label)
        for edit in edits:
            labeled = "" if edit.tag == "insert" else label[edit.src_pos]
            read = "" if edit.tag == "delete" else prediction[edit.dest_pos]
            self.confusions[labeled, read] += 1

    def by_length(self) -> dict[str, Totals]:
        """The keys are such as "3", "4-5" and "51+"."""
        return {_name_of_group(group): self._by_length[group] for group in sorted(self._by_length)}

    def by_character(self) -> list[CharacterErrors]:
        """All characters of the labels. The one with the most errors comes first."""
        errors: Counter[str] = Counter()
        for (labeled, _), count in self.confusions.items():
            errors[labeled] += count
        rows = [CharacterErrors(character, count, errors[character]) for character, count in self._occurrences.items()]
        return sorted(rows, key=lambda row: (-row.errors, row.occurrences, row.character))


def _name_of_group(group: int) -> str:
    first = _FIRST_LENGTHS[group]
    if first == _FIRST_LENGTHS[-1]:
        return f"{first}+"
    last = _FIRST_LENGTHS[group + 1] - 1
    return str(first) if first == last else f"{first}-{last}"
