"""Another tool's export, as a source whose labels have PaddleOCR's form."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, PpdataError
from ppdata.base.samples import Record
from ppdata.sources.base import Source
from ppdata.sources.exports.finding_images import ImageFinder, Wanted
from ppdata.sources.exports.formats import ERRORS_OF_MALFORMED_INPUT, describe
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.page_labels import matrix_to_pixels, page_label
from ppdata.sources.exports.records import Annotation, Entry, LeftOut
from ppdata.sources.storage.images import ImageStore

_MAX_CLASSES_SHOWN = 10


class Export(Source):
    """Gives a record for each entry of an export, except for those that the export itself leaves out.

    Each entry is parsed twice: at the start to find its image, and again when it is read. So no label and no
    embedded image stays in memory.
    """

    def __init__(self, format: Format, given: Input, data_dir: Path | None = None, strip_prefix: str = "") -> None:
        self.name = str(given.path)
        self.format = format
        self.left_out: Counter[str] = Counter()  # by the reason
        # Such an export is a label file too. Its images keep the names that it gives them.
        self.has_lines_with_tabs = _has_lines_with_tabs(given)
        self._images = ImageStore(given.folder)
        self._entries: list[Entry] = []
        wanted_by_index: dict[int, Wanted] = {}
        other_classes: Counter[str] = Counter()
        for entry in _list_entries(format, given):
            try:
                with _errors_as_bad_sample():
                    annotation = entry.parse()
                    wanted_by_index[len(self._entries)] = _wanted_image(annotation)
                    other_classes.update(annotation.other_classes)
            except LeftOut as reason:
                self.left_out[str(reason)] += 1
                continue
            except BadSample:
                pass  # it is reported when it is read
            self._entries.append(entry)

        self.notices = [f"Left out {count} images of {self.name}: {why}." for why, count in self.left_out.items()]
        if other_classes:
            commonest = ", ".join(
                f"{count} of {name!r}" for name, count in other_classes.most_common(_MAX_CLASSES_SHOWN)
            )
            self.notices.append(
                f"Left out {other_classes.total()} shapes of {self.name} that are no texts: {commonest}."
            )
        if not self._entries:
            raise DataError(" ".join([f"There are no {format.title} annotations in {self.name}.", *self.notices]))
        finder = ImageFinder(given.path, data_dir, strip_prefix)
        paths = finder.find_all(list(wanted_by_index.values()))
        self._path_by_index = dict(zip(wanted_by_index, paths, strict=True))
        self.notices += finder.notices

    def __len__(self) -> int:
        return len(self._entries)

    def locate(self, index: int) -> str:
        return self._entries[index].location

    def read(self, index: int, context: Context) -> Record:
        with _errors_as_bad_sample():
            annotation = self._entries[index].parse()
            _wanted_image(annotation)  # if this failed at the start, the entry has no path
        path = self._path_by_index[index]
        if isinstance(path, BadSample):
            raise BadSample(path.reason, path.detail, path.fix)
        image = self._images.read(path) if path else annotation.image_bytes or b""
        with _errors_as_bad_sample():
            label = annotation.label
            if isinstance(label, list):
                label = page_label(label, matrix_to_pixels(annotation, image, context))
            label.encode()  # JSON can hold half of a character, which no label file can
        if not path:  # this is not a file's path, even if a file has the image's name
            path = f"{self.locate(index)}/{_base_name(annotation.image_name)}"
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def label(self, index: int) -> str:
        """This does not open the image. So the texts are right, but the points may not fit the image yet."""
        with _errors_as_bad_sample():
            label = self._entries[index].parse().label
            return label if isinstance(label, str) else page_label(label)

    def image_name(self, index: int, record: Record) -> str:
        if self.has_lines_with_tabs:
            return self._entries[index].parse().image_name
        return f"images/{_base_name(record['img_path'])}"


def _has_lines_with_tabs(given: Input) -> bool:
    if not given.path.is_file() or given.path.suffix.lower() in (".json", ".xml"):
        return False
    return all("\t" in line for line in given.first_lines(given.path)[:1])


def _list_entries(format: Format, given: Input) -> list[Entry]:
    try:
        return list(format.entries(given))
    except PpdataError:
        raise
    except ERRORS_OF_MALFORMED_INPUT as error:
        raise DataError(f"{given.path} is not in the {format.title} format: {describe(error)}.") from None


@contextmanager
def _errors_as_bad_sample() -> Iterator[None]:
    try:
        yield
    except (*ERRORS_OF_MALFORMED_INPUT, DataError) as error:
        raise BadSample("malformed annotation", describe(error)) from None


def _wanted_image(annotation: Annotation) -> Wanted:
    if not isinstance(annotation.label, str | list):
        raise TypeError(f"the text is {annotation.label!r:.100}, not a string")
    names = (annotation.image_name, *annotation.other_names)
    for name in names:
        if not isinstance(name, str) or "\0" in name:
            raise TypeError(f"{name!r:.100} is not the name of an image")
    return Wanted(names, annotation.folders, has_own_copy=bool(annotation.image_bytes))


def _base_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name
