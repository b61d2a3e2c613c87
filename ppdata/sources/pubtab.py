"""PubTabNet's layout: on each line the JSON of a table."""

import json
from pathlib import Path

from ppdata.context import Context, Sample
from ppdata.errors import BadSample
from ppdata.sources.images import ImageStore
from ppdata.sources.lines import Lines
from ppdata.textfile import read_utf8

_FORMAT = 'Write {"filename": ..., "html": {"structure": {"tokens": [...]}, "cells": [...]}} on one line.'


class PubTabFile(Lines):
    keys = ("image", "img_path", "filename", "file_name", "cells", "structure")

    def __init__(self, path: Path, images: ImageStore, encoding: str) -> None:
        super().__init__(str(path), read_utf8(path, encoding))
        self._images = images

    def read(self, index: int, context: Context) -> Sample:
        try:
            entry = json.loads(self.line(index))
            table = {"cells": entry["html"]["cells"], "structure": entry["html"]["structure"]["tokens"]}
            path = self._images.path_of(name := entry["filename"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise BadSample("malformed line", f"{type(error).__name__}: {error}", _FORMAT) from None
        return table | {"img_path": path, "filename": path, "file_name": name, "image": self._images.read(path)}

    def label(self, index: int) -> list[str]:
        return self.read(index, Context(0))["structure"]
