"""Writing the JSON lines from which PaddleFormers fine-tunes PaddleOCR-VL."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from ppdata.base.errors import BadSample
from ppdata.commands.convert.names import without_suffix
from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.commands.convert.writers.folder import FolderWriter
from ppdata.commands.convert.writers.json_lines import LABEL_FILE, json_line
from ppdata.commands.convert.writers.label_file import LabelFileWriter
from ppdata.commands.convert.writers.lines import LinesWriter
from ppdata.imaug.det.pages import is_page_label
from ppdata.pixels.codecs.decode import decode_image, image_size
from ppdata.sources.vl.conversations import MESSAGES, conversation_of, new_entry, safe_name
from ppdata.sources.vl.images import PixelLimits, count_tokens, find_misreading
from ppdata.sources.vl.prompts import task_of


class VLLines(LinesWriter):
    """What a folder and a single file have in common."""

    layout = MESSAGES

    def line_of(self, path: str, image: LabeledImage) -> str:
        if task_of(image.prompt) is not None and is_page_label(image.label):
            raise BadSample("a page with polygons", fix="Add --crops, so that each polygon becomes a sample.")
        entry = new_entry(safe_name(path), image.prompt, image.label, self.layout)
        conversation_of(entry)  # this refuses what PaddleFormers would skip
        return json_line(entry)

    def check(self, image: LabeledImage) -> None:
        super().check(image)
        count_tokens(*image_size(image.content), PixelLimits())


class VLFolderWriter(VLLines, FolderWriter):
    label_file = LABEL_FILE

    def check(self, image: LabeledImage) -> None:
        super().check(image)
        find_misreading(image.content)  # if this raises an error, then `write` would

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        super().write(draft, map(_as_a_person_sees_it, images))


class VLFileWriter(VLLines, LabelFileWriter):
    def check(self, image: LabeledImage) -> None:
        super().check(image)
        if cause := find_misreading(image.content):
            fix = "Give a folder as the target, with --to paddleocr-vl. Then the image is corrected."
            raise BadSample("the model would see another picture", cause, fix)


def _as_a_person_sees_it(image: LabeledImage) -> LabeledImage:
    if find_misreading(image.content) is None:
        return image
    _, content = cv2.imencode(".png", decode_image(image.content, "BGR"))
    return image._replace(name=f"{without_suffix(image.name)}.png", content=content.tobytes())


WRITER = VLFolderWriter
FILE_WRITER = VLFileWriter
