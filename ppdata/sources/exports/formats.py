"""The table of all formats, and telling which of them an input has.

`ppdata --help` imports this module. So a format's own module is imported only when an input is read.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ppdata.base.errors import ConfigError, DataError

if TYPE_CHECKING:
    from ppdata.sources.exports.input import Format, Input

# Each format's name for --from, and its module in this folder. The order does not matter.
MODULE_BY_FORMAT: dict[str, str] = {
    # Labeling tools
    "ppocrlabel": "ppocrlabel",
    "labelme": "labelme",
    "x-anylabeling": "xanylabeling",
    "label-studio": "label_studio",
    "cvat": "cvat",
    "coco": "coco",
    #
    # Public datasets and other libraries
    "doctr": "doctr",
    "easyocr": "easyocr",
    "huggingface": "huggingface",
    "iam": "iam",
    "icdar": "icdar",
    "mjsynth": "mjsynth",
    "mmocr": "mmocr",
    "tesstrain": "tesstrain",
    "trdg": "trdg",
}
# Python raises one of these if a file does not have the form that its reader expects.
ERRORS_OF_MALFORMED_INPUT = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def format_named(name: str) -> "Format":
    return import_module(f"ppdata.sources.exports.{MODULE_BY_FORMAT[name]}").FORMAT


def find_format(given: "Input") -> "Format | None":
    """The one format that recognizes the input, or None. If several do, this is an error."""
    formats = [format_named(name) for name in MODULE_BY_FORMAT]
    fitting = [format for format in formats if _recognizes(format, given)]
    if len(fitting) > 1:
        titles = " and ".join(format.title for format in fitting)
        options = " or ".join(f"--from {format.name}" for format in fitting)
        raise ConfigError(f"{given.path} fits several formats: {titles}. Choose one, with {options}.")
    return fitting[0] if fitting else None


def describe(error: Exception) -> str:
    """What one of `ERRORS_OF_MALFORMED_INPUT` tells a user."""
    return f"no key {error}" if isinstance(error, KeyError) else str(error).rstrip(".")


def _recognizes(format: "Format", given: "Input") -> bool:
    try:
        return format.recognizes(given)
    except (*ERRORS_OF_MALFORMED_INPUT, DataError):  # a file that the format cannot read is not in that format
        return False
