"""Counting and logging what happens to samples."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field

from ppdata.base.printable import printable
from ppdata.base.report import Report

# The first messages for each reason are all logged. After those, one message is logged in each interval.
_MESSAGES_WITHOUT_DELAY = 10
_SECONDS_BETWEEN_MESSAGES = 30
_MAX_CHARACTERS_SHOWN = 30


@dataclass
class Stats:
    """What happened to the samples of the batches that this rank has received so far. `str(stats)` is a summary.

    Attributes:
        delivered: the number of samples in those batches.
        left_out: the number of bad samples, by source and then by reason.
        altered: the number of changes that were made to delivered samples, by reason.
        stripped: for each character that the dictionary lacks, how often it was removed or replaced in a label.
        repeated: the number of samples that were used again within an epoch, to fill batches.
        dropped: the number of samples that the finished epochs did not reach. This counts all ranks together.
        rejected_by_chance: how often a user's operator refused a sample that it takes with other random draws.
    """

    delivered: int = 0
    left_out: dict[str, dict[str, int]] = field(default_factory=dict)
    altered: dict[str, int] = field(default_factory=dict)
    stripped: dict[str, int] = field(default_factory=dict)
    repeated: int = 0
    dropped: int = 0
    rejected_by_chance: int = 0

    def __str__(self) -> str:
        parts = [f"{self.delivered} samples delivered"]
        for source, reasons in self.left_out.items():
            parts += [f"{count} left out of {source} ({reason})" for reason, count in reasons.items()]
        parts += [f"{count} {reason}" for reason, count in self.altered.items()]
        if self.stripped:
            most_common = Counter(self.stripped).most_common(_MAX_CHARACTERS_SHOWN)
            characters = [character for character, _ in most_common]
            parts.append(f"not in the dictionary: {characters}")
        if self.rejected_by_chance:
            parts.append(f"{self.rejected_by_chance} rejected by chance")
        if self.repeated:
            parts.append(f"{self.repeated} repeated to fill batches")
        if self.dropped:
            parts.append(f"{self.dropped} not reached, because they do not fill a batch")
        return "; ".join(parts)

    def add(self, report: Report) -> None:
        self.delivered += report.delivered
        self.repeated += report.repeated
        self.rejected_by_chance += report.rejected_by_chance
        for failure in report.left_out():
            reasons = self.left_out.setdefault(failure.source, {})
            reasons[failure.reason] = reasons.get(failure.reason, 0) + 1
        for _, note in report.notes:
            self.altered[note.reason] = self.altered.get(note.reason, 0) + note.amount
            for character in note.characters:
                self.stripped[character] = self.stripped.get(character, 0) + 1


class Tally:
    """Adds reports to `stats` and logs their problems. A problem that repeats is logged only now and then."""

    def __init__(self, logger: logging.Logger) -> None:
        self.logger = logger
        self.stats = Stats()
        # The keys of both are reasons.
        self._messages_logged: Counter[str] = Counter()
        self._time_of_last_message: dict[str, float] = {}

    def record(self, report: Report) -> None:
        self.stats.add(report)
        for failure in report.left_out():
            message = str(failure)
            is_first_with_this_reason = self._messages_logged[failure.reason] == 0
            if is_first_with_this_reason:
                message += f"\n{failure.traceback}"
            self.log(failure.reason, message.rstrip())
        for location, note in report.notes:
            self.log(note.reason, f"{location}: {note.detail}. {note.fix}")

    def log(self, reason: str, message: str, level: int = logging.WARNING) -> None:
        """Log the message, unless there have been many for this reason and the last one was a moment ago."""
        now = time.monotonic()
        if self._messages_logged[reason] >= _MESSAGES_WITHOUT_DELAY:
            seconds_since_last = now - self._time_of_last_message[reason]
            if seconds_since_last <= _SECONDS_BETWEEN_MESSAGES:
                return
        self._messages_logged[reason] += 1
        self._time_of_last_message[reason] = now
        if self._messages_logged[reason] >= _MESSAGES_WITHOUT_DELAY:
            message += " (More like this are counted, but most are not shown.)"
        self.logger.log(level, printable(message))
