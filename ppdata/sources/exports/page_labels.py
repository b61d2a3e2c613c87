"""From the regions of an annotation to PaddleOCR's label for a page."""

import json

import numpy as np

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_COORDINATE
from ppdata.pixels.codecs.decode import image_size
from ppdata.pixels.codecs.headers import read_header
from ppdata.pixels.codecs.orientation import UPRIGHT, orientation_in_exif, turn
from ppdata.sources.exports.records import IGNORED_TEXT, NO_TEXT, Annotation, Region

_MIN_POINTS = 3
_DECIMALS = 2


def page_label(regions: list[Region], matrix: np.ndarray | None = None) -> str:
    """`matrix` has 2 rows and 3 columns. It takes the points of the regions to the image's pixels."""
    entries = []
    for number, region in enumerate(regions, start=1):
        points = _checked_points(region, number)
        if matrix is not None:
            points = (points @ matrix[:, :2].T + matrix[:, 2]).round(_DECIMALS)
        are_whole_numbers = (points % 1 == 0).all()
        if are_whole_numbers:  # so that the label says 20, and not 20.0
            points = points.astype(int)
        entry = {"transcription": _transcription(region, number), "points": points.tolist()}
        other_keys = {key: value for key, value in (region.other_keys or {}).items() if key not in entry}
        entries.append(entry | other_keys)
    return json.dumps(entries, ensure_ascii=False)


def matrix_to_pixels(annotation: Annotation, content: bytes, context: Context) -> np.ndarray | None:
    """The matrix that fits the points to the image as the loader shows it. It is None if they fit already."""
    has_stated_size = annotation.stated_size is not None and min(annotation.stated_size) > 0
    if not has_stated_size and not annotation.has_relative_points:
        return None
    height, width = image_size(content)
    stated_width, stated_height = annotation.stated_size if annotation.stated_size and has_stated_size else (0, 0)
    if not has_stated_size or (stated_width, stated_height) == (width, height):
        return _scaling(width, height) if annotation.has_relative_points else None

    # This takes the points to the range from 0 to 1.
    to_relative = np.eye(3) if annotation.has_relative_points else np.diag([1 / stated_width, 1 / stated_height, 1])
    sizes = f"the annotation says {stated_width}x{stated_height}, but the image has {width}x{height}"
    if _have_same_shape(stated_width, stated_height, width, height):
        if not annotation.has_relative_points:
            context.notes += (
                Note("images were resized after they were labeled", f"scaled the polygons, since {sizes}", "", 1),
            )
        return _scaling(width, height) @ to_relative
    is_sideways = _have_same_shape(stated_height, stated_width, width, height)
    orientation = _orientation(content)
    if is_sideways and image_size(content, orient=False) != (height, width) and orientation != UPRIGHT:
        detail = f"turned the polygons as the image's EXIF orientation says, since {sizes}"
        context.notes += (Note("images were labeled without their EXIF orientation", detail, "", 1),)
        return _scaling(width, height) @ _turning(orientation) @ to_relative
    if annotation.has_relative_points and not is_sideways:
        return _scaling(width, height)
    raise BadSample("image of another size", sizes, "Use the image that was labeled. This one is cut or turned.")


def _transcription(region: Region, number: int) -> str:
    if region.text is not None and not isinstance(region.text, str):
        raise BadSample("malformed annotation", f"the text of region {number} is {region.text!r:.100}, not a string")
    if region.is_ignored:
        return IGNORED_TEXT
    return region.text if region.text and not region.text.isspace() else NO_TEXT


def _checked_points(region: Region, number: int) -> np.ndarray:
    points = np.array(region.points, float)
    is_polygon = points.ndim == 2 and points.shape[1] == 2 and len(points) >= _MIN_POINTS
    if not is_polygon or not (np.abs(points) <= MAX_COORDINATE).all():
        detail = f"region {number} has the points {region.points!r:.120}"
        raise BadSample("malformed annotation", detail, f"Draw it with {_MIN_POINTS} or more points on the image.")
    return points


def _have_same_shape(width: float, height: float, other_width: float, other_height: float) -> bool:
    """Whether one size is the other one scaled. Each side may have been rounded by a pixel."""
    tolerance = max(width + height, other_width + other_height)
    return abs(width * other_height - other_width * height) <= tolerance


def _scaling(width: int, height: int) -> np.ndarray:
    return np.array([[width, 0, 0], [0, height, 0]], float)


def _orientation(content: bytes) -> int:
    header = read_header(content)
    return orientation_in_exif(header.exif) if header else UPRIGHT


def _turning(orientation: int) -> np.ndarray:
    """The 3x3 matrix that turns relative points as `turn` turns an image. A 2x2 image shows where its corners go."""
    turned = turn(np.array([[0, 1], [2, 3]], np.uint8), orientation)
    origin, x_end, y_end = (np.argwhere(turned == corner)[0, ::-1] for corner in range(3))
    return np.vstack([np.column_stack([x_end - origin, y_end - origin, origin]), [0, 0, 1]])
