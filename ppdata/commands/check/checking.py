"""Every problem in a config's data, and a summary of it."""

from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.builder import build_parts
from ppdata.commands.check.examine import LOST, NOTICE, Examiner, Finding
from ppdata.commands.parallel import in_parallel
from ppdata.datasets.base import Dataset
from ppdata.loader.assembly import LoaderParts
from ppdata.sources.synthesis.corpus import RenderedCorpus

_BINS = 12


class Problem(NamedTuple):
    mode: str
    dataset: Dataset
    sample: int
    finding: Finding

    @property
    def location(self) -> str:
        return self.dataset.records.locate(self.sample)

    def __str__(self) -> str:
        return f"{self.location}: {self.finding.reason}" + (f": {self.finding.detail}" if self.finding.detail else "")


@dataclass
class Checked:
    problems: list[Problem] = field(default_factory=list)
    summaries: dict[str, dict[str, Any]] = field(default_factory=dict)  # by mode, as JSON
    datasets: list[Dataset] = field(default_factory=list)

    @property
    def is_clean(self) -> bool:
        return all(problem.finding.effect == NOTICE for problem in self.problems)

    def grouped(self) -> list[list[Problem]]:
        """By mode and reason, the gravest and largest first."""
        groups: dict[tuple[str, str], list[Problem]] = {}
        for problem in self.problems:
            groups.setdefault((problem.mode, problem.finding.reason), []).append(problem)
        return sorted(
            groups.values(), key=lambda g: (g[0].finding.effect == NOTICE, g[0].finding.effect != LOST, -len(g))
        )


def check(config: Mapping[str, Any], stride: int) -> Checked:
    modes = [mode for mode in ("Train", "Eval", "Test") if config.get(mode)]
    if not modes:
        raise ConfigError("The config has no Train, Eval or Test section.")
    checked, seen = Checked(), _SeenImages()
    for mode in modes:
        assembly = build_parts(config, mode, max_bad_ratio=1)
        first_problem, lengths, ratios = len(checked.problems), array("i"), array("f")
        for dataset in assembly.dataset.datasets:
            examiner, hashes = Examiner(dataset, mode == "Train", stride), array("q")
            for index, result in enumerate(in_parallel(examiner.examine, sum(dataset.pool.sizes), dataset.where)):
                hashes.extend(result[:2])
                lengths.append(result.length)
                ratios.append(result.aspect_ratio)
                checked.problems += [Problem(mode, dataset, index, finding) for finding in result.findings]
            seen.add(mode, dataset, hashes)
            checked.datasets.append(dataset)
        for failure in assembly.batch_maker.excluded:
            finding = Finding(LOST, failure.reason, failure.detail, failure.fix)
            checked.problems.append(
                Problem(mode, assembly.dataset.datasets[failure.dataset_number], failure.sample_index, finding)
            )
        is_read = np.array(ratios) > 0
        checked.summaries[mode] = _summary(assembly, checked.problems[first_problem:]) | {
            "label_lengths": _distribution(np.array(lengths)[is_read | (np.array(lengths) > 0)]),
            "aspect_ratios": _distribution(np.array(ratios)[is_read]),
        }
    checked.problems += seen.repeats()
    return checked


class _SeenImages:
    def __init__(self) -> None:
        self._parts: list[tuple[str, Dataset]] = []
        self._hashes: list[np.ndarray] = []

    def add(self, mode: str, dataset: Dataset, hashes: array) -> None:
        if not isinstance(dataset.sources[0].whole, RenderedCorpus):
            self._parts.append((mode, dataset))
            self._hashes.append(np.array(hashes).reshape(-1, 2))

    def repeats(self) -> list[Problem]:
        images, labels = np.concatenate([np.empty((0, 2), np.int64), *self._hashes]).T
        starts = np.cumsum([0, *map(len, self._hashes)])
        _, firsts, kinds = np.unique(images, return_index=True, return_inverse=True)

        def place(number: int) -> tuple[str, Dataset, int]:
            part = int(np.searchsorted(starts, number, "right")) - 1
            return *self._parts[part], number - int(starts[part])

        problems = []
        for number in np.flatnonzero((firsts[kinds] != np.arange(len(images))) & (images != 0)).tolist():
            (mode, dataset, index), (first_mode, first, at) = (
                place(number),
                place(original := int(firsts[kinds[number]])),
            )
            if mode != first_mode:
                reason, fix = f"image also in {first_mode}", "Remove it from one of them, or the score will flatter."
            elif labels[number] != labels[original]:
                reason, fix = "duplicate image with another label", "Keep the line that is right."
            else:
                reason, fix = "duplicate", "Remove it, unless it is meant to count twice."
            problems.append(
                Problem(mode, dataset, index, Finding(NOTICE, reason, f"same as {first.records.locate(at)}", fix))
            )
        return problems


def _summary(assembly: LoaderParts, problems: list[Problem]) -> dict[str, Any]:
    plan, members = assembly.batch_maker.plan, assembly.dataset.datasets
    steps = min(plan.steps, 3000)  # enough to see the shares
    drawn: Counter[int] = Counter()
    for step in range(steps):
        drawn.update({tickets.dataset_number: len(tickets.indices) for tickets in plan.draw(0, step).parts})
    lost = {(problem.dataset, problem.sample) for problem in problems if problem.finding.effect == LOST}
    lost_by_source = Counter(dataset.records.source_of(index)[0] for dataset, index in lost)
    return {
        "batches": plan.steps,
        "not_reached": plan.dropped,
        "members": [
            {
                "share": drawn[number] / drawn.total(),
                "drawn_per_epoch": round(drawn[number] * plan.steps / steps),
                "sources": [
                    {"name": own.name, "samples": len(own), "lost": lost_by_source[own]} for own in member.sources
                ],
            }
            for number, member in enumerate(members)
        ],
    }


def _distribution(values: np.ndarray) -> dict[str, Any]:
    if not len(values):
        return {}
    edges = np.histogram_bin_edges(values, _BINS)
    if values.dtype.kind == "i":
        width = int(np.ptp(values)) // _BINS + 1
        edges = np.arange(values.min(), values.max() + width + 1, width)
    marks = np.percentile(values, [0, 50, 95, 100], method="nearest").astype(float).round(2).tolist()
    histogram = {"edges": edges.astype(float).round(2).tolist(), "counts": np.histogram(values, edges)[0].tolist()}
    return dict(zip(("min", "median", "p95", "max"), marks, strict=True)) | histogram
