"""Reading every sample, and judging its label. Of a model's output, only the text and two numbers are kept."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.audit.comparing import Comparer, Spelling
from ppdata.commands.audit.scores import Scores
from ppdata.commands.models.recognizer import Recognizer
from ppdata.imaug.det.pages import is_page_label
from ppdata.sources.base import Source
from ppdata.sources.storage.path_repair import evenly_spread
from ppdata.text.direction import LabelOrder, find_order

# An image counts as turned if most of the label is read after turning it, and if that brings one of these gains.
_MIN_GAIN_IN_SUSPICION = 5.0
_MIN_GAIN_IN_CONFIDENCE = 0.08
_MIN_CONFIDENCE_WHEN_TURNED = 0.9
_MIN_SIMILARITY_WHEN_TURNED = 0.6
_MIN_LENGTH_WHEN_TURNED = 2  # A lone "6" that is read as "9" is as likely to have a wrong label.

_MAX_LABELS_FOR_ORDER = 100_000  # how many labels are read to find the order of right-to-left text
# If readings and labels are less alike than this on average, a warning says that the model does not fit.
_LOWEST_USEFUL_SIMILARITY = 0.5


class Verdict(NamedTuple):
    """What the model says about one sample."""

    source: Source
    number: int  # the sample's index in its source
    image_path: str
    label: str
    prediction: str  # in the order of the label
    confidence: float
    suspicion: float
    unknown: list[str]  # the label's characters that the model lacks
    turn: int = 0  # by how many degrees the image was turned counterclockwise for this reading

    @property
    def location(self) -> str:
        return self.source.locate(self.number)


class Skipped(NamedTuple):
    location: str
    problem: str


@dataclass
class AuditResult:
    recognizer: Recognizer
    scores: Scores = field(default_factory=Scores)
    suspects: list[Verdict] = field(default_factory=list)  # the most suspect first
    turned: list[Verdict] = field(default_factory=list)
    # These differ from the reading only in characters that the model lacks.
    not_judged: list[Verdict] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def audit(
    sources: Sequence[Source], orders: Sequence[LabelOrder | None], recognizer: Recognizer, comparer: Comparer
) -> AuditResult:
    """`orders` has each source's `label_order`. Where it is None, the labels' spelling decides."""
    for source in sources:
        _refuse_other_labels(source)
    result = AuditResult(recognizer)
    for source, stated_order in zip(sources, orders, strict=True):
        judge = _Judge(source, stated_order or _order_of(source), comparer, result)
        for index in tqdm(range(len(source)), desc=source.name, leave=False, disable=None):
            try:
                judge.add(index)
            except BadSample as problem:
                result.skipped.append(Skipped(source.locate(index), str(problem)))
    if result.scores.overall.samples == 0:
        reasons = [f"{location}: {problem}" for location, problem in result.skipped[:1]]
        raise DataError(" ".join(["No sample could be read.", *reasons]))
    result.suspects.sort(key=lambda verdict: -verdict.suspicion)
    if result.scores.overall.norm_edit_dis < _LOWEST_USEFUL_SIMILARITY:
        DEFAULT_LOGGER.warning(
            "The model misreads most characters, so its suspects say little. Either it does not know this kind of "
            "text, or its dictionary or image shape is wrong, or the labels belong to other images."
        )
    return result


def _labels_at(source: Source, indices: Sequence[int]) -> Iterator[object]:
    for index in indices:
        with suppress(BadSample):  # It is reported when the sample is read.
            yield source.label(index)


def _refuse_other_labels(source: Source) -> None:
    if source.keys and "label" not in source.keys:
        raise DataError(f"{source.name} has no labels of text. audit needs images of words or lines.")
    labels = list(_labels_at(source, evenly_spread(range(len(source)))))
    pages = [label for label in labels if is_page_label(label)]
    if 2 * len(pages) > len(labels):
        raise DataError(
            f"{source.name} has whole pages, but audit needs images of words or lines. "
            "Cut them out first, with: ppdata convert SOURCE FOLDER --crops"
        )


def _order_of(source: Source) -> LabelOrder:
    step = 1 + len(source) // _MAX_LABELS_FOR_ORDER
    labels = _labels_at(source, range(0, len(source), step))
    evidence = find_order(label for label in labels if isinstance(label, str))
    if evidence.right_to_left_labels and evidence.order == "unknown":
        DEFAULT_LOGGER.warning(
            f"{source.name}: the right-to-left labels are taken as typed. If they are not, add --label-order visual."
        )
    return "visual" if evidence.order == "visual" else "logical"


class _Attempt(NamedTuple):
    """One reading of an image, at one angle."""

    turn: int
    text: str
    normalized_text: str
    confidence: float
    suspicion: float


class _Judge:
    """Adds the samples of one source to the result."""

    def __init__(self, source: Source, order: LabelOrder, comparer: Comparer, result: AuditResult) -> None:
        self._source = source
        self._order = order
        self._comparer = comparer
        self._recognizer = result.recognizer
        self._result = result

    def add(self, index: int) -> None:
        record = self._source.read(index, Context(0))
        label = record.get("label") if isinstance(record, dict) else None
        if not isinstance(label, str):
            raise BadSample("the label is no text", f"{label!r:.80}")
        if not label.strip():
            raise BadSample("empty label", fix="Give the image a label, or remove the sample.")
        image = self._recognizer.decode(record.get("image"))
        wanted = self._comparer.normalized(label)
        spellings = self._comparer.spellings(self._recognizer.as_drawn(wanted, self._order))
        unknown = spellings[0].unknown

        attempt = self._attempt(image, 0, wanted, spellings)
        self._result.scores.add(wanted, attempt.normalized_text, unknown)
        attempt = self._better_when_turned(image, attempt, wanted, spellings) or attempt
        path = str(record.get("img_path", ""))
        verdict = Verdict(
            self._source, index, path, label, attempt.text, attempt.confidence, attempt.suspicion, unknown, attempt.turn
        )
        if attempt.turn:
            self._result.turned.append(verdict)
        if attempt.normalized_text == wanted:
            return
        if unknown and attempt.suspicion == 0:
            self._result.not_judged.append(verdict)
        else:
            self._result.suspects.append(verdict)

    def _attempt(self, image: np.ndarray, turn: int, wanted: str, spellings: Sequence[Spelling]) -> _Attempt:
        reading = self._recognizer.read(np.rot90(image, turn // 90))
        text = self._recognizer.in_order(reading.text, self._order)
        normalized_text = self._comparer.normalized(text)
        # Two typed texts can be drawn alike. The image cannot tell them apart.
        if self._recognizer.as_drawn(normalized_text, self._order) == self._recognizer.as_drawn(wanted, self._order):
            return _Attempt(turn, text, wanted, reading.confidence, suspicion=0)
        suspicion = self._comparer.suspicion(reading.probabilities, spellings)
        return _Attempt(turn, text, normalized_text, reading.confidence, suspicion)

    def _better_when_turned(
        self, image: np.ndarray, upright: _Attempt, wanted: str, spellings: Sequence[Spelling]
    ) -> _Attempt | None:
        may_gain = upright.suspicion >= _MIN_GAIN_IN_SUSPICION or upright.confidence <= 1 - _MIN_GAIN_IN_CONFIDENCE
        if not may_gain or len(wanted) < _MIN_LENGTH_WHEN_TURNED:
            return None
        is_tall = image.shape[0] >= image.shape[1]
        turns = (90, 180, 270) if is_tall else (180,)
        attempts = [self._attempt(image, turn, wanted, spellings) for turn in turns]
        better_attempts = [attempt for attempt in attempts if _is_clearly_better(attempt, upright, wanted)]
        return min(better_attempts, key=lambda attempt: (attempt.suspicion, -attempt.confidence), default=None)


def _is_clearly_better(turned: _Attempt, upright: _Attempt, wanted: str) -> bool:
    similarity = Levenshtein.normalized_similarity(wanted, turned.normalized_text)
    similarity_before = Levenshtein.normalized_similarity(wanted, upright.normalized_text)
    if similarity < max(_MIN_SIMILARITY_WHEN_TURNED, similarity_before):
        return False
    is_much_likelier = turned.suspicion + _MIN_GAIN_IN_SUSPICION <= upright.suspicion
    if is_much_likelier and similarity > similarity_before:
        return True
    # PP-OCRv6 can often read a word that is upside down. But it is much surer when the word is upright.
    is_much_surer = turned.confidence >= upright.confidence + _MIN_GAIN_IN_CONFIDENCE
    return is_much_surer and turned.confidence >= _MIN_CONFIDENCE_WHEN_TURNED
