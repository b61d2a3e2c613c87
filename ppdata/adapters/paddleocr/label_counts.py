"""Making a checkout's changed CTC encoder quick.

For each label, PaddleOCR's `CTCLabelEncode.__call__` counts how often each entry of the dictionary occurs. With a
Chinese dictionary, that takes longer than the rest of the chain, and almost no config uses the counts.

Users mostly change `encode` or the dictionary, and leave `__call__` alone. Then we call their `encode` ourselves, and
make the counts a lazy array. If they have changed `__call__`, theirs runs.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ppdata.adapters.paddleocr.definitions import digest_of
from ppdata.adapters.paddleocr.releases import release_of
from ppdata.imaug.user_operators import QUICKER_CALL
from ppdata.pixels.lazy.arrays import Histogram

_CTC = "CTCLabelEncode"
_MULTI = "MultiLabelEncode"
ENCODERS_WITH_COUNTS = (_CTC, _MULTI)


def name_of_call(class_name: str) -> str:
    """The name under which releases.json lists the `__call__` of a class."""
    return f"{class_name}.__call__"


def postpone_label_counts(operator: Any, root: Path) -> None:
    """Change the operator in place, if it is such an encoder. `root` is the checkout's folder."""
    if _has_released_call(operator, _CTC, root):
        setattr(operator, QUICKER_CALL, partial(_encode_for_ctc, operator))
    elif _has_released_call(operator, _MULTI, root) and _has_released_call(operator.ctc_encode, _CTC, root):
        # MultiLabelEncode has the line `self.ctc_encode.__call__(...)`, so it finds this attribute of the object.
        operator.ctc_encode.__call__ = partial(_encode_for_ctc, operator.ctc_encode)


def _has_released_call(operator: object, class_name: str, root: Path) -> bool:
    cls = type(operator)
    if cls.__name__ != class_name or "__call__" in vars(operator):
        return False
    return release_of(name_of_call(class_name), digest_of(cls.__call__, "operator", root)) is not None


def _encode_for_ctc(encoder: Any, sample: dict[str, Any]) -> dict[str, Any] | None:
    indices = encoder.encode(sample["label"])
    if indices is None:
        return None
    entry_count = len(encoder.character)
    if max(indices, default=0) >= entry_count:  # In PaddleOCR, the counting fails on such an index.
        raise IndexError(f"`encode` gave the index {max(indices)}, but the dictionary has only {entry_count} entries")
    blanks = [0] * (encoder.max_text_len - len(indices))
    row = np.array(indices + blanks)
    sample.update(label=row, length=np.array(len(indices)), label_ace=Histogram(row, entry_count))
    return sample
