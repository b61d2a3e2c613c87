"""Counting and logging what happens to samples."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field

from ppdata.base.report import Report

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
    rejected_by_chance: int = 0  # by a user's operator that takes the same sample under other random draws

    def __str__(self) -> str:
        parts = [f"{self.delivered} samples delivered"]
        for source, reasons in self.left_out.items():
            parts += [f"{count} left out of {source} ({reason})" for reason, count in reasons.items()]
        parts += [f"{count} {reason}" for reason, count in self.altered.items()]
        if self.stripped:
            parts.append(f"not in the dictionary: {[piece for piece, _ in Counter(self.stripped).most_common(30)]}")
        if self.rejected_by_chance:
            parts.append(f"{self.rejected_by_chance} rejected by chance")
        if self.repeated:
            parts.append(f"{self.repeated} repeated to fill batches")
        if self.dropped:
            parts.append(f"{self.dropped} not reached, as they fill no batch")
        return "; ".join(parts)

    def add(self, report: Report) -> None:
        self.delivered += report.delivered
        self.repeated += report.repeated
        self.rejected_by_chance += report.rejected_by_chance
        for failure in [*report.excluded, *report.failures]:
            reasons = self.left_out.setdefault(failure.source, {})
            reasons[failure.reason] = reasons.get(failure.reason, 0) + 1
        for _, note in report.notes:
            self.altered[note.reason] = self.altered.get(note.reason, 0) + note.amount
            for character in note.characters:
                self.stripped[character] = self.stripped.get(character, 0) + 1


class Tally:
    """Adds reports to `stats`, and logs their problems without flooding the log."""

    def __init__(self, logger: logging.Logger) -> None:
        self.logger = logger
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
