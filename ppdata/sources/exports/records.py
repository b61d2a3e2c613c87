"""What the reader of every format gives: one `Annotation` for each image."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

Points = list[list[float]]  # each point is [x, y]

IGNORED_TEXT = "###"  # PaddleOCR does not train on a polygon with this text
# A label has this for a region whose text nobody typed. A detector trains on it, but it gives no crop.
NO_TEXT = "<no text>"


class Region(NamedTuple):
    """The outline of one text on a page."""

    points: Points
    text: str | None  # None if nobody typed a text, or if the text is the tool's placeholder
    is_ignored: bool = False  # whether the format marks it as unreadable, or as not to be trained on
    other_keys: Mapping[str, object] | None = None  # keys that PaddleOCR's label keeps, such as `key_cls`


class Annotation(NamedTuple):
    """One image's label. A reader only reports what the file says. It does not look for the image, or open it."""

    image_name: str  # as the file has it. It may be a path on another machine, or have no suffix.
    label: str | list[Region]  # the text of a word or a line, or the regions of a page
    folders: tuple[Path, ...]  # where the format normally keeps the image, with the likeliest folder first
    stated_size: tuple[int, int] | None = None  # the image's width and height, if the file gives them
    image_bytes: bytes | None = None  # the image's file, if the annotation holds a copy of it
    other_names: tuple[str, ...] = ()  # further names that the image may have, such as its name before an upload
    has_relative_points: bool = False  # whether x and y go from 0 to 1, and so fit the image at any size
    other_classes: tuple[str, ...] = ()  # the class of each shape that was left out because it is no text


class Entry(NamedTuple):
    """One image in an export. It is parsed only when it is read, so a malformed one is just one bad sample."""

    location: str  # where a person finds it, such as `export.json:task 12`
    parse: Callable[[], Annotation]  # this raises `BadSample`, or `LeftOut`
    subset: str = ""  # such as `train` or `val`, if the export says which set the image belongs to


class LeftOut(Exception):
    """The export itself says that this image is not for training. The message is the reason, in a few words.

    An example is a task that nobody has labeled yet. Such images are counted, and they are no error.
    """


def corners_of_box(left: float, top: float, right: float, bottom: float) -> Points:
    """The corners go clockwise from the top left."""
    return [[left, top], [right, top], [right, bottom], [left, bottom]]
