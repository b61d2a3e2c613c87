"""Counting, logging and limiting what goes wrong with samples."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ppdata.report import Failure, Report, too_many_bad_samples
from ppdata.stats import Stats, Tally


class Ledger(Tally):
    """A loader's whole record."""

    def __init__(
        self, name: str, logger: logging.Logger, member_limits: Sequence[float], member_sizes: Sequence[int]
    ) -> None:
        super().__init__(logger)
        self.name = name
        self.member_limits = member_limits
        self.member_sizes = member_sizes


class EpochAudit:
    """Sums up one iteration. It stops the run once more of a dataset has failed than `max_bad_ratio` allows.

    That is certain, but it can take a large part of an epoch. `DatasetJudge` finds a broken dataset sooner.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._stats = Stats()
        self._has_failed: dict[int, np.ndarray] = {}  # for each member, a flag for each of its samples
        self._reasons: list[Counter[str]] = [Counter() for _ in ledger.member_limits]
        self._examples: list[dict[str, Failure]] = [{} for _ in ledger.member_limits]

    def record(self, report: Report) -> None:
        self._ledger.record(report)
        self._stats.add(report)
        for failure in report.failures:
            self._count(failure)

    def finish(self, dropped: int) -> None:
        stats = self._stats
        stats.dropped = dropped
        self._ledger.stats.dropped += dropped
        if stats.left_out or stats.altered:
            self._ledger.log("epoch", f"{self._ledger.name}: {stats}")
        elif stats.repeated or stats.dropped or stats.rejected_by_chance:
            self._ledger.log("epoch", f"{self._ledger.name}: {stats}", logging.INFO)

    def _count(self, failure: Failure) -> None:
        member = failure.member
        size, limit = self._ledger.member_sizes[member], self._ledger.member_limits[member]
        if member not in self._has_failed:
            self._has_failed[member] = np.zeros(size, bool)
        if self._has_failed[member][failure.sample]:  # a mix may draw a sample many times in an epoch
            return
        self._has_failed[member][failure.sample] = True
        reasons, examples = self._reasons[member], self._examples[member]
        reasons[failure.reason] += 1
        examples.setdefault(failure.reason, failure)
        if reasons.total() / size > limit:
            finding = f"{self._ledger.name}: at least {reasons.total()} of {size} samples are bad"
            raise too_many_bad_samples(finding, limit, reasons, examples)
