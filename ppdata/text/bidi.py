"""The Unicode bidirectional algorithm, for one line of text. It is defined in Unicode's annex UAX #9.

A text is stored in the order of typing, which is called *logical*. Arabic and Hebrew are drawn from right to left,
but the numbers and Latin words inside them are drawn from left to right. The order in which the characters stand on
the page, from the left, is called *visual*.

The invisible controls that embed, override or isolate a direction have no effect here. The invisible marks U+200E,
U+200F and U+061C do. The names in comments, such as W1, are those of the annex's rules.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

# The rules are regular expressions over a string that has one letter for each character. The letter is its kind:
_KINDS = {
    "L": "L",  # a left-to-right letter
    "R": "R",  # a right-to-left letter
    "AL": "A",  # an Arabic letter
    "EN": "1",  # a European or Persian digit
    "AN": "2",  # an Arabic-Indic digit
    "ES": "+",  # a plus or a minus
    "CS": ",",  # a separator inside a number
    "ET": "%",  # a sign that goes with a number
    "NSM": "m",  # a combining mark
    "ON": "n",  # other punctuation, and symbols
    "WS": "n",
    "S": "n",
    "B": "n",
    "": "L",  # a character that is newer than this Python
}
_INVISIBLE = "i"  # any other kind, such as that of the zero-width non-joiner

_OPENING_BRACKETS = "([{⟨⟦（［｛〈《「『【〔"
_CLOSING_BRACKETS = ")]}⟩⟧）］｝〉》」』】〕"
_OPENING_BRACKET_OF = dict(zip(_CLOSING_BRACKETS, _OPENING_BRACKETS, strict=True))
_BRACKET = re.compile(f"[{re.escape(_OPENING_BRACKETS + _CLOSING_BRACKETS)}]")
_POINTING_LEFT = _OPENING_BRACKETS + "<«‹≤＜"
_POINTING_RIGHT = _CLOSING_BRACKETS + ">»›≥＞"
_MIRROR_IMAGES = str.maketrans(_POINTING_LEFT + _POINTING_RIGHT, _POINTING_RIGHT + _POINTING_LEFT)

# Unicode keeps these ranges for the scripts that are written from right to left.
_RIGHT_TO_LEFT_BLOCKS = re.compile(
    "[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)

_MARKS = re.compile("([^m])m+")
_AFTER_ARABIC_LETTER = re.compile("A[^LR]*")
_SEPARATOR_IN_EUROPEAN_NUMBER = re.compile("(?<=1)[+,](?=1)")
_SEPARATOR_IN_ARABIC_NUMBER = re.compile("(?<=2),(?=2)")
_DIGITS_AND_SIGNS = re.compile("[1%]+")
_AFTER_LEFT_TO_RIGHT_LETTER = re.compile("L[^R]*")
_NEUTRALS_BETWEEN_L = re.compile("(?<=L)n+(?=L)")
_NEUTRALS_BETWEEN_R = re.compile("(?<=[R12])n+(?=[R12])")
_EQUAL_LEVELS = re.compile("0+|1+|2+")
_TO_NEUTRAL = str.maketrans("+,%", "nnn")
_NUMBERS_AS_R = str.maketrans("12", "RR")
# A character with an odd level is drawn from right to left (I1, I2).
_LEVELS_IN_LEFT_TO_RIGHT_LINE = str.maketrans("LnR12", "00122")
_LEVELS_IN_RIGHT_TO_LEFT_LINE = str.maketrans("LnR12", "21122")


class Run(NamedTuple):
    """A part of a text that has one direction: `text[start:stop]`."""

    start: int
    stop: int
    is_right_to_left: bool


def has_right_to_left_letter(text: str) -> bool:
    if not _RIGHT_TO_LEFT_BLOCKS.search(text):
        return False
    return any(_kind_of(character) in "RA" for character in text)


def may_need_reordering(text: str) -> bool:
    """A quick test. If it is false, the logical and the visual order of the text are the same."""
    return _RIGHT_TO_LEFT_BLOCKS.search(text) is not None


def mirrored(text: str) -> str:
    """Swap "(" with ")", and so on. In a right-to-left run, an opening bracket is drawn in the shape of ")"."""
    return text.translate(_MIRROR_IMAGES)


def visual_runs(text: str, is_right_to_left: bool) -> list[Run]:
    """Cut a text into runs, and list them as they are drawn, from the left. `is_right_to_left` is for the whole line.

    With capitals for Arabic letters, "AB 12" in a right-to-left line gives [Run(3, 5, False), Run(0, 3, True)].
    """
    runs: list[Run] = []
    # Runs above level 0 are reversed (L2). So each of them goes to the left end of the right-to-left part so far.
    start_of_reversed_part = 0
    for match in _EQUAL_LEVELS.finditer(_levels(text, is_right_to_left)):
        level = match[0][0]
        run = Run(match.start(), match.end(), level == "1")
        if level == "0":
            runs.append(run)
            start_of_reversed_part = len(runs)
        else:
            runs.insert(start_of_reversed_part, run)
    return runs


@cache
def _kind_of(character: str) -> str:
    return _KINDS.get(unicodedata.bidirectional(character), _INVISIBLE)


def _levels(text: str, is_right_to_left: bool) -> str:
    """One digit for each character: its level."""
    kinds = "".join(map(_kind_of, text))
    if _INVISIBLE in kinds:
        return _levels_with_invisible_characters(text, is_right_to_left)
    # The rules treat both ends of the line like a letter that has the line's direction.
    line_kind = "R" if is_right_to_left else "L"
    kinds = _resolve_numbers(line_kind + kinds + line_kind)
    if _BRACKET.search(text):
        kinds = _resolve_brackets(f" {text} ", kinds, line_kind)
    # Punctuation between two parts of the same direction takes that direction (N1). The rest takes the line's (N2).
    kinds = _NEUTRALS_BETWEEN_L.sub(lambda match: "L" * len(match[0]), kinds)
    kinds = _NEUTRALS_BETWEEN_R.sub(lambda match: "R" * len(match[0]), kinds)
    table = _LEVELS_IN_RIGHT_TO_LEFT_LINE if is_right_to_left else _LEVELS_IN_LEFT_TO_RIGHT_LINE
    return kinds[1:-1].translate(table)


def _levels_with_invisible_characters(text: str, is_right_to_left: bool) -> str:
    """The rules skip an invisible character (X9). It gets the level of the character before it."""
    visible_text = "".join(character for character in text if _kind_of(character) != _INVISIBLE)
    visible_levels = iter(_levels(visible_text, is_right_to_left))
    level = "1" if is_right_to_left else "0"
    levels = []
    for character in text:
        if _kind_of(character) != _INVISIBLE:
            level = next(visible_levels)
        levels.append(level)
    return "".join(levels)


def _resolve_numbers(kinds: str) -> str:
    """Decide what belongs to a number. Only the kinds L, R, 1, 2 and n are left afterwards."""
    if "m" in kinds:  # A mark is like the character that it stands on (W1).
        kinds = _MARKS.sub(lambda match: match[1] * len(match[0]), kinds)
    if "1" in kinds:  # After an Arabic letter, all digits behave like Arabic-Indic ones (W2).
        kinds = _AFTER_ARABIC_LETTER.sub(lambda match: match[0].replace("1", "2"), kinds)
    kinds = kinds.replace("A", "R")  # W3
    if "2" in kinds:
        kinds = _SEPARATOR_IN_ARABIC_NUMBER.sub("2", kinds)  # W4
    if "1" in kinds:
        kinds = _SEPARATOR_IN_EUROPEAN_NUMBER.sub("1", kinds)  # W4
        kinds = _DIGITS_AND_SIGNS.sub(_join_signs_to_number, kinds)  # W5
        # A number after a Latin word is part of that word's run (W7).
        kinds = _AFTER_LEFT_TO_RIGHT_LETTER.sub(lambda match: match[0].replace("1", "L"), kinds)
    return kinds.translate(_TO_NEUTRAL)  # W6


def _join_signs_to_number(match: re.Match[str]) -> str:
    return "1" * len(match[0]) if "1" in match[0] else match[0]


def _resolve_brackets(text: str, kinds: str, line_kind: str) -> str:
    """Give both brackets of a pair one direction (N0)."""
    for opening, closing in _bracket_pairs(text):
        directions = kinds.translate(_NUMBERS_AS_R)
        inside = directions[opening:closing].replace("n", "")
        if not inside:
            continue
        direction_before = directions[:opening].rstrip("n")[-1]
        direction = line_kind if line_kind in inside else direction_before
        kinds = kinds[:opening] + direction + kinds[opening + 1 : closing] + direction + kinds[closing + 1 :]
    return kinds


def _bracket_pairs(text: str) -> list[tuple[int, int]]:
    """The positions of each opening bracket and of the bracket that closes it."""
    pairs = []
    open_brackets = ""
    open_positions: list[int] = []
    for match in _BRACKET.finditer(text):
        bracket = match[0]
        if bracket in _OPENING_BRACKETS:
            open_brackets += bracket
            open_positions.append(match.start())
            continue
        depth = open_brackets.rfind(_OPENING_BRACKET_OF[bracket])
        if depth >= 0:
            pairs.append((open_positions[depth], match.start()))
            open_brackets = open_brackets[:depth]
            del open_positions[depth:]
    return sorted(pairs)
