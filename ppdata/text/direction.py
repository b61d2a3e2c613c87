"""The order of the characters in right-to-left labels: changing it, finding it, and comparing it with a config.

`logical` is the order of typing. `visual` is the order in which the characters are drawn, from the left.
"""

import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

import regex

from ppdata.text.bidi import has_right_to_left_letter, may_need_reordering, mirrored, visual_runs
from ppdata.text.graphemes import graphemes

LabelOrder = Literal["logical", "visual"]

_WORD = regex.compile(r"[\p{Letter}&&[\p{Arabic}\p{Hebrew}]]{2,}", regex.VERSION1)
_NOT_PART_OF_SPELLING = regex.compile(r"[\p{Mark}\N{ARABIC TATWEEL}]")
# Real words often match one of these patterns. Words that are written backwards seldom do.
_SIGNS_OF_TYPING_ORDER = (
    ".*[ךםןףץ]",  # Hebrew's final letters
    ".*[ةۃےں]",  # letters that only end a word: ta marbuta, and Urdu's bari ye and noon ghunna
    "ال...+",  # the Arabic article
    "[إآ].+",  # letters that mostly begin a word
    "ئ[اەوۇۆۈېى].*",  # the hamza before a vowel that begins a word in Uyghur or Kurdish
    ".+(ها[یي]|ترین)",  # Persian's endings for the plural and the superlative
    "في|على|التي|از|در|به|که|این|را|است|برای|کی|اور|של|את|על",  # the most common short words
)
_TYPED_WORD = regex.compile("|".join(_SIGNS_OF_TYPING_ORDER))

# An order is certain if at least this many different words show it, and few words show the other order.
_MIN_WORDS = 3
_MIN_SHARE = 0.8
_MIN_WORDS_OF_EACH_ORDER = 20  # with fewer, the words of the rarer order may only be unusual ones
_MAX_WORDS_COUNTED = 20_000


def to_visual(label: str, keeps_graphemes: bool = False) -> str:
    """Put a typed label into the order in which it is drawn, from the left.

    With capitals for Arabic letters, "AB (CD) 12" becomes "12 (DC) BA". A label with any right-to-left letter is taken
    as a right-to-left line. A bracket becomes the one that it looks like. A mark comes before its letter, so that
    reversing the letters puts it back. With `keeps_graphemes`, it stays after its letter.
    """
    if not may_need_reordering(label):
        return label
    parts = []
    for run in visual_runs(label, has_right_to_left_letter(label)):
        part = label[run.start : run.stop]
        if run.is_right_to_left:
            part = _reversed(part, keeps_graphemes)
        parts.append(part)
    return "".join(parts)


def to_logical(text: str, keeps_graphemes: bool = False) -> str:
    """Undo `to_visual`. If several typed texts are drawn alike, this gives one of them."""
    # Reordering twice mostly gives the first text again.
    typed = to_visual(text, keeps_graphemes)
    if to_visual(typed, keeps_graphemes) == text:
        return typed
    # But a number's signs depend on the letter that was typed before it, and that letter is drawn on its right.
    from_the_right = _reversed(text, keeps_graphemes)
    parts = []
    for run in sorted(visual_runs(from_the_right, is_right_to_left=True)):
        part = from_the_right[run.start : run.stop]
        if not run.is_right_to_left:
            part = _reversed(part, keeps_graphemes)
        parts.append(part)
    return "".join(parts)


def _reversed(text: str, keeps_graphemes: bool) -> str:
    if keeps_graphemes:
        return mirrored("".join(reversed(graphemes(text))))
    return mirrored(text[::-1])


class OrderEvidence(NamedTuple):
    """What the spelling of some labels says about their order."""

    right_to_left_labels: int  # how many labels have a right-to-left letter
    logical_words: int  # how many different words look typed
    visual_words: int  # how many different words look reversed

    @property
    def order(self) -> LabelOrder | Literal["unknown"]:
        needed_words = max(_MIN_WORDS, _MIN_SHARE * (self.logical_words + self.visual_words))
        if self.logical_words >= needed_words:
            return "logical"
        if self.visual_words >= needed_words:
            return "visual"
        return "unknown"


def find_order(labels: Iterable[str]) -> OrderEvidence:
    """Tell from their spelling which order labels are in: `find_order(labels).order`.

    It knows Arabic, Persian, Urdu, Uyghur and Hebrew. Pass the labels of one file, since files may differ.
    """
    label_count = 0
    words: set[str] = set()
    for label in labels:
        if not has_right_to_left_letter(label):
            continue
        label_count += 1
        if len(words) < _MAX_WORDS_COUNTED:
            words.update(_WORD.findall(_NOT_PART_OF_SPELLING.sub("", label)))
    logical_words = 0
    visual_words = 0
    for word in words:
        looks_typed = _looks_typed(word)
        looks_reversed = _looks_typed(word[::-1])
        if looks_typed and not looks_reversed:
            logical_words += 1
        elif looks_reversed and not looks_typed:
            visual_words += 1
    return OrderEvidence(label_count, logical_words, visual_words)


def _looks_typed(word: str) -> bool:
    # Some tools store the joined shapes of the letters. NFKC turns those into plain letters.
    return _TYPED_WORD.fullmatch(unicodedata.normalize("NFKC", word)) is not None


class OrderAdvice(NamedTuple):
    """What a user should know about the order of a dataset's labels."""

    is_mismatch: bool  # if true, the model would be trained on the wrong order
    problem: str
    fix: str


def advise_on_order(evidence: OrderEvidence, label_order: LabelOrder | None, has_ctc_head: bool) -> OrderAdvice | None:
    """Compare the order of a dataset's labels with its `label_order`. The result is None if all is well."""
    if evidence.right_to_left_labels == 0:
        return None
    counts = f"{evidence.logical_words} words look typed, and {evidence.visual_words} look reversed"
    if evidence.order == "unknown":
        return _advise_on_unknown_order(evidence, label_order, counts)
    if evidence.order == label_order:
        return None
    if label_order is not None:
        problem = f"label_order is {label_order}, but the right-to-left labels are in {evidence.order} order: {counts}."
        return OrderAdvice(True, problem, f"Set label_order: {evidence.order} in this dataset.")
    # An attention head can learn to read from the right, and PaddleOCR does not reverse what it reads.
    if evidence.order == "visual" or not has_ctc_head:
        return None
    problem = f"The right-to-left labels are in typing order ({counts}), but a CTC model reads from the left."
    return OrderAdvice(True, problem, "Set label_order: logical in Global or in this dataset.")


def _advise_on_unknown_order(
    evidence: OrderEvidence, label_order: LabelOrder | None, counts: str
) -> OrderAdvice | None:
    has_both_orders = min(evidence.logical_words, evidence.visual_words) >= _MIN_WORDS_OF_EACH_ORDER
    if has_both_orders:
        problem = f"Some right-to-left labels are in typing order, and some are in visual order: {counts}."
        return OrderAdvice(True, problem, "Put each kind into a dataset of its own, with its own label_order.")
    if label_order is not None:
        return None
    problem = f"The labels have right-to-left text, but their spelling does not show their order: {counts}."
    fix = "Set label_order: logical if they are as typed, or label_order: visual if they are as drawn from the left."
    return OrderAdvice(False, problem, fix)
