"""The base class of the writers that give each image one line of a text file."""

from ppdata.commands.convert.writers.base import LabeledImage, Writer
from ppdata.sources.label_file import label_line


class LinesWriter(Writer):
    """It writes the lines of a label file. A subclass may write another kind of line."""

    def line_of(self, path: str, image: LabeledImage) -> str:
        """The line without its line break. Raises `BadSample` if no line can hold the path or the label."""
        return label_line(path, image.label)
