"""What happened to the samples of one batch. A worker writes this report, and the loader adds it to its statistics."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ppdata.base.context import Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.printable import printable


class Failure(NamedTuple):
    """A bad sample: where it is, and what its `BadSample` said."""

    dataset_number: int  # which dataset of a mix it belongs to; 0 outside a mix
    sample_index: int
    source: str  # the name under which it is counted, such as a label file's path
    location: str  # where the user finds it, such as a file and a line
    reason: str
    detail: str
    fix: str
    traceback: str  # empty, unless a user's code raised an exception

    def __str__(self) -> str:
        return f"{self.location}: {BadSample(self.reason, self.detail, self.fix)}"


@dataclass
class Report:
    """The counts and the problems of one batch. `Stats` explains the counts."""

    delivered: int = 0
    repeated: int = 0
    failures: list[Failure] = field(default_factory=list)
    rejected_by_chance: int = 0
    # These samples are left out too, but they do not count against `max_bad_ratio`.
    excluded: list[Failure] = field(default_factory=list)
    # Each entry has the location of a sample, and a change that was made to it.
    notes: list[tuple[str, Note]] = field(default_factory=list)

    def left_out(self) -> list[Failure]:
        return self.excluded + self.failures


def describe_most_common_reason(counts: Counter[str], examples: Mapping[str, Failure]) -> str:
    """Describe the most common reason, with an example and its fix. The keys of both arguments are reasons."""
    reason, count = counts.most_common(1)[0]
    example = examples[reason]
    return printable(f"The most common reason is {reason} ({count}), as in {example}\n{example.traceback}".rstrip())


def too_many_bad_samples(
    finding: str, limit: float, counts: Counter[str], examples: Mapping[str, Failure]
) -> DataError:
    """`finding` begins the message, and says how many samples are bad."""
    return DataError(
        f"{finding}, which is above max_bad_ratio ({limit:.3g}). {describe_most_common_reason(counts, examples)}"
    )
