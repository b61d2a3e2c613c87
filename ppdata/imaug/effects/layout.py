"""Effects that move the text of a line, or add to it."""

import math
from random import Random
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from ppdata.base.errors import ConfigError
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED
from ppdata.imaug.effects.base import Effect, Shares
from ppdata.imaug.effects.ink_finding import MIDDLE_GRAY, find_ink
from ppdata.text.graphemes import graphemes

_MIN_GAP_TO_A_NEIGHBOR = 0.06  # as a share of the text's height


@register_operator.add_built_in
@options
class LetterSpacing(Effect):
    """Move the characters of a line further apart.

    It widens the columns that have no ink. Some characters have such a column inside, such as 川. So it changes a line
    only if the gaps divide it into as many parts as its label has characters. Put it before the label encoder.

    Reads: image (uint8, HxWx3), label (str).
    Writes: image (uint8, HxWx3, wider).

    Settings:
        amount: what is added to each gap, as a share of the text's height.
    """

    needs = (DECODED, "label")
    moves_text = True

    amount: Shares = (0.03, 0.3)

    def applies_to(self, sample: Sample, image: np.ndarray) -> bool:
        label = sample["label"]
        if not isinstance(label, str):
            raise ConfigError("LetterSpacing needs the label as text. Put it before the label encoder.")
        character_count = len(graphemes("".join(label.split())))
        return len(_gap_columns(image)) == character_count - 1

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        repeats = np.ones(image.shape[1], np.intp)
        repeats[_gap_columns(image)] += round(rng.uniform(*self.amount) * text_height)
        return np.repeat(image, repeats, axis=1)


def _gap_columns(image: np.ndarray) -> np.ndarray:
    """For each gap between two parts of the ink, the column in it that has the least ink."""
    ink_by_column = find_ink(image).mask.max(axis=0)
    inked = np.flatnonzero(ink_by_column > MIDDLE_GRAY)
    columns = []
    for number in np.flatnonzero(np.diff(inked) > 1):
        start = inked[number] + 1
        columns.append(start + ink_by_column[start : inked[number + 1]].argmin())
    return np.array(columns, np.intp)


@register_operator.add_built_in
@options
class NeighborLines(Effect):
    """Add the edge of another line above the text, below it, or both, as in a detector's crop from dense text.

    The other line is a mirrored and moved copy of this one.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with another height).

    Settings:
        visible: how much of the other line is in the image, as a share of the height of the ink.
        gap: the distance between the lines, as a share of the text's height. It is at most the image's own margin.
    """

    moves_text = True

    visible: Shares = (0.08, 0.3)
    gap: Shares = (0.08, 0.25)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        is_ink = find_ink(image).mask > MIDDLE_GRAY
        _, top, _, ink_height = cv2.boundingRect(is_ink.view(np.uint8))
        if ink_height == 0:
            return image
        bottom = top + ink_height
        visible = math.ceil(rng.uniform(*self.visible) * ink_height)
        gap = round(rng.uniform(*self.gap) * text_height)
        neighbor = np.roll(cv2.flip(image, 1), rng.randrange(image.shape[1]), axis=1)
        # The neighbor brings its own margin along, so that the two lines do not touch if the image has only one.
        margin = math.ceil(_MIN_GAP_TO_A_NEIGHBOR * text_height)
        sides = rng.choice(["above", "below", "both"])
        if sides != "above":
            image = np.vstack([image[: bottom + gap], neighbor[max(0, top - margin) : top + visible]])
        if sides != "below":
            image = np.vstack([neighbor[bottom - visible : bottom + margin], image[max(0, top - gap) :]])
        return image


@register_operator.add_built_in
@options
class ViewAngle(Effect):
    """Show a line from another angle. It is turned, slanted, stretched, and made smaller toward one end.

    The image grows to hold all of the line. The new corners repeat the pixels of its edge.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with another size).

    Settings:
        max_degrees: the largest turn. A long line turns less, so that its end rises by at most max_rise.
        max_rise: that limit, as a share of the text's height.
        max_slant: how far the top of the text may move sideways, as a share of its height.
        max_stretch: the width may be multiplied or divided by up to this number.
        max_perspective: the share of its height that the far end may lose.
    """

    moves_text = True

    max_degrees: Annotated[float, Field(ge=0, le=45)] = 3
    max_rise: Annotated[float, Field(ge=0, le=10)] = 0.3
    max_slant: Proportion = 0.1
    max_stretch: Annotated[float, Field(ge=1, le=4)] = 1.15
    max_perspective: Annotated[float, Field(ge=0, le=0.8)] = 0.1

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        height, width = image.shape[:2]
        new_width = width * self.max_stretch ** _mostly_near_zero(1, rng)
        max_rise = min(new_width * math.tan(math.radians(self.max_degrees)), self.max_rise * text_height)
        rise = _mostly_near_zero(max_rise, rng)
        # The second term tilts the sides with the rise, so that a line without slant is turned and not sheared.
        slant = height * (_mostly_near_zero(self.max_slant, rng) - rise / new_width)
        loss = _mostly_near_zero(self.max_perspective, rng) * height / 2  # at the top, and again at the bottom
        left_loss = max(0, loss)
        right_loss = max(0, -loss)
        # The new corners go clockwise from the top left.
        xs = [slant, new_width + slant, new_width, 0]
        ys = [left_loss, right_loss - rise, height - right_loss - rise, height - left_loss]
        corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
        left = min(xs)
        top = min(ys)
        moved = np.array([(x - left, y - top) for x, y in zip(xs, ys, strict=True)], np.float32)
        size = math.ceil(max(xs) - left), math.ceil(max(ys) - top)
        matrix = cv2.getPerspectiveTransform(corners, moved)
        return cv2.warpPerspective(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def _mostly_near_zero(limit: float, rng: Random) -> float:
    return limit * (rng.random() - rng.random())
