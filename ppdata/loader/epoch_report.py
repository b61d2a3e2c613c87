"""Summing up what happened to the samples of one epoch."""

import logging
from collections import Counter

import numpy as np

from ppdata.base.report import Failure, Report, too_many_bad_samples
from ppdata.base.stats import Stats, Tally
from ppdata.batching.batch_maker import BatchMaker


class EpochReport:
    """Logs a summary at the end of the epoch. It also stops the run once too much of a dataset has failed."""

    def __init__(self, mode: str, batch_maker: BatchMaker, tally: Tally) -> None:
        """`tally` has the loader's counts over all epochs."""
        self._mode = mode
        self._batch_maker = batch_maker
        self._tally = tally
        self._stats = Stats()
        self._failures_by_dataset: dict[int, _FailedSamples] = {}

    def add(self, report: Report) -> None:
        self._tally.record(report)
        self._stats.add(report)
        for failure in report.failures:
            self._count_against_limit(failure)

    def finish(self, dropped: int) -> None:
        """`dropped` is the number of samples that the epoch did not reach."""
        stats = self._stats
        stats.dropped = dropped
        self._tally.stats.dropped += stats.dropped
        if stats.left_out or stats.altered:
            self._tally.log("epoch", f"{self._mode}: {stats}")
        elif stats.repeated or stats.dropped or stats.rejected_by_chance:
            self._tally.log("epoch", f"{self._mode}: {stats}", logging.INFO)

    def _count_against_limit(self, failure: Failure) -> None:
        """This finding is certain, but it can take much of an epoch. `DatasetJudge` finds a broken dataset sooner."""
        number = failure.dataset_number
        size = len(self._batch_maker.datasets[number].records)
        if number not in self._failures_by_dataset:
            self._failures_by_dataset[number] = _FailedSamples(size)
        failed = self._failures_by_dataset[number]
        failed.add(failure)
        count = failed.count_by_reason.total()
        limit = self._batch_maker.max_bad_ratios[number]
        if count / size > limit:
            finding = f"{self._mode}: at least {count} of {size} samples are bad"
            raise too_many_bad_samples(finding, limit, failed.count_by_reason, failed.example_by_reason)


class _FailedSamples:
    """Counts each sample once. A mix may draw the same sample many times in an epoch."""

    def __init__(self, dataset_size: int) -> None:
        self.count_by_reason: Counter[str] = Counter()
        self.example_by_reason: dict[str, Failure] = {}
        self._has_failed = np.zeros(dataset_size, bool)

    def add(self, failure: Failure) -> None:
        if not self._has_failed[failure.sample_index]:
            self._has_failed[failure.sample_index] = True
            self.count_by_reason[failure.reason] += 1
            self.example_by_reason.setdefault(failure.reason, failure)
