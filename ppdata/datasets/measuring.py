"""The size of a sample's image and the length of its label, without running its operators."""

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.random_keys import global_generators_preserved
from ppdata.datasets.base import Dataset
from ppdata.imaug.common.tokens import TokenEncoder
from ppdata.pixels.codecs.decode import image_size, image_size_from_start
from ppdata.sources.base import Source

# How many bytes of a file to read for its size. If one number is too small we try the next. None is the whole file.
_BYTES_TO_TRY = (4 << 10, 64 << 10, None)


def measure_image(dataset: Dataset, index: int, key: int) -> tuple[int, int] | None:
    """The height and width of the decoded image, or None for a bad sample. `key` is the sample's random key."""
    source, index_in_source = dataset.records.source_of(index)
    if size := source.image_size(index_in_source):
        return size
    obeys_orientation = not any(getattr(operator, "ignore_orientation", False) for operator in dataset.ops)
    try:
        with global_generators_preserved(dataset.reading_seeds_global_generators):
            return _read_size(source, index_in_source, key, obeys_orientation)
    except BadSample:
        return None


def _read_size(source: Source, index: int, key: int, obeys_orientation: bool) -> tuple[int, int] | None:
    for bytes_wanted in _BYTES_TO_TRY:
        context = Context(key)
        context.image_bytes_wanted = bytes_wanted
        record = source.read(index, context)
        image: object = record.get("image") if isinstance(record, dict) else None
        if not isinstance(image, bytes):
            return _size_of_array(image)
        is_whole_file = len(image) != bytes_wanted
        if is_whole_file:
            return image_size(image, obeys_orientation)
        if size := image_size_from_start(image, obeys_orientation):
            return size
    return None


def _size_of_array(image: object) -> tuple[int, int] | None:
    shape: tuple[int, ...] = getattr(image, "shape", ())
    return (shape[0], shape[1]) if len(shape) >= 2 else None


def measure_label(dataset: Dataset, label: object) -> int:
    """The label's length in the tokens of the dataset's encoder. Without such an encoder, it is in characters."""
    for operator in dataset.ops:
        if isinstance(operator, TokenEncoder) and isinstance(label, str):
            return len(operator.entries_in(label, {}))
    return len(label) if isinstance(label, str | list) else 0
