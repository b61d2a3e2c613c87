"""Texts that are made up from patterns, such as serial numbers, plates and dates."""

import re
import string
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from random import Random

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Record
from ppdata.sources.base import Source

_Maker = Callable[[Random], str]

_MAX_REPEATS = 1000
_MAX_DEPTH = 20  # of groups inside groups
_MAX_TEXT_LENGTH = 10_000
_TRIES_FOR_A_TEXT = 20
_FIRST_DATE = datetime(1990, 1, 1)
_SECONDS_OF_ALL_DATES = int((datetime(2040, 1, 1) - _FIRST_DATE).total_seconds())
_MONTHS = "January February March April May June July August September October November December"
_CHARACTERS_BY_ESCAPE = {"d": string.digits, "w": string.digits + string.ascii_letters}
_REPEAT = re.compile(r"\?|\{(\d+)(?:,(\d+))?\}")
_CLASS = re.compile(r"\[((?:\\.|[^\]\\])+)\]")
_PART_OF_A_CLASS = re.compile(r"\\[dw]|(\\.|[^\\])(?:-(\\.|[^\\]))?")
_NUMBER = re.compile(r"<(\d+)-(\d+)>")
_DATE = re.compile(r"<date:([^>]+)>")
_DATE_FIELD = re.compile(r"%(-?)(.?)")


class Patterns(Source):
    """`count` samples, which take the patterns in turn. Each read makes up a new text."""

    name = "patterns"

    def __init__(self, patterns: Sequence[str], count: int, is_training: bool) -> None:
        self._patterns = list(patterns)
        self._makers = [parse_pattern(pattern) for pattern in patterns]
        self._count = count
        self._is_training = is_training

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Record:
        # Eval's samples have the random keys of Train's first epoch, and must not get the same texts.
        rng = context.rng if self._is_training else Random(context.rng.getrandbits(64))
        for _ in range(_TRIES_FOR_A_TEXT):
            text = " ".join(self._makers[index % len(self._makers)](rng).split())
            if text:
                return {"label": text, "img_path": self.locate(index)}
        raise BadSample("empty label", fix="Change the pattern, so that it gives at least one character.")

    def label(self, index: int) -> str:
        return str(self.read(index, Context(int(index)))["label"])

    def locate(self, index: int) -> str:
        return f"pattern {index % len(self._patterns) + 1} (sample {index + 1})"

    def fingerprint(self, state_version: int) -> int:
        return derive_key(self._count, *self._patterns)


def parse_pattern(pattern: str) -> _Maker:
    r"""Return a function that makes random texts, or raise `ValueError`.

    A pattern is written like a regular expression. `[A-Z]{2}-\d{4}` may give "KD-0391".
    """
    parser = _Parser(pattern)
    maker = parser.alternatives(depth=0)
    if parser.position < len(pattern):
        raise parser.error(r"this `)` closes no group. For the character itself, write `\)`")
    return maker


