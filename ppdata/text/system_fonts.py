"""Finding the fonts that are installed, and putting the most suitable ones first."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import regex
import uharfbuzz as hb

from ppdata.base.errors import DataError
from ppdata.base.paths import sorted_paths
from ppdata.text.faces import FONT_SUFFIXES, Face, faces_in

# Chinese, Japanese and Korean share characters, but draw them differently. A family's name tells its language.
_FAMILY_PATTERNS_BY_LANGUAGE = {
    "zh-Hans": r"\b(SC|CN|GB)\b|YaHei|SimSun|SimHei|DengXian|WenQuanYi",
    "zh-Hant": r"\b(TC|TW)\b|JhengHei|MingLiU",
    "zh-HK": r"\bHK\b",
    "ja": r"\bJP\b|Yu Gothic|Meiryo|MS .*Gothic|Hiragino (Sans$|Kaku)|IPA|^Source Han (Sans|Serif)$",
    "ko": r"\bKR\b|Malgun|Apple SD Gothic|Nanum",
}
LANGUAGES_WITH_CHINESE_CHARACTERS = frozenset(_FAMILY_PATTERNS_BY_LANGUAGE)
# These are easy to read when they are small, and each has many scripts.
_PLAIN_FAMILIES = ("Noto Sans", "Segoe UI", "Arial", "DejaVu Sans")
# These have a glyph for every character, but only a placeholder, or one that joins no letters.
_PLACEHOLDER_FAMILY = regex.compile("Last ?Resort|Unifont|Adobe Blank")
_NORMAL_WEIGHT = 400
_NORMAL_WIDTH = 100

_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_HANGUL = regex.compile(r"\p{Hangul}")
_HAN = regex.compile(r"\p{Han}")


@cache
def system_faces() -> tuple[Face, ...]:
    faces = []
    for folder in font_folders():
        for path in sorted_paths(folder.rglob("*")):
            if path.suffix.lower() in FONT_SUFFIXES:
                with suppress(DataError):  # One damaged font must not hide the others.
                    faces += faces_in(path)
    return tuple(face for face in faces if not _PLACEHOLDER_FAMILY.search(face.family))


def font_folders() -> list[Path]:
    home = Path(os.path.expanduser("~"))
    environment = Path(sys.prefix)  # conda installs fonts there
    if sys.platform == "win32":
        windows = Path(os.environ.get("WINDIR", "C:/Windows"))
        local_data = Path(os.environ.get("LOCALAPPDATA", home / "AppData/Local"))
        folders = [windows / "Fonts", local_data / "Microsoft/Windows/Fonts"]
    elif sys.platform == "darwin":
        folders = [Path("/System/Library/Fonts"), Path("/Library/Fonts"), home / "Library/Fonts"]
    else:
        user_data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
        folders = [Path("/usr/share/fonts"), Path("/usr/local/share/fonts"), user_data / "fonts", home / ".fonts"]
    return [folder for folder in [*folders, environment / "fonts"] if os.path.isdir(folder)]


def best_first(faces: Iterable[Face], language: str) -> list[Face]:
    """Plain, upright faces come first. Among the faces for Chinese characters, those for `language` do."""
    return sorted(faces, key=lambda face: _rank(face, language))


def _rank(face: Face, language: str) -> tuple[bool, int, bool, bool, float, int]:
    """A lower rank is better."""
    style = face.font.get_style_value
    is_slanted = style(hb.StyleTag.ITALIC) != 0 or style(hb.StyleTag.SLANT_ANGLE) != 0
    weight_error = abs(style(hb.StyleTag.WEIGHT) - _NORMAL_WEIGHT)
    width_error = abs(style(hb.StyleTag.WIDTH) - _NORMAL_WIDTH)
    family = face.family
    place = _PLAIN_FAMILIES.index(family) if family in _PLAIN_FAMILIES else len(_PLAIN_FAMILIES)
    is_for_language = language_of(face) == language
    # A longer name mostly means a variant, such as "Noto Sans Mono CJK SC".
    return is_slanted, place, not is_for_language, "Sans" not in family, weight_error + width_error, len(family)


def language_of(face: Face) -> str | None:
    """The language whose forms of Chinese characters the face has. None if its name does not tell."""
    for language, pattern in _FAMILY_PATTERNS_BY_LANGUAGE.items():
        if regex.search(pattern, face.family):
            return language
    return None


def has_chinese_characters(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None


def language_by_script(text: str) -> str | None:
    """`ja` or `ko`, if the text has letters that only that language uses."""
    if _KANA.search(text):
        return "ja"
    if _HANGUL.search(text):
        return "ko"
    return None


def guess_language(text: str) -> str:
    """The language for the text's Chinese characters: `zh-Hans` (simplified), `zh-Hant` (traditional), `ja` or `ko`."""
    if language := language_by_script(text):
        return language
    # Each of these old encodings has only the characters of one kind of Chinese.
    characters = "".join(_HAN.findall(text))
    as_simplified = characters.encode("gb2312", "ignore")
    as_traditional = characters.encode("big5", "ignore")
    return "zh-Hant" if len(as_traditional) > len(as_simplified) else "zh-Hans"
