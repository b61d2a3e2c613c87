"""PGNet's label files."""

from contextlib import suppress

from ppdata.base.context import Context
from ppdata.base.samples import Record
from ppdata.sources.label_file import LabelFile

_NUMBER_START = len("rgb/img")
_MAX_NUMBER = 2**63 - 1


class NumberedPages(LabelFile):
    """A label file whose records also have `img_id`. With it, PGNet's metric finds a page's file in Total-Text.

    The line `rgb/img605.jpg` has the number 605. As in PaddleOCR, a path of another form has the number 0.
    """

    keys = (*(LabelFile.keys or ()), "img_id")

    def read(self, index: int, context: Context) -> Record:
        record = super().read(index, context)
        before_the_dot, _, _ = self.listed_name(index).partition(".")
        record["img_id"] = 0
        with suppress(ValueError):
            number = int(before_the_dot[_NUMBER_START:])
            if abs(number) <= _MAX_NUMBER:
                record["img_id"] = number
        return record
