"""Another tool's export, as a source whose labels have PaddleOCR's form."""

import gc
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError, DataError, PpdataError
from ppdata.base.samples import Record
from ppdata.sources.base import Source
from ppdata.sources.exports.finding_images import ImageFinder, Wanted
from ppdata.sources.exports.formats import ERRORS_OF_MALFORMED_INPUT, describe
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.page_labels import matrix_to_pixels, page_label
from ppdata.sources.exports.records import Annotation, Entry, LeftOut
from ppdata.sources.storage.images import ImageStore

_MAX_CLASSES_SHOWN = 10
_UNNAMED_SUBSET = "default"  # as in CVAT


class Export(Source):
    """Gives a record for each entry of an export, except for those that the export itself leaves out.

    Each entry is parsed twice: at the start to find its image, and again when it is read. So no label and no
    embedded image stays in memory. With `subsets`, only the entries of these subsets are used.
    """

    def __init__(
        self,
        format: Format,
        given: Input,
        data_dir: Path | None = None,
        strip_prefix: str = "",
        subsets: Collection[str] = (),
    ) -> None:
        self.name = str(given.path)
        self.format = format
        self.left_out: Counter[str] = Counter()  # by the reason
        self.subset_sizes: Counter[str] = Counter()  # of the entries that are used
        # PPOCRLabel's Label.txt is an example. The images of such an export keep the names that it gives them.
        self.is_also_a_label_file = _has_lines_with_tabs(given)
        self._images = ImageStore(given.folder)
        self._finder = ImageFinder(given.path, data_dir, strip_prefix)
        self._other_classes: Counter[str] = Counter()
        self._used_positions = array("q")  # in `_all_entries`
        with _garbage_collector_paused():
            self._all_entries = _list_entries(format, given)
            if subsets:
                _check_subsets_exist(subsets, self._all_entries, self.name)
            for position, entry in enumerate(self._all_entries):
                if not subsets or _subset_of(entry) in subsets:
                    self._add(position, entry)
            self._finder.look_next_door()
        self.notices = [*self._notices_of_what_is_left_out(), *self._finder.notices]
        if not self._used_positions:
            raise DataError(" ".join([f"There are no {format.title} annotations in {self.name}.", *self.notices]))

    def _add(self, position: int, entry: Entry) -> None:
        try:
            with _errors_as_bad_sample():
                annotation = entry.parse()
                self._finder.add(len(self), _wanted_image(annotation))
                self._other_classes.update(annotation.other_classes)
        except LeftOut as reason:
            self.left_out[str(reason)] += 1
            return
        except BadSample:
            pass  # it is reported when it is read
        self._used_positions.append(position)
        self.subset_sizes[_subset_of(entry)] += 1

    def _notices_of_what_is_left_out(self) -> Iterator[str]:
        for reason, count in self.left_out.items():
            yield f"Left out {count} images of {self.name}: {reason}."
        if classes := self._other_classes:
            commonest = ", ".join(f"{count} of {name!r}" for name, count in classes.most_common(_MAX_CLASSES_SHOWN))
            yield f"Left out {classes.total()} shapes of {self.name} that are no texts: {commonest}."

    def __len__(self) -> int:
        return len(self._used_positions)

    def _entry(self, index: int) -> Entry:
        return self._all_entries[self._used_positions[index]]

    def locate(self, index: int) -> str:
        return self._entry(index).location

    def read(self, index: int, context: Context) -> Record:
        with _errors_as_bad_sample():
            annotation = self._entry(index).parse()
            wanted = _wanted_image(annotation)
        path = self._finder.path_of(index, wanted)
        image = self._images.read(path) if path else annotation.image_bytes or b""
        with _errors_as_bad_sample():
            label = annotation.label
            if isinstance(label, list):
                label = page_label(label, matrix_to_pixels(annotation, image, context))
            label.encode()  # JSON can hold half of a character, which no label file can
        if not path:  # The annotation holds the image. We make up a path that cannot be mistaken for a real file's.
            path = f"{self.locate(index)}/{_base_name(annotation.image_name)}"
        return {"img_path": path, "filename": path, "label": label, "image": image}

    def label(self, index: int) -> str:
        """This does not open the image. So the texts are right, but the points may not fit the image yet."""
        with _errors_as_bad_sample():
            label = self._entry(index).parse().label
            return label if isinstance(label, str) else page_label(label)

    def image_name(self, index: int, record: Record) -> str:
        if self.is_also_a_label_file:
            return self._entry(index).parse().image_name
        return f"images/{_base_name(record['img_path'])}"


def _has_lines_with_tabs(given: Input) -> bool:
    if not given.path.is_file() or given.path.suffix.lower() in (".json", ".xml"):
        return False
    return all("\t" in line for line in given.first_lines(given.path)[:1])


def _list_entries(format: Format, given: Input) -> Sequence[Entry]:
    try:
        entries = format.entries(given)
        # The sequence of a long list makes its entries on demand, so we must not copy it.
        return entries if isinstance(entries, Sequence) else list(entries)
    except PpdataError:
        raise
    except ERRORS_OF_MALFORMED_INPUT as error:
        raise DataError(f"{given.path} is not in the {format.title} format: {describe(error)}.") from None


def _subset_of(entry: Entry) -> str:
    return entry.subset or _UNNAMED_SUBSET


def _check_subsets_exist(subsets: Collection[str], entries: Sequence[Entry], name: str) -> None:
    known_subsets = sorted(set(map(_subset_of, entries)))
    for subset in subsets:
        if subset not in known_subsets:
            raise ConfigError(f"--subset: {name} has no subset {subset!r}. It has {known_subsets!r:.300}.")


@contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """A large JSON or XML file becomes millions of objects that all stay. Searching them again and again is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
