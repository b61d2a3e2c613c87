"""Looks. A look is a list of effects that turns black text on white into one kind of real image."""

from collections.abc import Sequence
from random import Random
from typing import Literal

import numpy as np

from ppdata.imaug.effects.base import Effect
from ppdata.imaug.effects.capture import BlackAndWhite, CameraBlur, JpegArtifacts, LowResolution, SensorNoise
from ppdata.imaug.effects.ink import DotMatrix, DropShadow, FadedInk, InkBleed, StrokeWidth, TextOutline
from ppdata.imaug.effects.layout import LetterSpacing, NeighborLines, ViewAngle
from ppdata.imaug.effects.surface import Background, Paper, RecolorText, RuledLines, UnevenLight

LookName = Literal["plain", "print", "scan", "photo", "scene"]


class Look:
    """Applies the effects of a named look to drawn text. With `background`, the text is written on pictures."""

    def __init__(self, name: LookName, background: Background | None = None, is_for_pages: bool = False) -> None:
        self._spacing: LetterSpacing | None = None
        self._effects: list[Effect] = []
        for effect in _effects_of(name, background):
            if isinstance(effect, LetterSpacing):
                self._spacing = effect
            elif not (is_for_pages and effect.moves_text):
                self._effects.append(effect)

    def choose_spacing(self, rng: Random) -> float:
        """The extra space between letters, as a share of the font's size.

        Drawing the text with this space is faster than `LetterSpacing`, and works for letters that touch too.
        """
        if self._spacing is None or rng.random() >= self._spacing.prob:
            return 0
        return rng.uniform(*self._spacing.amount)

    def apply(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        for effect in self._effects:
            if rng.random() < effect.prob:
                image = effect.change(image, text_height, rng)
        return image


def _effects_of(name: LookName, background: Background | None) -> Sequence[Effect]:
    if name == "plain":
        return [background] if background else []
    if name == "print":
        return [
            LetterSpacing(prob=0.15, amount=(0.02, 0.15)),
            StrokeWidth(prob=0.2, amount=(0.005, 0.02)),
            background or Paper(prob=1, brightness=(225, 255), ink_brightness=(0, 60), grain=(0, 0.025)),
        ]
    if name == "scan":
        return [
            LetterSpacing(prob=0.2, amount=(0.02, 0.2)),
            StrokeWidth(prob=0.3),
            DotMatrix(prob=0.1, rows=(10, 14)),
            InkBleed(prob=0.25),
            FadedInk(prob=0.25),
            NeighborLines(prob=0.2),
            ViewAngle(prob=0.4, max_degrees=1.5, max_slant=0, max_perspective=0),
            RuledLines(prob=0.2),
            BlackAndWhite(prob=0.12),
            background or Paper(prob=0.9),
            CameraBlur(prob=0.4, amount=(0.01, 0.03), motion_prob=0),
            SensorNoise(prob=0.4),
            JpegArtifacts(prob=0.3),
        ]
    if name == "photo":
        return [
            LetterSpacing(prob=0.2, amount=(0.02, 0.2)),
            StrokeWidth(prob=0.3),
            DotMatrix(prob=0.06, rows=(10, 14)),
            FadedInk(prob=0.15, strength=(0.2, 0.6)),
            NeighborLines(prob=0.25),
            ViewAngle(prob=0.8, max_degrees=5, max_slant=0.2, max_stretch=1.3, max_perspective=0.2),
            RuledLines(prob=0.1),
            background or Paper(prob=1, brightness=(160, 245), ink_brightness=(10, 80), max_tint=22),
            UnevenLight(prob=0.7),
            CameraBlur(prob=0.6),
            LowResolution(prob=0.3),
            SensorNoise(prob=0.6),
            JpegArtifacts(prob=0.4),
        ]
    return [
        LetterSpacing(prob=0.3),
        StrokeWidth(prob=0.45, amount=(0.01, 0.05), thinner_prob=0.05),
        NeighborLines(prob=0.2),
        ViewAngle(prob=0.9, max_degrees=12, max_rise=0.7, max_slant=0.4, max_stretch=1.6, max_perspective=0.35),
        background or RecolorText(prob=1),
        TextOutline(prob=0.1),
        DropShadow(prob=0.15),
        UnevenLight(prob=0.5),
        CameraBlur(prob=0.7, amount=(0.015, 0.06)),
        LowResolution(prob=0.5, rows=(9, 20)),
        SensorNoise(prob=0.5, deviation=(1, 6)),
        JpegArtifacts(prob=0.3),
    ]
