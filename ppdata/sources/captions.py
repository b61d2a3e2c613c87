"""Formulas in CROHME's layout."""

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, suggest
from ppdata.base.samples import Record
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.lines import Lines
from ppdata.sources.storage.archive import Archive

_CAPTION_FILE = "caption.txt"
_SUFFIXES = (".bmp", ".png", ".jpg", ".jpeg", "", ".BMP", ".PNG", ".JPG", ".JPEG")
_IMAGE_FOLDERS = ("", "img/")  # relative to the caption file


class Captions(Lines):
    """One split of a zip or a folder.

    Each line of `<split>/caption.txt` has a name and then the formula's tokens, such as `18_em_0 x ^ { 2 }`.
    The image is `<split>/<name>.bmp`. It may also be a PNG or a JPEG, and it may be in `<split>/img/`.
    """

    keys = ("image", "label", "img_path", "filename", "name")

    def __init__(self, archive: Archive, split: str, encoding: str) -> None:
        self._archive = archive
        self._folder = _find_split_folder(archive, split)
        name = f"{archive.path}/{self._folder}{_CAPTION_FILE}"
        try:
            content = archive.read(self._folder + _CAPTION_FILE)
        except BadSample as problem:
            raise DataError(str(problem)) from None
        super().__init__(name, utf8_chunks(name, encoding, content=content))
        self.skip_header(self._is_sample)

    def read(self, index: int, context: Context) -> Record:
        name, label = _name_and_label(self.line(index))
        file = self._find_image(name)
        if file is None:
            expected_path = f"{self._archive.path}/{self._folder}{name}.bmp"
            raise BadSample("missing image", expected_path, "Put it there or in img/, as BMP, PNG or JPEG.")
        path = f"{self._archive.path}/{file}"
        image = self._archive.read(file, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "name": name, "label": label, "image": image}

    def label(self, index: int) -> str:
        _, label = _name_and_label(self.line(index))
        return label

    def _is_sample(self, line: str) -> bool:
        """The name of a sample has a digit or an image. A header, such as `name caption`, has neither."""
        name, _ = _name_and_label(line)
        has_digit = any(character.isdigit() for character in name)
        return has_digit or self._find_image(name) is not None

    def _find_image(self, name: str) -> str | None:
        for suffix in _SUFFIXES:
            for image_folder in _IMAGE_FOLDERS:
                file = f"{self._folder}{image_folder}{name}{suffix}"
                if file in self._archive.names:
                    return file
        return None


def _name_and_label(line: str) -> list[str]:
    parts = line.split(maxsplit=1)
    while len(parts) < 2:
        parts.append("")
    return parts


def _find_split_folder(archive: Archive, split: str) -> str:
    """The folder may be at any depth. For the split `train`, the result may be `data/train/`."""
    caption_files = [name for name in archive.names if name == _CAPTION_FILE or name.endswith(f"/{_CAPTION_FILE}")]
    folders = sorted(name.removesuffix(_CAPTION_FILE) for name in caption_files)
    if f"{split}/" in folders:
        return f"{split}/"
    matches = [folder for folder in folders if folder.endswith(f"/{split}/")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise DataError(f"{archive.path} has {' and '.join(matches)}. Set `split` to one of these whole paths.")
    message = f"{archive.path} has no {split}/{_CAPTION_FILE}. Check data_dir and split."
    if folders:
        known_splits = [folder.rstrip("/").split("/")[-1] for folder in folders]
        message += f" {suggest(split, known_splits)}"
    raise DataError(message)
