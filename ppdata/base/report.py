"""What happened to a batch's samples, on its way from a worker to the loader's ledger."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ppdata.base.context import Note
from ppdata.base.errors import BadSample, DataError


class Failure(NamedTuple):
    """A bad sample."""

    dataset_number: int  # in a mix; otherwise 0
    sample_index: int
    source: str
    location: str
    reason: str
    detail: str
    fix: str
    traceback: str  # of an exception in a user's code, if that was the reason

    def __str__(self) -> str:
        return f"{self.location}: {BadSample(self.reason, self.detail, self.fix)}"


@dataclass
class Report:
    delivered: int = 0
    repeated: int = 0
    failures: list[Failure] = field(default_factory=list)
    rejected_by_chance: int = 0
    excluded: list[Failure] = field(default_factory=list)  # left out, but not counted against max_bad_ratio
    notes: list[tuple[str, Note]] = field(default_factory=list)  # each with its sample's location


def commonest(counts: Counter[str], examples: Mapping[str, Failure]) -> str:
    """Sentences on the commonest reason, with an example and its fix."""
    ((reason, count),) = counts.most_common(1)
    example = examples[reason]
    return f"The commonest reason is {reason} ({count}), as in {example}\n{example.traceback}".rstrip()


def too_many_bad_samples(
    finding: str, limit: float, counts: Counter[str], examples: Mapping[str, Failure]
) -> DataError:
    return DataError(f"{finding}, which is above max_bad_ratio ({limit:.3g}). {commonest(counts, examples)}")
