"""Cutting the words out of a page."""

from typing import NamedTuple

import cv2
import numpy as np

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_SIDE
from ppdata.base.samples import Sample
from ppdata.commands.check.coordinates import MAY_MISS_TEXT, WRONG_SCALE, check_coordinates
from ppdata.commands.convert.start_corners import StartCorner, Word, is_tall, oriented_outlines
from ppdata.imaug.det.pages import Bounds
from ppdata.pixels.codecs.decode import decode_image, image_size
from ppdata.pixels.codecs.headers import is_too_large
from ppdata.pixels.kernels.polygons import are_doubtful, without_padding
from ppdata.sources.exports.records import NO_TEXT

_PLACEHOLDERS = ("", NO_TEXT, "待识别")  # the last is PPOCRLabel's, and means "to be recognized"
_MIN_SHARE_ON_THE_PAGE = 0.5  # with less, the crop would not show the text of its label


class Crop(NamedTuple):
    number: int  # of its polygon on the page, from 1
    pixels: np.ndarray
    text: str


def cut_crops(content: bytes, page: Sample, start_corner: StartCorner, context: Context) -> list[Crop]:
    """`page` has what `DetLabelEncode` writes. Each polygon that gives no crop gets a note in `context`."""
    words = _words_of(page, context)
    pixels = _decode_as_labeled(content, words, context)
    _check_scale(page, pixels, context)
    outlines, notes = oriented_outlines(words, start_corner)
    context.notes += tuple(notes)
    crops = []
    for word, outline in zip(words, outlines, strict=True):
        if is_too_large(*outline.size):
            raise BadSample("polygon too large", f"number {word.number} is over {MAX_SIDE:,} pixels long", "Redraw it.")
        crop = outline.cut_from(pixels)
        if is_tall(outline) and not word.is_one_character:
            crop = np.rot90(crop)
            fix = "A text that runs upward is now upside down. Start such a polygon where its text starts."
            context.notes += (Note("tall crops were turned, as in PaddleOCR", f"polygon {word.number}", fix),)
        crops.append(Crop(word.number, crop, word.text))
    return crops


def check_polygons_touch_the_page(content: bytes, page: Sample) -> None:
    height, width = image_size(content)
    is_outside = ~Bounds(page["polys"]).touch(0, 0, width, height) & ~page["ignore_tags"]
    if is_outside.any():
        index = int(is_outside.argmax())
        raise _outside_the_image(index + 1, page["polys"][index], content)


def _check_scale(page: Sample, pixels: np.ndarray, context: Context) -> None:
    """Polygons on a wrong scale give crops that do not show their text. Nothing can tell that from the crops later."""
    if page["ignore_tags"].all():
        return
    # The orientation is already settled, so the image's file is not needed.
    fit = check_coordinates(page["polys"], page["ignore_tags"], pixels, content=None, is_turned=True, is_training=True)
    for finding in fit.findings:
        if finding.reason == WRONG_SCALE:
            raise BadSample(finding.reason, finding.detail, finding.fix)
        if finding.reason == MAY_MISS_TEXT:
            context.notes += (Note(f"pages have {MAY_MISS_TEXT}", finding.detail, finding.fix),)


def _words_of(page: Sample, context: Context) -> list[Word]:
    words = []
    is_doubtful = are_doubtful(page["polys"])
    for index, text in enumerate(page["texts"]):
        detail = f"polygon {index + 1}"
        has_text = isinstance(text, str | int | float) and str(text).strip() not in _PLACEHOLDERS
        if page["ignore_tags"][index]:
            context.notes += (Note("polygons are ignored, so they gave no crop", detail, ""),)
        elif not has_text:
            context.notes += (Note("polygons have no text, so they gave no crop", detail, "Type their texts."),)
        elif is_doubtful[index]:
            reason = "polygons have no area or cross themselves, so they gave no crop"
            context.notes += (Note(reason, detail, "Redraw them."),)
        else:
            words.append(Word(index + 1, without_padding(page["polys"][index]), str(text)))
    return words


def _decode_as_labeled(content: bytes, words: list[Word], context: Context) -> np.ndarray:
    """Some tools show a photo without its EXIF orientation. Polygons that fit only that picture prove it."""
    outside = _words_outside(words, *image_size(content))
    if not outside:
        return decode_image(content, "BGR")
    if _words_outside(words, *image_size(content, orient=False)):
        raise _outside_the_image(outside[0].number, outside[0].polygon, content)
    detail = f"polygon {outside[0].number} fits only the stored pixels"
    fix = "To train a detector on such a page, remove its orientation tag."
    context.notes += (Note("pages were cut without their EXIF orientation", detail, fix),)
    return decode_image(content, "BGR", orient=False)


def _words_outside(words: list[Word], height: int, width: int) -> list[Word]:
    return [word for word in words if _share_inside(word.polygon, height, width) < _MIN_SHARE_ON_THE_PAGE]


def _share_inside(polygon: np.ndarray, height: int, width: int) -> float:
    """Moving the outer points onto the page's edge is close enough to cutting the polygon there."""
    inside = polygon.clip(0, np.array([width, height], np.float32))
    return cv2.contourArea(inside) / max(cv2.contourArea(polygon), 1e-6)


def _outside_the_image(number: int, polygon: np.ndarray, content: bytes) -> BadSample:
    height, width = image_size(content)
    fix = "Redraw it, or use the image that was labeled."
    if _share_inside(polygon, *image_size(content, orient=False)) >= _MIN_SHARE_ON_THE_PAGE:
        fix = "It fits the image without its EXIF orientation. If it was labeled so, remove that tag from the image."
    return BadSample("polygons outside the image", f"number {number}, on an image of {width}x{height}", fix)
