"""Choosing a part for each line, in a way that later lines do not change."""

from collections.abc import Iterable
from random import Random
from typing import NamedTuple


class Share(NamedTuple):
    """The lines that one part gets."""

    indices: list[int]
    group_count: int


class Division:
    """Takes the lines one by one. A line's part depends only on the seed and on the lines before it.

        division = Division([0.8, 0.2], seed=42)
        division.add_line([])
        division.add_line([0])  # line 1 stays with line 0
        division.add_line([])
        train, val = division.finish()

    Related lines form a *group*, which is known by the index of one of its lines. Each of the small parts takes a new
    group when it has fallen behind its share, and the largest part takes all other groups. How far a part must fall
    behind is random, and at most one group. So a share of 0.1 gets one random line out of every 10 unrelated lines.
    """

    def __init__(self, shares: list[float], seed: int) -> None:
        self._shares = shares
        self._parts = range(len(shares))
        self._largest_part = shares.index(max(shares))
        self._rng = Random(seed)
        self._allowed_lags = [self._rng.random() for _ in shares]  # in groups
        self._size_of_part = [0] * len(shares)  # in lines
        self._joined_to: list[int] = []  # for each line, another line of its group; following these leads to the group
        self._part_of_group: dict[int, int] = {}
        self._size_of_group: dict[int, int] = {}

    @property
    def group_count(self) -> int:
        return len(self._part_of_group)

    def add_line(self, related_lines: Iterable[int]) -> None:
        """`related_lines` has the indices of earlier lines that must be in the same part as this one."""
        index = len(self._joined_to)
        groups = {self._group_of(line) for line in related_lines}
        if groups:
            group = self._join(groups)
        else:
            group = index
            self._part_of_group[group] = self._part_for_new_group()
            self._size_of_group[group] = 0
        self._joined_to.append(group)
        self._size_of_group[group] += 1
        self._size_of_part[self._part_of_group[group]] += 1

    def finish(self) -> list[Share]:
        """Each part's lines. There must be at least as many groups as parts."""
        for part in self._parts:
            if self._size_of_part[part] == 0:  # its groups have joined groups of other parts
                self._move(self._smallest_spare_group(), part)
        indices: list[list[int]] = [[] for _ in self._parts]
        for index in range(len(self._joined_to)):
            indices[self._part_of_group[self._group_of(index)]].append(index)
        return [Share(indices[part], len(self._groups_in(part))) for part in self._parts]

    def _part_for_new_group(self) -> int:
        empty_parts = [part for part in self._parts if self._size_of_part[part] == 0]
        if empty_parts:
            return self._rng.choices(empty_parts, [self._shares[part] for part in empty_parts])[0]
        small_parts = [part for part in self._parts if part != self._largest_part]
        overdue_parts = [part for part in small_parts if self._excess_lag(part) > 0]
        if not overdue_parts:
            return self._largest_part
        chosen = max(overdue_parts, key=self._excess_lag)
        self._allowed_lags[chosen] = self._rng.random()
        return chosen

    def _excess_lag(self, part: int) -> float:
        """By how many groups the part would be further behind than it may be, if it did not get the next group."""
        line_count = len(self._joined_to)
        mean_group_size = line_count / self.group_count
        wanted_size = self._shares[part] * (line_count + mean_group_size)
        lag = (wanted_size - self._size_of_part[part]) / mean_group_size
        return lag - self._allowed_lags[part]

    def _join(self, groups: set[int]) -> int:
        """Lines move only toward `train`, since a model may already have learned from the lines that are there."""
        kept = min(groups, key=lambda group: (self._part_of_group[group], group))
        for group in groups - {kept}:
            self._move(group, self._part_of_group[kept])
            self._joined_to[group] = kept
            self._size_of_group[kept] += self._size_of_group.pop(group)
            del self._part_of_group[group]
        return kept

    def _move(self, group: int, part: int) -> None:
        self._size_of_part[self._part_of_group[group]] -= self._size_of_group[group]
        self._size_of_part[part] += self._size_of_group[group]
        self._part_of_group[group] = part

    def _group_of(self, line: int) -> int:
        while self._joined_to[line] != line:
            # Skipping a step makes the next search shorter. This keeps the time of the whole division nearly linear.
            self._joined_to[line] = self._joined_to[self._joined_to[line]]
            line = self._joined_to[line]
        return line

    def _groups_in(self, part: int) -> list[int]:
        return [group for group, its_part in self._part_of_group.items() if its_part == part]

    def _smallest_spare_group(self) -> int:
        fullest_part = max(map(self._groups_in, self._parts), key=len)
        return min(reversed(fullest_part), key=self._size_of_group.__getitem__)
