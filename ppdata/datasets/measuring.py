"""The size of a sample's image and the length of its label, without running its operators."""

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.datasets.base import Dataset
from ppdata.imaug.common.tokens import TokenEncoder
from ppdata.pixels.codecs.decode import image_size, image_size_from_start

# How many bytes of a file to read for its size. We try ever more, and at last the whole file.
_BYTES_TO_TRY = (4 << 10, 64 << 10, None)


def measure_image(dataset: Dataset, index: int, key: int) -> tuple[int, int] | None:
    """The height and width of the decoded image, from its header. None for a bad sample. `key` is its random key."""
    obeys_orientation = not any(getattr(operator, "ignore_orientation", False) for operator in dataset.ops)
    try:
        for bytes_wanted in _BYTES_TO_TRY:
            context = Context(key)
            context.image_bytes_wanted = bytes_wanted
            image = dataset.records.read(index, context)["image"]
            if not isinstance(image, bytes):
                return image.shape[:2]
            is_whole_file = len(image) != bytes_wanted
            if is_whole_file:
                return image_size(image, obeys_orientation)
            if size := image_size_from_start(image, obeys_orientation):
                return size
    except BadSample:
        pass
    return None


def measure_label(dataset: Dataset, label: object) -> int:
    """The label's length in the tokens of the dataset's encoder, or else in characters."""
    for operator in dataset.ops:
        if isinstance(operator, TokenEncoder) and isinstance(label, str):
            return len(operator.entries_in(label, {}))
    return len(label) if isinstance(label, str | list) else 0
