"""Drawing the texts of a sheet, each script in a font that has it."""

import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.printable import printable_line
from ppdata.text.drawing import LineDrawer
from ppdata.text.faces import Face, faces_in
from ppdata.text.fonts import built_in_font_file
from ppdata.text.graphemes import graphemes
from ppdata.text.system_fonts import best_first, guess_language, system_faces

_MAX_LENGTH = 300  # in characters; more than this never fit
_MAX_CHARACTERS_NAMED = 3
_ELLIPSIS = "..."


class Lettering:
    """Draws with the user's font, then with the installed fonts, and last with the one that is built into Pillow."""

    def __init__(self, captions: Sequence[str], font_path: Path | None) -> None:
        language = guess_language("".join(captions))
        users_faces = faces_in(font_path) if font_path else []
        faces = [*best_first(users_faces, language), *best_first(system_faces(), language), Face(built_in_font_file())]
        self._drawer = LineDrawer(faces, language)
        self._missing_characters: set[str] = set()

    def draw_start(self, text: str, size: int, width: int) -> np.ndarray:
        """Draw as much of a label's start as fits into `width` pixels."""
        pieces = graphemes(self._drawable(text[:_MAX_LENGTH]))

        def draw(count: int) -> np.ndarray:
            ending = _ELLIPSIS if count < len(pieces) else ""
            return self._drawer.draw("".join(pieces[:count]) + ending, size)

        return _longest_that_fits(draw, len(pieces), width)

    def draw_end(self, text: str, size: int, width: int) -> np.ndarray:
        """Draw as much of a location's end as fits, since the file's name and the line are there."""
        pieces = graphemes(self._drawable(text[-_MAX_LENGTH:]))

        def draw(count: int) -> np.ndarray:
            start = len(pieces) - count
            opening = _ELLIPSIS if start > 0 else ""
            return self._drawer.draw(opening + "".join(pieces[start:]), size, is_right_to_left=False)

        return _longest_that_fits(draw, len(pieces), width)

    def warn_about_missing_characters(self) -> None:
        if not self._missing_characters:
            return
        examples = sorted(self._missing_characters)[:_MAX_CHARACTERS_NAMED]
        names = ", ".join(f"U+{ord(example):04X} {unicodedata.name(example, '')}".strip() for example in examples)
        DEFAULT_LOGGER.warning(
            f"No installed font has {len(self._missing_characters)} of the characters, such as {names}. "
            "The picture shows their codes. Give a font with --font FILE, or install one. "
            "On Debian or Ubuntu, run `apt install fonts-noto-core fonts-noto-cjk`."
        )

    def _drawable(self, text: str) -> str:
        """Write each control character, and each character that no font has, as its code."""
        text = printable_line(text).replace("\t", r"\t")
        missing = self._drawer.missing_characters(text)
        self._missing_characters |= missing
        return text.translate({ord(character): ascii(character).strip("'") for character in missing})


def _longest_that_fits(draw: Callable[[int], np.ndarray], count: int, width: int) -> np.ndarray:
    """`draw` gets the number of graphemes to show."""
    mask = draw(count)
    while mask.shape[1] > width and count > 0:
        count -= 1
        mask = draw(count)
    return mask
