"""Counting, logging and limiting what goes wrong with samples."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ppdata.errors import DataError
from ppdata.report import Failure, Report, commonest

_MIN_SAMPLES_TO_JUDGE = 100
_FREE_MESSAGES = 10  # for each reason
_SECONDS_BETWEEN_MESSAGES = 30


@dataclass
class Stats:
    """Counts of the batches handed over so far, on this rank."""

    delivered: int = 0
    left_out: dict[str, dict[str, int]] = field(default_factory=dict)  # by source, then by reason
    altered: dict[str, int] = field(default_factory=dict)  # changes to delivered samples, by reason
    stripped: dict[str, int] = field(default_factory=dict)  # by character outside the dictionary
    repeated: int = 0  # samples used again within an epoch, to fill batches
    dropped: int = 0  # samples that finished epochs did not reach, over all ranks

    def __str__(self) -> str:
        parts = [f"{self.delivered} samples delivered"]
        for source, reasons in self.left_out.items():
            parts += [f"{count} left out of {source} ({reason})" for reason, count in reasons.items()]
        parts += [f"{count} {reason}" for reason, count in self.altered.items()]
        if self.stripped:
            parts.append(f"not in the dictionary: {[piece for piece, _ in Counter(self.stripped).most_common(30)]}")
        if self.repeated:
            parts.append(f"{self.repeated} repeated to fill batches")
        if self.dropped:
            parts.append(f"{self.dropped} not reached, as they fill no batch")
        return "; ".join(parts)

    def add(self, report: Report) -> None:
        self.delivered += report.delivered
        self.repeated += report.repeated
        for failure in [*report.excluded, *report.failures]:
            reasons = self.left_out.setdefault(failure.source, {})
            reasons[failure.reason] = reasons.get(failure.reason, 0) + 1
        for _, note in report.notes:
            self.altered[note.reason] = self.altered.get(note.reason, 0) + note.amount
            for character in note.characters:
                self.stripped[character] = self.stripped.get(character, 0) + 1


class Ledger:
    """A loader's whole record."""

    def __init__(self, name: str, logger: logging.Logger, member_limits: Sequence[float]) -> None:
        self.name = name
        self.logger = logger
        self.member_limits = member_limits
        self.stats = Stats()
        self._messages: Counter[str] = Counter()
        self._last_message: dict[str, float] = {}

    def record(self, report: Report) -> None:
        self.stats.add(report)
        for failure in [*report.excluded, *report.failures]:
            trace = "" if self._messages[failure.reason] else failure.traceback
            self.log(failure.reason, f"{failure}\n{trace}".rstrip())
        for location, note in report.notes:
            self.log(note.reason, f"{location}: {note.detail}. {note.fix}")

    def log(self, reason: str, message: str, level: int = logging.WARNING) -> None:
        count, now = self._messages[reason], time.monotonic()
        if count < _FREE_MESSAGES or now - self._last_message[reason] > _SECONDS_BETWEEN_MESSAGES:
            self.logger.log(level, message + (" (More like this are counted.)" if count + 1 >= _FREE_MESSAGES else ""))
            self._messages[reason] += 1
            self._last_message[reason] = now


class EpochAudit:
    """Judges one iteration against `max_bad_ratio`."""

    def __init__(self, ledger: Ledger, is_whole: bool) -> None:
        self._ledger = ledger
        self._is_whole = is_whole  # the few samples left of a resumed epoch prove nothing
        self._stats = Stats()
        self._planned: Counter[int] = Counter()
        self._reasons: list[Counter[str]] = [Counter() for _ in ledger.member_limits]
        self._examples: dict[int, dict[str, Failure]] = {}

    def record(self, report: Report) -> None:
        self._ledger.record(report)
        self._stats.add(report)
        self._planned.update(report.planned)
        for failure in report.failures:
            self._reasons[failure.member][failure.reason] += 1
            self._examples.setdefault(failure.member, {}).setdefault(failure.reason, failure)
        for member in self._examples:
            if self._planned[member] >= _MIN_SAMPLES_TO_JUDGE:
                self._judge([member])
        if self._examples and self._planned.total() >= _MIN_SAMPLES_TO_JUDGE:
            self._judge(list(self._planned))

    def finish(self, dropped: int) -> None:
        stats = self._stats
        stats.dropped = dropped
        self._ledger.stats.dropped += dropped
        if self._is_whole:
            self._judge(list(self._planned))
        if stats.left_out or stats.altered:
            self._ledger.log("epoch", f"{self._ledger.name}: {stats}")
        elif stats.repeated or stats.dropped:
            self._ledger.log("epoch", f"{self._ledger.name}: {stats}", logging.INFO)

    def _judge(self, members: list[int]) -> None:
        planned = sum(self._planned[member] for member in members)
        allowed = sum(self._planned[member] * self._ledger.member_limits[member] for member in members)
        reasons = sum((self._reasons[member] for member in members), Counter[str]())
        if reasons.total() > allowed + 1e-9:
            examples = {reason: case for member in members for reason, case in self._examples.get(member, {}).items()}
            raise DataError(
                f"{self._ledger.name}: {reasons.total()} of {planned} samples are bad, which is above max_bad_ratio "
                f"({allowed / planned:.3g}). {commonest(reasons, examples)}"
            )
