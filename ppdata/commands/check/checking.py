"""Checking every sample of a config."""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.builder import build_parts
from ppdata.commands.check.duplicates import DuplicateFinder
from ppdata.commands.check.examine import Examiner
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Finding, Problem
from ppdata.commands.check.summary import Summary, summarize
from ppdata.commands.parallel import in_parallel
from ppdata.datasets.base import Dataset
from ppdata.loader.assembly import LoaderParts

_MODES = ("Train", "Eval", "Test")
_EFFECTS_FROM_WORST = (LOST, ALTERED, NOTICE)


@dataclass
class CheckResult:
    """All that `check` found in the modes of one config."""

    problems: list[Problem] = field(default_factory=list)
    summaries: dict[str, Summary] = field(default_factory=dict)  # by mode
    datasets: list[Dataset] = field(default_factory=list)

    @property
    def serious_problems(self) -> list[Problem]:
        """The problems through which a sample would be lost or altered."""
        return [problem for problem in self.problems if problem.finding.effect != NOTICE]

    @property
    def is_clean(self) -> bool:
        return not self.serious_problems

    def grouped_problems(self) -> list[list[Problem]]:
        """One group for each mode and reason. The worst effect comes first, and within it the largest group."""
        groups = defaultdict(list)
        for problem in self.problems:
            groups[problem.mode, problem.finding.reason].append(problem)
        return sorted(groups.values(), key=_order_of_group)


def _order_of_group(group: list[Problem]) -> tuple[int, int]:
    return _EFFECTS_FROM_WORST.index(group[0].finding.effect), -len(group)


def check_config(config: Mapping[str, Any], ctc_stride: int) -> CheckResult:
    modes = [mode for mode in _MODES if config.get(mode)]
    if not modes:
        raise ConfigError("The config has no Train, Eval or Test section, so there is no data to check.")
    result = CheckResult()
    duplicates = DuplicateFinder()
    for mode in modes:
        parts = build_parts(config, mode, max_bad_ratio=1)
        problems, summary = _check_mode(parts, ctc_stride, duplicates)
        result.problems += problems
        result.summaries[mode] = summary
        result.datasets += parts.dataset.datasets
    result.problems += duplicates.find()
    return result


def _check_mode(parts: LoaderParts, ctc_stride: int, duplicates: DuplicateFinder) -> tuple[list[Problem], Summary]:
    """Examine all samples of one mode. Their hashes are added to `duplicates`."""
    problems = []
    # For millions of samples, an `array` needs far less memory than a list.
    lengths = array("i")
    aspect_ratios = array("f")
    for dataset in parts.dataset.datasets:
        examiner = Examiner(dataset, parts.mode == "Train", ctc_stride)
        image_hashes = array("q")
        label_hashes = array("q")
        examinations = in_parallel(examiner.examine, len(dataset.records), dataset.where)
        for index, examination in enumerate(examinations):
            image_hashes.append(examination.image_hash)
            label_hashes.append(examination.label_hash)
            lengths.append(examination.length)
            aspect_ratios.append(examination.aspect_ratio)
            for finding in examination.findings:
                problems.append(Problem(parts.mode, dataset, index, finding))
        duplicates.add(parts.mode, dataset, np.array(image_hashes), np.array(label_hashes))
    problems += _left_out_by_the_plan(parts)
    return problems, summarize(parts, problems, np.array(lengths), np.array(aspect_ratios))


def _left_out_by_the_plan(parts: LoaderParts) -> list[Problem]:
    problems = []
    for failure in parts.batch_maker.excluded:
        dataset = parts.dataset.datasets[failure.dataset_number]
        finding = Finding(LOST, failure.reason, failure.detail, failure.fix)
        problems.append(Problem(parts.mode, dataset, failure.sample_index, finding))
    return problems
