"""Finding polygons that do not fit their image, and telling why."""

from typing import Any, NamedTuple

import numpy as np

from ppdata.commands.check.edges import EdgeMap, is_gray_or_color_image
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Finding, some_of
from ppdata.imaug.det.pages import Bounds
from ppdata.pixels.codecs.headers import read_header
from ppdata.pixels.codecs.orientation import UPRIGHT, orientation_in_exif, turn

WRONG_SCALE = "coordinates on the wrong scale"
MAY_MISS_TEXT = "polygons that may miss their text"
PERCENT = 100
ENLARGED_FIX = "If they were drawn on smaller images, use those or scale the coordinates. See `ppdata preview`."

_MAX_PIXELS_OUTSIDE = 2  # a polygon may pass its image's edge by this much
_SLACK = 1.05  # a relative coordinate may pass its end by this factor
_PER_MILLE = 1000  # LayoutLM and many vision-language models count from 0 to this
_INVERSE_ORIENTATIONS = {6: 8, 8: 6}  # each other orientation undoes itself
# A gain says how many times as many edges the polygons hold if their coordinates are read in another way.
# Of 110 well labeled real pages, 4 reached the weak gain by chance, and none reached the strong gain.
WEAK_GAIN = 1.25
STRONG_GAIN = 2.5
_GAIN_FOR_A_KNOWN_MISTAKE = 2
_MIN_GAIN_TO_FIT = 0.8  # this is enough if the polygons fit the image only under the other reading
_USUAL_FACTORS = (1.25, 1.5, 2, 3, 4)
_FACTORS = sorted([*_USUAL_FACTORS, *np.geomspace(1.1, 8, 50).tolist()])


class Fit(NamedTuple):
    """How the polygons of one page fit its image."""

    findings: tuple[Finding, ...] = ()
    best_factor: float = 1  # of all enlargements of the polygons, this one has the highest gain
    gain_of_factor: float = 0
    gain_per_mille: float = 0  # the gain if the coordinates go from 0 to 1000
    may_be_percent: bool = False  # whether all coordinates are at most 100, though the image is much larger


def check_coordinates(
    polygons: np.ndarray, is_ignored: np.ndarray, image: Any, content: object, is_turned: bool, is_training: bool
) -> Fit:
    """`content` is the image's file. `is_turned` says whether the decoder has obeyed its EXIF orientation."""
    height, width = image.shape[:2]
    is_finite = np.isfinite(polygons).all(axis=(1, 2))
    is_text = is_finite & ~is_ignored
    # Tiny polygons may count as ignored only because their scale is wrong. So then we judge all polygons.
    texts = polygons[is_text] if is_text.any() else polygons[is_finite]
    if len(texts) == 0:
        return Fit()
    if 0 < texts.max() <= _SLACK and min(width, height) > _MAX_PIXELS_OUTSIDE:
        return Fit((_wrong_range(1, width, height),))

    may_be_percent = bool(texts.max() <= PERCENT * _SLACK and min(width, height) >= 2 * PERCENT)
    findings = tuple(_check_inside(polygons, is_text, width, height, is_training))
    if not is_gray_or_color_image(image) or not is_text.any():
        return Fit(findings, may_be_percent=may_be_percent)
    edges = EdgeMap(image)
    if finding := _find_wrong_orientation(texts, image, edges, content, is_turned):
        return Fit((finding,))
    is_wide_or_high = max(width, height) >= 2 * PERCENT
    if is_wide_or_high and _gain_in_range(PERCENT, texts, edges) > _GAIN_FOR_A_KNOWN_MISTAKE:
        return Fit((_wrong_range(PERCENT, width, height),))
    # On a smaller image, such coordinates would pass the edge.
    gain_per_mille = _gain_in_range(_PER_MILLE, texts, edges) if max(width, height) > _PER_MILLE else 0
    factor, gain = _find_best_factor(texts, edges)
    if gain > STRONG_GAIN:
        detail = f"they hold {gain:.1f} times as many edges if they are enlarged {factor:.2g} times"
        findings += (Finding(NOTICE, MAY_MISS_TEXT, detail, ENLARGED_FIX),)
    return Fit(findings, factor, gain, gain_per_mille, may_be_percent)


