"""Printed formulas, listed in the pickle of LaTeX-OCR."""

import json
from pathlib import Path

from ppdata.base.context import Context
from ppdata.base.errors import DataError
from ppdata.base.samples import Record
from ppdata.sources.lines import Lines
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.pickles import read_pickle


class LatexPickle(Lines):
    """The pickle is a dict from (width, height) to a list of (formula, image name).

    We keep each sample as a line of JSON, since workers would copy every Python object that they touch.
    """

    def __init__(self, path: Path, images: ImageStore) -> None:
        self._images = images
        lines = []
        try:
            for (width, height), samples in read_pickle(path).items():
                for formula, name in samples:
                    lines.append(json.dumps([str(formula), str(name), int(width), int(height)]).encode())
        except (AttributeError, TypeError, ValueError):
            raise DataError(f"{path}: expected a dict from (width, height) to a list of (formula, image).") from None
        super().__init__(str(path), [b"\n".join(lines)])

    def read(self, index: int, context: Context) -> Record:
        label, name, _, _ = json.loads(self.line(index))
        path = self._images.path_of(name)
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def listed_size(self, index: int) -> tuple[int, int]:
        _, _, width, height = json.loads(self.line(index))
        return height, width