class _Parser:
    """Each method reads one part of the pattern, from `position` on."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self.position = 0

    def error(self, problem: str) -> ValueError:
        return ValueError(f"in `{self._pattern}`, near character {self.position + 1}: {problem}.")

    def alternatives(self, depth: int) -> _Maker:
        if depth > _MAX_DEPTH:
            raise self.error(f"there are over {_MAX_DEPTH} groups inside each other")
        sequences: list[list[_Maker]] = [[]]
        while self._peek() not in ("", ")"):
            if self._peek() == "|":
                self.position += 1
                sequences.append([])
            else:
                sequences[-1].append(self._with_repeats(self._item(depth)))
        return partial(_one_sequence, sequences)

    def _item(self, depth: int) -> _Maker:
        if match := self._take(_CLASS):
            return partial(_one_character, self._characters_of_class(match[1]))
        if match := self._take(_NUMBER):
            low, high = sorted(map(int, match.groups()))
            width = len(match[1]) if match[1].startswith("0") else 0
            return partial(_number, low, high, width)
        if match := self._take(_DATE):
            for _, letter in _DATE_FIELD.findall(match[1]):
                if letter not in _fields_of(_FIRST_DATE):
                    raise self.error(f"a date has no `%{letter}`. Use %Y, %y, %m, %d, %H, %M, %S, %b or %B")
            return partial(_date, match[1])
        character = self._peek()
        if character in "*+":
            raise self.error(
                rf"`{character}` has no limit. Write a range such as `{{1,8}}`, or `\{character}` for the character"
            )
        if character in "[{?<^":
            raise self.error(rf"this `{character}` is not understood. For the character itself, write `\{character}`")
        self.position += 1
        if character == "(":
            return self._rest_of_group(depth)
        if character == "\\":
            character = self._peek()
            self.position += 1
            return partial(_one_character, self._escaped(character))
        return partial(_one_character, character)

    def _rest_of_group(self, depth: int) -> _Maker:
        maker = self.alternatives(depth + 1)
        if self._peek() != ")":
            raise self.error(r"a `(` is not closed. For the character itself, write `\(`")
        self.position += 1
        return maker

    def _with_repeats(self, maker: _Maker) -> _Maker:
        match = self._take(_REPEAT)
        if match is None:
            return maker
        if match[0] == "?":
            return partial(_repeated, maker, 0, 1)
        low = int(match[1])
        high = int(match[2] or low)
        if not low <= high <= _MAX_REPEATS:
            raise self.error(f"`{match[0]}` must have the smaller number first, and none above {_MAX_REPEATS}")
        return partial(_repeated, maker, low, high)

    def _characters_of_class(self, content: str) -> str:
        if content.startswith("^"):
            raise self.error("`[^...]` is not supported. List the characters that may occur")
        characters = ""
        for match in _PART_OF_A_CLASS.finditer(content):
            first, last = match.groups()
            if last is None:
                characters += self._escaped(match[0][1]) if match[0].startswith("\\") else first
            elif first[-1] > last[-1]:
                raise self.error(f"the range `{match[0]}` runs backward. For a hyphen, write `\\-`")
            else:
                characters += "".join(map(chr, range(ord(first[-1]), ord(last[-1]) + 1)))
        return characters

    def _escaped(self, character: str) -> str:
        if character in _CHARACTERS_BY_ESCAPE:
            return _CHARACTERS_BY_ESCAPE[character]
        if character == "" or (character.isascii() and character.isalnum()):
            raise self.error(rf"`\{character}` has no meaning. Use `\d`, `\w`, or a backslash before a sign")
        return character

    def _peek(self) -> str:
        return self._pattern[self.position : self.position + 1]

    def _take(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        match = expression.match(self._pattern, self.position)
        if match:
            self.position = match.end()
        return match


def _one_sequence(sequences: list[list[_Maker]], rng: Random) -> str:
    return "".join([maker(rng) for maker in rng.choice(sequences)])


def _one_character(characters: str, rng: Random) -> str:
    return rng.choice(characters)


def _repeated(maker: _Maker, low: int, high: int, rng: Random) -> str:
    text = ""
    for _ in range(rng.randint(low, high)):
        text += maker(rng)
        if len(text) > _MAX_TEXT_LENGTH:
            raise BadSample("label too long", f"over {_MAX_TEXT_LENGTH:,} characters", "Repeat less in the pattern.")
    return text


def _number(low: int, high: int, width: int, rng: Random) -> str:
    return str(rng.randint(low, high)).zfill(width)


def _date(layout: str, rng: Random) -> str:
    """`strftime` is not used, since its results depend on the system and its language."""
    fields = _fields_of(_FIRST_DATE + timedelta(seconds=rng.randrange(_SECONDS_OF_ALL_DATES)))

    def text_of(match: re.Match[str]) -> str:
        is_unpadded, letter = match.groups()
        return fields[letter].removeprefix("0") if is_unpadded else fields[letter]

    return _DATE_FIELD.sub(text_of, layout)


def _fields_of(time: datetime) -> dict[str, str]:
    numbers = {"y": time.year % 100, "m": time.month, "d": time.day, "H": time.hour, "M": time.minute, "S": time.second}
    month = _MONTHS.split()[time.month - 1]
    fields = {letter: f"{number:02}" for letter, number in numbers.items()}
    return {**fields, "Y": str(time.year), "B": month, "b": month[:3]}
