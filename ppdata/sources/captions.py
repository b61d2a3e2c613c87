"""CROHME's layout: `<split>/caption.txt` has a name and then tokens, and `<split>/<name>.bmp` is the image."""

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, suggest
from ppdata.base.samples import Sample
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.lines import Lines
from ppdata.sources.storage.archive import Archive

_CAPTIONS = "caption.txt"
_SUFFIXES = (".bmp", ".png", ".jpg", ".jpeg", "", ".BMP", ".PNG", ".JPG", ".JPEG")


class Captions(Lines):
    keys = ("image", "label", "img_path", "filename", "name")

    def __init__(self, archive: Archive, split: str, encoding: str) -> None:
        self._archive = archive
        self._folder = _find_split(archive, split)
        name = f"{archive.path}/{self._folder}{_CAPTIONS}"
        try:
            content = archive.read(self._folder + _CAPTIONS)
        except BadSample as problem:
            raise DataError(str(problem)) from None
        super().__init__(name, utf8_chunks(name, encoding, content=content))
        self.skip_header(lambda line: any(map(str.isdigit, _split(line)[0])) or bool(self._find(_split(line)[0])))

    def read(self, index: int, context: Context) -> Sample:
        name, label = _split(self.line(index))
        member = self._find(name)
        path = f"{self._archive.path}/{member or self._folder + name + '.bmp'}"
        if member is None:
            raise BadSample("missing image", path, "Put it there or in img/, as BMP, PNG or JPEG.")
        image = self._archive.read(member, context.image_bytes_wanted)
        return {"img_path": path, "filename": path, "name": name, "label": label, "image": image}

    def label(self, index: int) -> str:
        return _split(self.line(index))[1]

    def _find(self, name: str) -> str | None:
        candidates = (f"{self._folder}{place}{name}{suffix}" for suffix in _SUFFIXES for place in ("", "img/"))
        return next((candidate for candidate in candidates if candidate in self._archive.names), None)


def _split(line: str) -> list[str]:
    return [*line.split(maxsplit=1), "", ""][:2]


def _find_split(archive: Archive, split: str) -> str:
    folders = sorted(name.removesuffix(_CAPTIONS) for name in archive.names if f"/{name}".endswith(f"/{_CAPTIONS}"))
    if f"{split}/" in folders:
        return f"{split}/"
    matches = [folder for folder in folders if folder.endswith(f"/{split}/")]
    if len(matches) > 1:
        raise DataError(f"{archive.path} has {' and '.join(matches)}. Set `split` to one of these whole paths.")
    if not matches:
        hint = suggest(split, [folder.rstrip("/").rpartition("/")[2] for folder in folders]) if folders else ""
        raise DataError(f"{archive.path} has no {split}/{_CAPTIONS}. Check data_dir and split. {hint}".rstrip())
    return matches[0]
