"""A file of PaddleFormers' JSON lines, as a source."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.base.text_files import utf8_chunks
from ppdata.base.urls import is_url
from ppdata.sources.image_list import ImageList
from ppdata.sources.storage.files import Location
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.relative_paths import RelativePaths
from ppdata.sources.vl.conversations import (
    Conversation,
    conversation_of,
    image_names_in,
    parse_entry,
    rename_images,
    safe_name,
)
from ppdata.sources.vl.images import PixelLimits

SUFFIXES = (".jsonl", ".json")  # PaddleFormers reads both as JSON lines
_KEYS_OF_A_CONVERSATION = re.compile(r"""["'](text_info["']\s*:|messages["']\s*:\s*\[\s*\{\s*["'](role|content)["'])""")


def is_vl_file(path: Path, encoding: str) -> bool:
    """This looks only for the keys, so that a file with malformed lines is still known."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    start = next(utf8_chunks(path, encoding), b"").decode()
    return _KEYS_OF_A_CONVERSATION.search(start) is not None


class VLFile(ImageList):
    """Each line is one conversation. Its record has the first image, the first prompt, and that prompt's answer.

    With `needs_one_pair`, a line with several images or answers is a bad sample.
    """

    keys = ("image", "label", "prompt", "img_path", "filename")
    copy_keeps_paths = False

    def __init__(
        self, path: Location, images: ImageStore, encoding: str, limits: PixelLimits, needs_one_pair: bool
    ) -> None:
        super().__init__(str(path), images.label_file_chunks(path, encoding))
        self.encoding = encoding
        self.limits = limits
        self._images = images
        self._needs_one_pair = needs_one_pair
        first_line = self.line(0).strip()
        if first_line == "{" or first_line.startswith("["):
            raise DataError(
                f"{self.locate(0)}: this is a JSON list, or indented JSON. "
                "PaddleFormers needs each sample as one JSON object on a line of its own, with no comma after it."
            )

    def conversation(self, index: int) -> Conversation:
        conversation = conversation_of(parse_entry(self.line(index)))
        if self._needs_one_pair:
            conversation.check_is_one_pair()
        return conversation

    def read(self, index: int, context: Context) -> Record:
        conversation = self.conversation(index)
        turn = conversation.turns[0]
        path = self._images.path_of(conversation.images[0])
        image = self._images.read(path, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "image": image, "prompt": turn.prompt, "label": turn.answer}

    def read_image(self, name: str) -> bytes:
        return self._images.read(self._images.path_of(name))

    def label(self, index: int) -> str:
        return self.conversation(index).turns[0].answer

    def listed_names(self, index: int) -> list[str]:
        names = image_names_in(parse_entry(self.line(index)))
        if not names:
            raise BadSample("no image")
        return names

    def listed_name(self, index: int) -> str:
        return self.listed_names(index)[0]

    def image_paths(self, index: int) -> list[str]:
        return [self._images.path_of(name) for name in self.listed_names(index)]

    def only_we_find(self, name: str, folder: Path) -> bool:
        """Whether the image is there, but PaddleFormers would miss it if a file in `folder` had this path.

        It has no data_dir and no strip_prefix. It joins the path to the file's folder, and changes nothing in it.
        """
        path = self._images.path_of(name)
        if is_url(name) or not os.path.isfile(path):
            return False
        their_path = os.path.join(folder, name)
        return name.startswith("http") or not (os.path.isfile(their_path) and os.path.samefile(their_path, path))

    def write_copy(self, path: Path, indices: Iterable[int], target: Path | None = None) -> None:
        """PaddleFormers reads only UTF-8, and its paths start at the file's folder. So some paths may change."""
        folder = (target or path).parent.resolve()
        has_moved = folder != Path(self.name).parent.resolve()
        relative_paths = RelativePaths(folder)

        def new_name_of(name: str) -> str:
            image_path = self._images.path_of(name)
            if is_url(image_path):
                return image_path
            is_relative = not PureWindowsPath(name).anchor  # this knows the absolute paths of all systems
            if (has_moved and is_relative) or self.only_we_find(name, folder):
                return safe_name(relative_paths.path_to(image_path))
            return name

        with path.open("w", encoding="utf-8", newline="\n") as file:
            for line in self.with_header(indices):
                with suppress(BadSample):  # a malformed line is kept, so that `check` can report it
                    entry = parse_entry(line)
                    old_names = image_names_in(entry)
                    rename_images(entry, new_name_of)
                    if image_names_in(entry) != old_names:
                        line = json.dumps(entry, ensure_ascii=False)
                file.write(f"{line}\n")
