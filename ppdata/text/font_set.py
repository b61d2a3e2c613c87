"""Choosing random fonts that have the characters of a text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random

import regex

from ppdata.base.errors import BadSample
from ppdata.text.drawing import LineDrawer, script_of
from ppdata.text.faces import Face
from ppdata.text.graphemes import graphemes
from ppdata.text.system_fonts import (
    LANGUAGES_WITH_CHINESE_CHARACTERS,
    guess_language,
    has_chinese_characters,
    language_by_script,
    language_of,
)

_SHARE_OF_LINES_THAT_DECIDES = 0.3  # A Chinese corpus may quote a few Japanese words.
_LATIN = "Latn"
_UNKNOWN_LANGUAGE = "und"
_LANGUAGE_TAG = regex.compile("[a-z]{2,3}(-[A-Za-z]{2,4})?")
# Other common tags, and PaddleOCR's names.
_LANGUAGES_BY_OTHER_NAME = {
    **dict.fromkeys(["zh", "zh-cn", "zh-hans", "ch"], "zh-Hans"),
    **dict.fromkeys(["zh-tw", "zh-hant", "chinese_cht"], "zh-Hant"),
    **dict.fromkeys(["ja-jp", "jp", "japan"], "ja"),
    **dict.fromkeys(["ko-kr", "korean"], "ko"),
    "zh-hk": "zh-HK",
}


class FontSet:
    """Gives each text a drawer with random fonts, one for each script of the text.

        fonts = FontSet(faces_in(path), "zh-Hans")
        mask = fonts.choose("价格 12", rng).draw_tight("价格 12", size=32)

    Chinese characters get the faces for `language`, if there are any. With `follows_script`, a line that has kana is
    Japanese, and one that has Hangul is Korean, whatever `language` says.

    Inside this class, a set of faces is an integer, in which bit n stands for face n.
    """

    def __init__(self, faces: Sequence[Face], language: str, follows_script: bool = True) -> None:
        self.faces = list(faces)
        self._language = language
        self._follows_script = follows_script
        self._all_faces = (1 << len(faces)) - 1
        self._faces_by_language: dict[str | None, int] = defaultdict(int)
        for number, face in enumerate(faces):
            self._faces_by_language[language_of(face)] |= 1 << number
        # These two only save time.
        self._faces_by_character: dict[str, int] = {}
        self._lists_by_set: dict[int, list[Face]] = {}

    def can_draw(self, text: str) -> bool:
        return bool(self._faces_with(text)) or not self._missing_graphemes(text)

    def choose(self, text: str, rng: Random) -> LineDrawer:
        """Raises `BadSample` if no face has one of the characters."""
        language = self._language
        if text.isascii():
            parts = [text]
        else:
            parts = _letters_by_script(text)
            if self._follows_script:
                language = language_by_script(text) or language
            if language not in LANGUAGES_WITH_CHINESE_CHARACTERS and has_chinese_characters(text):
                language = guess_language(text)
        chosen: list[Face] = []
        for part in parts:
            if candidates := self._faces_with(part):
                chosen.append(self._pick(candidates, language, rng))
        if not any(face.has_all(text) for face in chosen):
            self._add_faces_for_the_rest(text, chosen, language, rng)
        return LineDrawer(chosen, language)

    def _add_faces_for_the_rest(self, text: str, chosen: list[Face], language: str, rng: Random) -> None:
        """A letter and its marks must come from one face."""
        for grapheme in graphemes(text):
            if any(face.has_all(grapheme) for face in chosen):
                continue
            candidates = self._faces_with(grapheme)
            if not candidates:
                missing = "".join(sorted(self._missing_graphemes(text)))
                raise BadSample("no font has its characters", repr(missing), "Add such a font to `fonts`.")
            chosen.append(self._pick(candidates, language, rng))

    def _missing_graphemes(self, text: str) -> set[str]:
        return {grapheme for grapheme in graphemes(text) if not self._faces_with(grapheme)}

    def _pick(self, candidates: int, language: str, rng: Random) -> Face:
        suitable = self._faces_by_language.get(language, 0) | self._faces_by_language.get(None, 0)
        if language not in self._faces_by_language and language.startswith("zh"):
            suitable |= self._faces_by_language.get("zh-Hans", 0) | self._faces_by_language.get("zh-Hant", 0)
        if language in LANGUAGES_WITH_CHINESE_CHARACTERS and candidates & suitable:
            candidates &= suitable
        if candidates not in self._lists_by_set:
            faces = [face for number, face in enumerate(self.faces) if candidates >> number & 1]
            self._lists_by_set[candidates] = faces
        return rng.choice(self._lists_by_set[candidates])

    def _faces_with(self, text: str) -> int:
        faces = self._all_faces
        for character in text:
            if character not in self._faces_by_character:
                numbers = [number for number, face in enumerate(self.faces) if face.has_all(character)]
                self._faces_by_character[character] = sum(1 << number for number in numbers)
            faces &= self._faces_by_character[character]
        return faces


def _letters_by_script(text: str) -> list[str]:
    """The text's letters, with one string for each script.

    A drawer takes the first face that has a run. Most fonts have Latin letters too, so the Latin ones come first.
    """
    letters: dict[str, str] = defaultdict(str)
    for character in text:
        script = script_of(character)
        if script in ("Hira", "Kana", "Hang"):  # One font draws these and the Chinese characters among them.
            script = "Hani"
        if script is not None:
            letters[script] += character
    scripts = sorted(letters, key=lambda script: script != _LATIN)
    return [letters[script] for script in scripts]


def language_named(name: str) -> str:
    language = _LANGUAGES_BY_OTHER_NAME.get(name.lower(), name)
    if not _LANGUAGE_TAG.fullmatch(language):
        raise ValueError(f"{name!r} is no language tag. Use one such as zh-Hans, zh-Hant, zh-HK, ja, ko or ur.")
    return language


def guess_language_of_lines(lines: Iterable[str]) -> str:
    """The language for the lines that have Chinese characters, but neither kana nor Hangul."""
    lines = [line for line in lines if has_chinese_characters(line) or language_by_script(line)]
    if not lines:
        return _UNKNOWN_LANGUAGE
    languages = [language_by_script(line) for line in lines]
    for language in "ja", "ko":
        if languages.count(language) > _SHARE_OF_LINES_THAT_DECIDES * len(lines):
            return language
    return guess_language("".join(line for line in lines if language_by_script(line) is None))
