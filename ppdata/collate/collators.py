"""The layouts that `collate_fn` can name."""

from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy as np

from ppdata.collate.padding import stack_padded
from ppdata.collate.stack import Allocate, collate

Collator = Callable[[Sequence[Any], Allocate], Any]
COLLATORS: dict[str, Collator] = {}


def collator(name: str) -> Callable[[Collator], Collator]:
    return lambda function: COLLATORS.setdefault(name, function)


@collator("PadCollator")
def _pad_all(samples: Sequence[Any], allocate: Allocate) -> list[Any]:
    """Zero-pad each array field, and append their true sizes in order: [B] for a vector, and otherwise [B, axes]."""
    fields: list[Any] = []
    sizes = []
    for at, column in enumerate(zip(*samples, strict=True)):
        if all(map(_is_numeric_sequence, column)):
            fields.append(stack_padded(column, allocate, field=f"[{at}]"))
            shapes = np.array([getattr(value, "shape", None) or np.shape(value) for value in column], np.int64)
            sizes.append(shapes[:, 0] if shapes.shape[1] == 1 else shapes)
        else:
            fields.append(list(column) if isinstance(column[0], list) else collate(column, allocate, f"[{at}]"))
    return fields + sizes


def _is_numeric_sequence(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, Number) or _is_numeric_sequence(item) for item in value[:1])
    return len(getattr(value, "shape", ())) > 0
