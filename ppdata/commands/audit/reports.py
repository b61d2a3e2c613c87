"""The result of `audit` as text and as JSON."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ppdata.commands.audit.auditing import AuditResult, Verdict
from ppdata.commands.audit.scores import Scores, Totals

JSON_VERSION = 1

_ROWS_IN_A_TABLE = 10
_MAX_CHARACTERS_SHOWN = 30
_SUSPICION_FOR_INFINITY = 1e6  # JSON has no infinity
# How the stored image lies, by the counterclockwise turn that makes it upright.
_POSITIONS = {90: "turned a quarter to the right", 180: "upside down", 270: "turned a quarter to the left"}


class Table(NamedTuple):
    columns: Sequence[str]
    rows: list[Sequence[object]]


def summary_of(result: AuditResult) -> Iterator[str]:
    scores = result.scores
    yield f"{result.recognizer.name} has read {scores.overall.samples} samples: {_describe(scores.overall)}."
    if scores.unknown_characters:
        known = scores.within_dictionary
        commonest = [character for character, _ in scores.unknown_characters.most_common(_MAX_CHARACTERS_SHOWN)]
        yield (
            f"{scores.overall.samples - known.samples} labels have characters that the model lacks, so it cannot "
            f"read them right: {' '.join(map(_quoted, commonest))}. Only their other characters are judged."
        )
        if known.samples:
            yield f"On the other {known.samples} samples: {_describe(known)}."
    yield (
        f"Suspect labels: {len(result.suspects)}. Turned images: {len(result.turned)}. "
        f"Labels that the model cannot judge: {len(result.not_judged)}. Skipped samples: {len(result.skipped)}."
    )


def _describe(totals: Totals) -> str:
    return f"accuracy {totals.accuracy:.1%}, character error rate {totals.character_error_rate:.1%}"


def tables_of(scores: Scores) -> dict[str, Table]:
    """The tables by their titles. Those without rows are left out."""
    confusions: list[Sequence[object]] = [
        (_quoted(labeled), _quoted(read), count)
        for (labeled, read), count in scores.confusions.most_common(_ROWS_IN_A_TABLE)
    ]
    lengths: list[Sequence[object]] = [
        (name, totals.samples, f"{totals.accuracy:.1%}", f"{totals.character_error_rate:.1%}")
        for name, totals in scores.by_length().items()
    ]
    characters: list[Sequence[object]] = [
        (_quoted(character), errors, occurrences, f"{errors / occurrences:.1%}")
        for character, occurrences, errors in scores.by_character()[:_ROWS_IN_A_TABLE]
        if errors
    ]
    tables = {
        "Commonest confusions": Table(("label", "read as", "times"), confusions),
        "Errors by length": Table(("length", "samples", "accuracy", "error rate"), lengths),
        "Errors by character": Table(("character", "errors", "out of", "share"), characters),
    }
    return {title: table for title, table in tables.items() if table.rows}


def _quoted(character: str) -> str:
    if not character:
        return "nothing"
    is_mark = unicodedata.category(character[0]).startswith("M")  # It would be drawn on top of the quote.
    return f"U+{ord(character[0]):04X}" if is_mark else repr(character)


def notes_on(verdict: Verdict) -> list[str]:
    notes = []
    if verdict.turn:
        notes.append(f"the image is {_POSITIONS[verdict.turn]}")
    if math.isinf(verdict.suspicion):
        notes.append("the label is too long for this image")
    elif verdict.suspicion:
        notes.append(f"suspicion {verdict.suspicion:.1f}")
    if verdict.unknown:
        notes.append(f"the model lacks {' '.join(map(_quoted, dict.fromkeys(verdict.unknown)))}")
    return notes


def as_text(result: AuditResult, max_rows: int) -> Iterator[str]:
    yield from summary_of(result)
    for title, table in tables_of(result.scores).items():
        yield f"\n{title}:"
        for row in [table.columns, *table.rows]:
            yield "".join(f"{cell!s:>12}" for cell in row)
    lists = {
        "Skipped samples": [f"{location}: {problem}" for location, problem in result.skipped],
        "Turned images": list(map(_line_for, result.turned)),
        "Suspect labels, the most suspect first": list(map(_line_for, result.suspects)),
    }
    for title, lines in lists.items():
        if lines:
            yield f"\n{title}:"
        for line in lines[:max_rows]:
            yield f"  {line}"
        if len(lines) > max_rows:
            yield f"  And {len(lines) - max_rows} more. See --top, --html and --json."


def _line_for(verdict: Verdict) -> str:
    return f"{verdict.location}: {verdict.label!r} is read as {verdict.prediction!r} ({'; '.join(notes_on(verdict))})"


def as_json(result: AuditResult) -> dict[str, object]:
    scores = result.scores
    return {
        "version": JSON_VERSION,
        "model": result.recognizer.name,
        **_totals_as_json(scores.overall),
        "within_dictionary": _totals_as_json(scores.within_dictionary),
        "unknown_characters": dict(scores.unknown_characters.most_common()),
        "confusions": [
            {"label": labeled, "prediction": read, "count": count}
            for (labeled, read), count in scores.confusions.most_common()
        ],
        "by_length": [{"length": name, **_totals_as_json(totals)} for name, totals in scores.by_length().items()],
        "by_character": [row._asdict() for row in scores.by_character()],
        "suspects": list(map(_verdict_as_json, result.suspects)),
        "turned": list(map(_verdict_as_json, result.turned)),
        "not_judged": list(map(_verdict_as_json, result.not_judged)),
        "skipped": [skipped._asdict() for skipped in result.skipped],
    }


def _totals_as_json(totals: Totals) -> dict[str, float | None]:
    scores = {
        "accuracy": totals.accuracy,
        "character_error_rate": totals.character_error_rate,
        "norm_edit_dis": totals.norm_edit_dis,
    }
    if totals.samples == 0:
        return {"samples": 0, **dict.fromkeys(scores)}
    return {"samples": totals.samples, **scores}


def _verdict_as_json(verdict: Verdict) -> dict[str, object]:
    return {
        "location": verdict.location,
        "image": verdict.image_path,
        "label": verdict.label,
        "prediction": verdict.prediction,
        "confidence": round(verdict.confidence, 4),
        "suspicion": round(min(verdict.suspicion, _SUSPICION_FOR_INFINITY), 3),
        "turn": verdict.turn,
        "unknown_characters": verdict.unknown,
    }
