"""Samples that each have a folder, with an image and its text."""

import os
from pathlib import Path
from zlib import crc32

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.base.text_files import read_text
from ppdata.sources.base import Source
from ppdata.sources.storage.images import ImageStore, read_file
from ppdata.sources.storage.tree import walk


class SampleFolders(Source):
    """Every folder under `root` that has a file called `image_name` or `text_name`. The whole text is the label.

    A folder with only one of the two files counts too, so that it is reported as a bad sample.
    """

    def __init__(self, root: Path, image_name: str, text_name: str, encoding: str) -> None:
        self.name = str(root)
        self._root = os.path.join(root.absolute(), "")  # it ends with a separator
        self._files = ImageStore(root)
        self._image_name = image_name
        self._text_name = text_name
        self._encoding = encoding
        folders = [folder for folder, _, files in walk(root.absolute()) if image_name in files or text_name in files]
        if not folders:
            raise DataError(f"No folder under {root.absolute()} has {image_name} or {text_name}. Check data_dir.")
        relative_paths = [os.fsencode(folder[len(self._root) :]) for folder in folders]
        # We keep them in an array, since workers would copy each Python string that they touch.
        self._folders = np.array(relative_paths)

    def __len__(self) -> int:
        return len(self._folders)

    def read(self, index: int, context: Context) -> Record:
        path = os.path.join(self.locate(index), self._image_name)
        label = self.label(index)
        image = self._files.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def label(self, index: int) -> str:
        path = os.path.join(self.locate(index), self._text_name)
        try:
            return read_text(path, self._encoding, content=read_file(path))
        except OSError as error:
            raise BadSample("missing text", f"{path}: {error.strerror}", "Add it, or remove the folder.") from None
        except DataError as error:
            raise BadSample("undecodable label", str(error).rstrip(".")) from None

    def locate(self, index: int) -> str:
        return self._root + os.fsdecode(self._folders[index])

    def fingerprint(self, state_version: int) -> int:
        return crc32(self._folders.tobytes())
