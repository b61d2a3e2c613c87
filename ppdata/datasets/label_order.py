"""Checking a dataset's `label_order` against its labels."""

from collections.abc import Iterable

from ppdata.datasets.base import Dataset
from ppdata.imaug.rec.label_order import find_line_encoder
from ppdata.imaug.rec.labels import CTCLabelEncode, LabelEncoder, MultiLabelEncode
from ppdata.text.direction import OrderAdvice, advise_on_order, find_order


def advise_on_labels(dataset: Dataset, labels: Iterable[str]) -> OrderAdvice | None:
    """What is wrong with the order of these labels, or None. Pass them as they stand in one of the dataset's files."""
    encoder = find_line_encoder(dataset.ops)
    if encoder is None:
        return None
    return advise_on_order(find_order(labels), dataset.label_order, may_have_ctc_head(encoder))


def may_have_ctc_head(encoder: object) -> bool:
    if isinstance(encoder, LabelEncoder):
        return isinstance(encoder, CTCLabelEncode | MultiLabelEncode)
    return True  # We cannot tell for another class, and most recognizers have such a head.
