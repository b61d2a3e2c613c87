"""How `check` describes what is wrong with a sample."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ppdata.datasets.base import Dataset

Effect = Literal["lost", "altered", "notice"]
LOST: Effect = "lost"  # the model cannot learn from the sample
ALTERED: Effect = "altered"  # the model gets the sample, but not as it was labeled
NOTICE: Effect = "notice"  # the model gets the sample as it is, but a person should look at it

_MAX_ITEMS_SHOWN = 10


class Finding(NamedTuple):
    """One thing that is wrong. Findings are grouped by `reason`, so what varies belongs in `detail`."""

    effect: Effect
    reason: str
    detail: str
    fix: str

    def at(self, location: str) -> str:
        text = f"{location}: {self.reason}"
        if self.detail:
            text += f": {self.detail}"
        return text


class Problem(NamedTuple):
    """A finding, and the sample that it is about."""

    mode: str
    dataset: Dataset
    sample_index: int
    finding: Finding

    @property
    def location(self) -> str:
        return self.dataset.records.locate(self.sample_index)

    def __str__(self) -> str:
        return self.finding.at(self.location)


class GeneralProblem(NamedTuple):
    """A finding about a whole file, such as a label file or a dictionary."""

    mode: str
    location: str
    finding: Finding

    def __str__(self) -> str:
        return self.finding.at(self.location)


AnyProblem = Problem | GeneralProblem


def some_of(items: Sequence[object]) -> str:
    """A list for a message. Of a long list, it shows only the start."""
    text = str(list(items[:_MAX_ITEMS_SHOWN]))
    if len(items) > _MAX_ITEMS_SHOWN:
        text += f" and {len(items) - _MAX_ITEMS_SHOWN} more"
    return text
