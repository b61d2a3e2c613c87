"""Checking every sample of a config."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.builder import build_parts
from ppdata.commands.check.dictionaries import check_dictionary
from ppdata.commands.check.duplicates import DuplicateFinder
from ppdata.commands.check.examine import Examiner
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, AnyProblem, Finding, GeneralProblem, Problem
from ppdata.commands.check.summary import Summary, summarize
from ppdata.commands.check.tally import SourceTally
from ppdata.commands.check.unchecked import unchecked_in
from ppdata.commands.check.whole_sources import check_labels_differ, check_whole_sources
from ppdata.commands.check.without_config import MODE_WITHOUT_CONFIG, parts_for, unchecked_without_config
from ppdata.commands.parallel import in_parallel
from ppdata.datasets.base import Dataset
from ppdata.datasets.section import mode_named
from ppdata.loader.assembly import LoaderParts
from ppdata.sources.base import Source

_MODES = ("Train", "Eval", "Test")
_EFFECTS_FROM_WORST = (LOST, ALTERED, NOTICE)


@dataclass
class CheckResult:
    """All that `check` found in the modes of one config."""

    problems: list[Problem] = field(default_factory=list)
    general_problems: list[GeneralProblem] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # each text names something that `check` could not see
    summaries: dict[str, Summary] = field(default_factory=dict)  # by mode
    datasets: list[Dataset] = field(default_factory=list)

    @property
    def serious_problems(self) -> list[Problem]:
        """The problems through which a sample would be lost or altered."""
        return [problem for problem in self.problems if problem.finding.effect != NOTICE]

    @property
    def all_problems(self) -> list[AnyProblem]:
        return [*self.problems, *self.general_problems]

    @property
    def is_clean(self) -> bool:
        return all(problem.finding.effect == NOTICE for problem in self.all_problems)

    def grouped_problems(self) -> list[list[AnyProblem]]:
        """One group for each mode, reason and effect. The worst effect comes first, and within it the largest group."""
        groups = defaultdict(list)
        for problem in self.all_problems:
            groups[problem.mode, problem.finding.reason, problem.finding.effect].append(problem)
        return sorted(groups.values(), key=_order_of_group)


def _order_of_group(group: list[AnyProblem]) -> tuple[int, int]:
    return _EFFECTS_FROM_WORST.index(group[0].finding.effect), -len(group)


def check_config(config: Mapping[str, Any], ctc_stride: int, only_mode: str | None = None) -> CheckResult:
    modes = [mode_named(only_mode)] if only_mode else [mode for mode in _MODES if config.get(mode)]
    if not modes:
        raise ConfigError("The config has no Train, Eval or Test section, so there is no data to check.")
    # A mistake in Eval's section should show at once, and not after all of Train has been read.
    return _check([build_parts(config, mode, max_bad_ratio=1) for mode in modes], ctc_stride)


def check_sources(sources: Sequence[Source]) -> CheckResult:
    """Check a label file, an LMDB or an export, without a config."""
    result = _check([parts_for(sources)], ctc_stride=1)
    result.unchecked += unchecked_without_config(result.summaries[MODE_WITHOUT_CONFIG], result.datasets[0])
    return result


def _check(parts_of_modes: Iterable[LoaderParts], ctc_stride: int) -> CheckResult:
    result = CheckResult()
    duplicates = DuplicateFinder()
    for parts in parts_of_modes:
        problems = []
        tallies = []
        for dataset in parts.dataset.datasets:
            its_problems, its_tallies = _examine_samples(parts, dataset, ctc_stride, duplicates)
            problems += its_problems
            tallies += its_tallies
            for location, finding in [*check_dictionary(dataset), *check_whole_sources(dataset, its_tallies)]:
                _add_once(result, GeneralProblem(parts.mode, location, finding))
            result.unchecked += unchecked_in(dataset, its_tallies)
        for location, finding in check_labels_differ(parts, tallies):
            _add_once(result, GeneralProblem(parts.mode, location, finding))
        problems += _left_out_by_the_plan(parts)
        result.problems += problems
        result.summaries[parts.mode] = summarize(parts, problems, tallies)
        result.datasets += parts.dataset.datasets
    result.problems += duplicates.find()
    return result


def _add_once(result: CheckResult, problem: GeneralProblem) -> None:
    """Train and Eval often share a file, such as the dictionary."""
    if not any(str(known) == str(problem) and known.finding == problem.finding for known in result.general_problems):
        result.general_problems.append(problem)


def _examine_samples(
    parts: LoaderParts, dataset: Dataset, ctc_stride: int, duplicates: DuplicateFinder
) -> tuple[list[Problem], list[SourceTally]]:
    """Examine all samples of one dataset. Their hashes are added to `duplicates`."""
    problems = []
    tallies = [SourceTally(source) for source in dataset.sources]
    tally_by_source = {tally.source: tally for tally in tallies}
    # For millions of samples, an `array` needs far less memory than a list.
    image_hashes = array("q")
    label_hashes = array("q")
    examine = Examiner(dataset, ctc_stride).examine
    records = dataset.records
    examinations = in_parallel(examine, len(records), dataset.where, parts.settings.timeout, records.locate)
    for index, examination in enumerate(examinations):
        image_hashes.append(examination.image_hash)
        label_hashes.append(examination.label_hash)
        source, _ = records.source_of(index)
        tally_by_source[source].add(examination)
        for finding in examination.findings:
            problems.append(Problem(parts.mode, dataset, index, finding))
    duplicates.add(parts.mode, dataset, np.array(image_hashes), np.array(label_hashes))
    return problems, tallies


def _left_out_by_the_plan(parts: LoaderParts) -> list[Problem]:
    problems = []
    for failure in parts.batch_maker.excluded:
        dataset = parts.dataset.datasets[failure.dataset_number]
        finding = Finding(LOST, failure.reason, failure.detail, failure.fix)
        problems.append(Problem(parts.mode, dataset, failure.sample_index, finding))
    return problems
