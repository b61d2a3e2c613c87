"""How `check` describes what is wrong with a sample."""

from typing import Literal, NamedTuple

from ppdata.datasets.base import Dataset

Effect = Literal["lost", "altered", "notice"]
LOST: Effect = "lost"  # the model cannot learn from the sample
ALTERED: Effect = "altered"  # the model gets the sample, but not as it was labeled
NOTICE: Effect = "notice"  # the model gets the sample as it is, but a person should look at it


class Finding(NamedTuple):
    """One thing that is wrong. Findings are grouped by `reason`, so what varies belongs in `detail`."""

    effect: Effect
    reason: str
    detail: str
    fix: str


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
        text = f"{self.location}: {self.finding.reason}"
        if self.finding.detail:
            text += f": {self.finding.detail}"
        return text