def _are_inside(polygons: np.ndarray, width: int, height: int) -> np.ndarray:
    margin = _MAX_PIXELS_OUTSIDE
    return Bounds(polygons).within(-margin, -margin, width + 2 * margin, height + 2 * margin)


def _check_inside(
    polygons: np.ndarray, is_text: np.ndarray, width: int, height: int, is_training: bool
) -> list[Finding]:
    is_outside = ~_are_inside(polygons, width, height) & is_text
    if not is_outside.any():
        return []
    numbers = some_of((np.flatnonzero(is_outside) + 1).tolist())
    right, bottom = polygons[is_text].max(axis=(0, 1))
    detail = f"numbers {numbers} pass the edge of {width}x{height}. The polygons reach x={right:g} and y={bottom:g}"
    centers = polygons[is_outside].mean(axis=1, keepdims=True)
    is_near = _are_inside(centers, width, height).all()
    effect = NOTICE if is_near and not is_training else ALTERED  # evaluation takes the polygons as they are
    fix = (
        "Redraw them. If all polygons of a page are misplaced, they were drawn on an image of another size. "
        "Then use that image, or scale the coordinates."
    )
    return [Finding(effect, "polygons outside the image", detail, fix)]


def _wrong_range(end: int, width: int, height: int) -> Finding:
    detail = f"they go from 0 to {end}, but the image has {width}x{height} pixels"
    fix = "Write them in pixels: multiply x by the image's width and y by its height"
    if end > 1:
        fix += f", and divide both by {end}"
    return Finding(LOST, WRONG_SCALE, detail, f"{fix}.")


def _gain_in_range(end: int, polygons: np.ndarray, edges: EdgeMap) -> float:
    """The gain if the coordinates go from 0 to `end` across the image."""
    if polygons.max() > end * _SLACK:
        return 0
    in_pixels = polygons * (edges.width / end, edges.height / end)
    return edges.score(in_pixels) / edges.score(polygons)


def _find_best_factor(polygons: np.ndarray, edges: EdgeMap) -> tuple[float, float]:
    """The factor and its gain.

    If the image was shrunk after it was labeled, polygons pass its edge. If it was enlarged, only this shows it.
    """
    extent = np.maximum(1, polygons.max(axis=(0, 1)))
    largest_factor = _SLACK * min(edges.width / extent[0], edges.height / extent[1])
    scores = {factor: edges.score(polygons * factor) for factor in _FACTORS if factor <= largest_factor}
    scores[1] = edges.score(polygons)
    best = max(scores, key=scores.__getitem__)
    return best, scores[best] / scores[1]


def _find_wrong_orientation(
    polygons: np.ndarray, image: np.ndarray, edges: EdgeMap, content: object, is_turned: bool
) -> Finding | None:
    header = read_header(content) if isinstance(content, bytes) else None
    orientation = orientation_in_exif(header.exif) if header else UPRIGHT
    if orientation == UPRIGHT:
        return None
    to_other_view = _INVERSE_ORIENTATIONS.get(orientation, orientation) if is_turned else orientation
    other_edges = EdgeMap(turn(image, to_other_view))
    if not _are_inside(polygons, other_edges.width, other_edges.height).all():
        return None
    fits_now = _are_inside(polygons, edges.width, edges.height).all()
    needed_gain = _GAIN_FOR_A_KNOWN_MISTAKE if fits_now else _MIN_GAIN_TO_FIT
    if other_edges.score(polygons) <= needed_gain * edges.score(polygons):
        return None
    if is_turned:
        detail = f"they fit the stored pixels, but the image is turned by its EXIF orientation {orientation}"
        fix = "Set ignore_orientation: true in DecodeImage, or remove the EXIF orientation from these files."
    else:
        detail = f"they fit the image only after it is turned by its EXIF orientation {orientation}"
        fix = "Remove ignore_orientation from DecodeImage."
    return Finding(LOST, "polygons drawn in another orientation", detail, fix)
