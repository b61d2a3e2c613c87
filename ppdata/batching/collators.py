"""The layouts that `collate_fn` can name."""

from collections.abc import Callable, Sequence
from itertools import chain
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from ppdata.batching.padding import stack_masks, stack_padded
from ppdata.batching.stack import Allocate, collate
from ppdata.pixels.lazy.arrays import Stacked, as_array

Samples = Sequence[Sequence[Any]]
Arrange = Callable[[Samples, Allocate], Any]


class Collator(NamedTuple):
    arrange: Arrange
    takes: Sequence[str]  # what `KeepKeys` must start with
    gives: Sequence[str]  # the batch's fields, if they are not those of `KeepKeys`


COLLATORS: dict[str, Collator] = {}


def _collator(name: str, takes: str = "", gives: str = "") -> Callable[[Arrange], Arrange]:
    return lambda arrange: COLLATORS.setdefault(name, Collator(arrange, takes.split(), gives.split())).arrange


def _column(samples: Samples, at: int) -> list[Any]:
    return [sample[at] for sample in samples]


def _lengths(rows: Sequence[Any]) -> np.ndarray:
    return np.array([len(row) for row in rows], np.int64)


def _longest_first(samples: Samples, at: int) -> Samples:
    return sorted(samples, key=lambda sample: -len(sample[at]))


@_collator("PadCollator")
def _pad_all(samples: Samples, allocate: Allocate) -> list[Any]:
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


@_collator("DyMaskCollator", "image label", "image image_mask label label_mask")
def _for_can(samples: Samples, allocate: Allocate) -> list[Any]:
    """CAN's batch: images, their mask (1 is real; Bx1xHxW), labels and their mask."""
    images, labels = _column(samples, 0), _column(samples, 1)
    return [
        stack_padded(images, allocate, dtype=np.float32),
        stack_masks([(1, *image.shape[1:]) for image in images], allocate, np.float32),
        stack_padded(labels, allocate, dtype=np.int64),
        stack_masks([(len(label),) for label in labels], allocate, np.int64),
    ]


@_collator("BTTRCollator", "name image label", "name image padding_mask label")
def _for_bttr(samples: Samples, allocate: Allocate) -> list[Any]:
    """BTTR's batch: names, images, a bool mask (True is padding; BxHxW) and lists of tokens."""
    images = _column(samples, 1)
    mask = stack_masks([image.shape[1:] for image in images], allocate, np.bool_, inside=0)
    return [_column(samples, 0), stack_padded(images, allocate), mask, _column(samples, 2)]


@_collator("CTCCollator", "image label length", "image joined_label length")
def _for_ctc(samples: Samples, allocate: Allocate) -> list[Any]:
    """Images, all targets joined in one vector, and their lengths."""
    lengths = np.array(_column(samples, 2), np.int64)
    joined = np.concatenate([sample[1][:length] for sample, length in zip(samples, lengths.tolist(), strict=True)])
    return [stack_padded(_column(samples, 0), allocate), joined, lengths]


@_collator("SequenceCollator", "image label", "image label length")
def _for_sequences(samples: Samples, allocate: Allocate) -> list[Any]:
    """Longest first: images, zero-padded targets, and their lengths."""
    samples = _longest_first(samples, 1)
    labels = _column(samples, 1)
    return [stack_padded(_column(samples, 0), allocate), stack_padded(labels, allocate), _lengths(labels)]


_RECIPE = "image small_image instructions instruction_count ingredients ingredient_count label {} class multi_hot id"


@_collator("RecipeCollator", _RECIPE.format(""), _RECIPE.format("length"))
def _for_recipes(samples: Samples, allocate: Allocate) -> list[Any]:
    """Longest caption first: the sample's fields, with the caption zero-padded and followed by its length."""
    samples = _longest_first(samples, 6)
    captions = _column(samples, 6)
    before, after = (collate([sample[part] for sample in samples], allocate) for part in (slice(6), slice(7, None)))
    return [*before, stack_padded(captions, allocate), _lengths(captions), *after]


@_collator("RecipeGroupsCollator", _RECIPE.format(""), "retrieval training")
def _for_recipes_in_groups(samples: Samples, allocate: Allocate) -> list[Any]:
    """`RecipeCollator`'s fields as two lists: retrieval inputs with ids, and training inputs with targets."""
    image, small_image, *rest, ids = _for_recipes(samples, allocate)
    return [[image, *rest[:4], ids], [image, small_image, *rest]]


@_collator("SSLRotateCollate")
def _join_rotations(samples: Samples, allocate: Allocate) -> list[Any]:
    """Join each field along its first axis."""
    columns = zip(*samples, strict=True)
    return [collate(list(chain.from_iterable(map(_rows, column))), allocate) for column in columns]


def _rows(value: Any) -> Any:
    return value.rows if isinstance(value, Stacked) else as_array(value)


@_collator("UniMERNetCollator", "image label attention_mask", "image label attention_mask")
def _for_unimernet(samples: Samples, allocate: Allocate) -> list[Any]:
    """Images and labels padded with 1, and the attention mask with 0."""
    return [stack_padded(_column(samples, at), allocate, value) for at, value in enumerate((1, 1, 0))]


@_collator("LaTeXOCRCollator", "image label attention_mask", "image label attention_mask")
def _for_latex_ocr(samples: Samples, allocate: Allocate) -> list[Any]:
    """Images padded with 1, and labels and the attention mask with 0."""
    return [stack_padded(_column(samples, at), allocate, value) for at, value in enumerate((1, 0, 0))]
