"""Extra texts, which bring each entry of a dictionary up to a number of appearances in every epoch."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import regex
from fontTools.unicodedata import script_extension

from ppdata.base.context import Context
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Record
from ppdata.base.shuffle import permute
from ppdata.sources.base import Source
from ppdata.text.drawing import script_of
from ppdata.text.font_set import FontSet
from ppdata.text.graphemes import graphemes

_MAX_CONTEXTS = 200  # how many lines of the corpus are remembered for one entry
# Entries that the corpus lacks are joined into lines of this many. Up to as many random entries are then added.
_ENTRIES_IN_A_LINE = 8
_MAX_ENTRIES_NAMED = 20
_MAX_FONTS_NAMED = 5
_CONSONANT = regex.compile(r"\p{Indic_Syllabic_Category=Consonant}")


class _Place(NamedTuple):
    """A line of a corpus."""

    source_number: int
    line_index: int


class _LineOfEntries(NamedTuple):
    """The entries `start` to `stop` of a group, in the shuffle that belongs to this round and the epoch."""

    group: int
    round_number: int
    start: int
    stop: int


class BalancingTexts(Source):
    """The texts that an epoch needs besides `corpora`, so that each entry appears `min_appearances` times.

    An entry that a corpus has gets excerpts around the places where it stands. The other entries are joined into lines
    in a random order, each with entries of its own script.

    Only what is sure to be drawn counts as an appearance. So a long line, of which an epoch takes a random part, does
    not count. If an epoch takes only some lines of the corpora, `counts_corpora` is false, and no line counts.
    """

    name = "min_appearances"

    def __init__(
        self,
        entries: Sequence[str],
        min_appearances: int,
        corpora: Sequence[Source],
        counts_corpora: bool,
        fonts: FontSet,
        max_length: int,
    ) -> None:
        self._corpora = corpora
        self._fonts = fonts
        self._max_length = max_length
        self._known_characters = set("".join(entries)) | {" "}
        visible = [entry for entry in dict.fromkeys(entries) if _is_visible(entry)]
        drawable = [entry for entry in visible if fonts.can_draw(entry)]
        counts, self._places = self._scan(drawable, counts_corpora)

        # An entry is listed here once for each excerpt that it still needs. Each item becomes one sample.
        self._entries_in_context: list[str] = []
        for entry in drawable:
            if entry in self._places:
                self._entries_in_context += [entry] * (min_appearances - counts[entry])
        without_context = [entry for entry in drawable if entry not in self._places]
        letters = [entry for entry in drawable if len(entry) == 1 and entry.isalpha()]
        self._letters_by_mark = {mark: self._letters_for(mark, letters) for mark in without_context if _is_mark(mark)}
        self._groups = self._group_by_script(without_context)
        self._lines = list(self._plan_lines(min_appearances))
        self._fingerprint = derive_key(min_appearances, len(self), "".join(self._entries_in_context), str(self._groups))
        self.notices = _describe_missing_entries(visible, fonts)

    def __len__(self) -> int:
        return len(self._entries_in_context) + len(self._lines)

    def read(self, index: int, context: Context) -> Record:
        if index < len(self._entries_in_context):
            text = self._in_context(self._entries_in_context[index], context.rng)
        else:
            text = self._joined_entries(self._lines[index - len(self._entries_in_context)], context)
        return {"label": text, "img_path": self.locate(index)}

    def label(self, index: int) -> str:
        return str(self.read(index, Context(int(index)))["label"])

    def locate(self, index: int) -> str:
        return f"{self.name} (sample {index + 1})"

    def fingerprint(self, state_version: int) -> int:
        return self._fingerprint

    def _scan(self, entries: list[str], counts_corpora: bool) -> tuple[Counter[str], dict[str, list[_Place]]]:
        """How often each entry is sure to appear, and some of the lines that have it."""
        counts: Counter[str] = Counter()
        places: dict[str, list[_Place]] = defaultdict(list)
        needing_places = set(entries)
        has_clusters = any(len(entry) > 1 for entry in entries)
        for source_number, corpus in enumerate(self._corpora):
            for index in range(len(corpus)):
                line = corpus.label(index)
                pieces = list(line)
                if has_clusters:
                    pieces += [grapheme for grapheme in graphemes(line) if len(grapheme) > 1]
                is_usable = self._is_usable(line)
                if counts_corpora and is_usable and len(line) <= self._max_length:
                    counts.update(pieces)
                for entry in needing_places.intersection(pieces):
                    if is_usable or self._graphemes_with(entry, graphemes(line)):
                        places[entry].append(_Place(source_number, index))
                        if len(places[entry]) == _MAX_CONTEXTS:
                            needing_places.remove(entry)
        return counts, dict(places)

    def _is_usable(self, text: str) -> bool:
        return self._known_characters.issuperset(text) and self._fonts.can_draw(text)

    def _graphemes_with(self, entry: str, pieces: list[str]) -> list[int]:
        return [number for number, piece in enumerate(pieces) if entry in piece and self._is_usable(piece)]

    def _in_context(self, entry: str, rng: Random) -> str:
        """An excerpt around the entry. It ends before a character that the dictionary or the fonts lack."""
        place = rng.choice(self._places[entry])
        pieces = graphemes(self._corpora[place.source_number].label(place.line_index))
        start, stop = self._word_around(pieces, rng.choice(self._graphemes_with(entry, pieces)))
        middle = "".join(pieces[start:stop])
        backward = pieces[:start][::-1]
        room = self._max_length - len(middle)
        # The left side first gets a random part of the room, and at last all that the right side has left.
        before = self._as_many_as_fit(backward, rng.randint(0, max(0, room)))
        after = self._as_many_as_fit(pieces[stop:], room - len("".join(before)))
        before = self._as_many_as_fit(backward, room - len("".join(after)))
        return "".join([*reversed(before), middle, *after]).strip()

    def _word_around(self, pieces: list[str], number: int) -> tuple[int, int]:
        """The start and the stop of the word that has this piece. If that word cannot be used, of the piece alone."""
        start = number
        while start > 0 and pieces[start - 1] != " ":
            start -= 1
        stop = number + 1
        while stop < len(pieces) and pieces[stop] != " ":
            stop += 1
        word = "".join(pieces[start:stop])
        if len(word) <= self._max_length and self._is_usable(word):
            return start, stop
        return number, number + 1

    def _as_many_as_fit(self, pieces: list[str], room: int) -> list[str]:
        """The first pieces. If they must be cut, and have a space, they end at a whole word."""
        for count, piece in enumerate(pieces):
            room -= len(piece)
            if room < 0 or not self._is_usable(piece):
                spaces = [number for number in range(count + 1) if pieces[number] == " "]
                return pieces[: max(spaces, default=count)]
        return pieces

    def _letters_for(self, mark: str, letters: list[str]) -> list[str]:
        """An accent or a vowel sign needs a letter to stand on. These are letters of one script that can take it."""
        scripts = script_extension(mark[0])
        if scripts == {"Zinh"}:  # It belongs to no script.
            scripts = {"Latn"}
        fitting = [letter for letter in letters if script_of(letter) in scripts and self._fonts.can_draw(letter + mark)]
        # In Hindi or Thai, a vowel sign on another vowel is a mistake, which fonts show with a dotted circle.
        fitting = list(filter(_CONSONANT.match, fitting)) or fitting
        return [letter for letter in fitting if script_of(letter) == script_of(fitting[0])]

    def _group_by_script(self, entries: list[str]) -> list[list[str]]:
        groups: dict[str | None, list[str]] = defaultdict(list)
        for entry in entries:
            letters = self._letters_by_mark.get(entry) or entry
            groups[script_of(letters[0])].append(entry)
        return list(groups.values())

    def _plan_lines(self, min_appearances: int) -> Iterable[_LineOfEntries]:
        for number, group in enumerate(self._groups):
            line_count = math.ceil(len(group) / min(_ENTRIES_IN_A_LINE, self._capacity(group)))
            for round_number in range(min_appearances):
                for line in range(line_count):
                    start = line * len(group) // line_count
                    stop = (line + 1) * len(group) // line_count
                    yield _LineOfEntries(number, round_number, start, stop)

    def _capacity(self, entries: list[str]) -> int:
        """How many of these entries are sure to fit into a line."""
        lengths = [len(entry) + 1 if entry in self._letters_by_mark else len(entry) for entry in entries]
        return max(1, self._max_length // max(lengths))

    def _joined_entries(self, line: _LineOfEntries, context: Context) -> str:
        rng = context.rng
        group = self._groups[line.group]
        key = derive_key("balance", context.epoch, line.round_number)
        numbers = permute(np.arange(line.start, line.stop), len(group), key)
        text = "".join(self._with_its_letter(group[number], rng) for number in numbers)
        # Lines of only one length would teach the model that length.
        for entry in rng.choices(group, k=rng.randint(0, len(numbers))):
            longer = text + self._with_its_letter(entry, rng)
            if len(longer) <= self._max_length:
                text = longer
        return text

    def _with_its_letter(self, entry: str, rng: Random) -> str:
        letters = self._letters_by_mark.get(entry)
        return rng.choice(letters) + entry if letters else entry


def _is_visible(entry: str) -> bool:
    return any(unicodedata.category(character) not in ("Zs", "Zl", "Zp", "Cc", "Cf") for character in entry)


def _is_mark(entry: str) -> bool:
    return unicodedata.category(entry[0]).startswith("M")


def _describe_missing_entries(entries: list[str], fonts: FontSet) -> list[str]:
    notices = []
    in_no_font = [entry for entry in entries if not fonts.can_draw(entry)]
    if in_no_font:
        notices.append(
            f"No font has {len(in_no_font):,} of the dictionary's {len(entries):,} entries, so they never appear: "
            f"{_first_ones(in_no_font)}. Add a font that has them to `fonts`."
        )
    # The faces of one family mostly lack the same entries, so they are described together.
    names_by_missing: dict[tuple[str, ...], list[str]] = defaultdict(list)
    drawable = [entry for entry in entries if fonts.can_draw(entry)]
    for face in fonts.faces:
        if missing := tuple(entry for entry in drawable if not face.has_all(entry)):
            names_by_missing[missing].append(face.full_name)
    descriptions = []
    for missing, names in names_by_missing.items():
        subject = f"{names[0]} lacks" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more lack"
        descriptions.append(f"{subject} {len(missing):,} ({_first_ones(missing, 5)})")
    if descriptions:
        more = "; and so do other fonts" if len(descriptions) > _MAX_FONTS_NAMED else ""
        notices.append(
            f"Some fonts lack entries of the dictionary, which the other fonts then draw: "
            f"{'; '.join(descriptions[:_MAX_FONTS_NAMED])}{more}."
        )
    return notices


def _first_ones(entries: Sequence[str], count: int = _MAX_ENTRIES_NAMED) -> str:
    return " ".join(entries[:count]) + (" and more" if len(entries) > count else "")
