"""Tables in PubTabNet's layout."""

import json

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.samples import Record
from ppdata.sources.image_list import ImageList
from ppdata.sources.storage.files import Location
from ppdata.sources.storage.images import ImageStore

_FIX = 'Write {"filename": ..., "html": {"structure": {"tokens": [...]}, "cells": [...]}} on one line.'


class PubTabFile(ImageList):
    """Each line is the JSON of one table: the image's name, the HTML tokens of its structure, and its cells."""

    keys = ("image", "img_path", "filename", "file_name", "cells", "structure")

    def __init__(self, path: Location, images: ImageStore, encoding: str) -> None:
        super().__init__(str(path), images.label_file_chunks(path, encoding))
        self.encoding = encoding
        self._images = images

    def read(self, index: int, context: Context) -> Record:
        table = self._table(index)
        path = self._images.path_of(table["file_name"])
        image = self._images.read(path, context.image_bytes_wanted)
        return table | {"img_path": path, "filename": path, "image": image}

    def label(self, index: int) -> list[str]:
        return self._table(index)["structure"]

    def listed_name(self, index: int) -> str:
        return self._table(index)["file_name"]

    def _table(self, index: int) -> Record:
        try:
            entry = json.loads(self.line(index))
            html = entry["html"]
            return {
                "file_name": str(entry["filename"]),
                "cells": html["cells"],
                "structure": html["structure"]["tokens"],
            }
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise BadSample("malformed line", f"{type(error).__name__}: {error}", _FIX) from None
