"""The collators that `collate_fn` can name. A collator arranges a list of samples as the batch that a model expects.

In their docstrings, "Takes" lists the keys that `KeepKeys` must start with, and "Gives" lists the fields of the batch.
B is the batch size. H, W and L are the largest height, width and label length in the batch.
"""

from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.samples import Batch, Fields
from ppdata.batching.padding import stack_masks, stack_padded
from ppdata.batching.stack import Allocate, collate
from ppdata.pixels.lazy.arrays import Stacked, as_array

Arrange = Callable[[Sequence[Fields], Allocate], list[Batch]]


class Collator(NamedTuple):
    """A function that makes a batch, with the names of what goes in and what comes out."""

    arrange: Arrange
    takes: Sequence[str]  # the keys that `KeepKeys` must start with
    gives: Sequence[str]  # the names of the batch's fields; if this is empty, they are those of `KeepKeys`


COLLATORS: dict[str, Collator] = {}


def _collator(name: str, takes: Sequence[str] = (), gives: Sequence[str] = ()) -> Callable[[Arrange], Arrange]:
    def register(arrange: Arrange) -> Arrange:
        COLLATORS[name] = Collator(arrange, takes, gives)
        return arrange

    return register


def _column(samples: Sequence[Fields], number: int) -> list[Any]:
    """One field of all samples."""
    return [sample[number] for sample in samples]


def _lengths(labels: Sequence[Any]) -> np.ndarray:
    return np.array([len(label) for label in labels], np.int64)


def _longest_first(samples: Sequence[Fields], label_field: int) -> list[Fields]:
    return sorted(samples, key=lambda sample: -len(sample[label_field]))


@_collator("PadCollator")
def _pad_all(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """Pad every array, and also give the sizes before the padding.

    Takes: any keys.
    Gives:
        each field, in its order. Arrays and lists of numbers are padded with 0.
        then, for each padded field, its true sizes (int64). Their shape is [B] for vectors, and otherwise [B, axes].

    So `image, label` gives image [B, C, H, W], label [B, L], the images' sizes [B, 3] and the labels' lengths [B].
    """
    fields: list[Batch] = []
    sizes: list[Batch] = []
    for number, column in enumerate(zip(*samples, strict=True)):
        if all(map(_is_array_of_numbers, column)):
            fields.append(stack_padded(column, allocate, field=f"[{number}]"))
            sizes.append(_true_sizes(column))
        elif isinstance(column[0], list):  # such as the texts of a page, whose number varies
            fields.append(list(column))
        else:
            fields.append(collate(column, allocate, f"[{number}]"))
    return fields + sizes


def _is_array_of_numbers(value: object) -> bool:
    """A list counts too. Only its first item is examined."""
    if isinstance(value, list | tuple):
        return len(value) == 0 or isinstance(value[0], Number) or _is_array_of_numbers(value[0])
    return len(getattr(value, "shape", ())) > 0


def _true_sizes(column: Sequence[Any]) -> np.ndarray:
    shapes = np.array([getattr(value, "shape", None) or np.shape(value) for value in column], np.int64)
    are_vectors = shapes.shape[1] == 1
    return shapes[:, 0] if are_vectors else shapes


@_collator("DyMaskCollator", takes=["image", "label"], gives=["image", "image_mask", "label", "label_mask"])
def _for_can(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch of the formula model CAN.

    Takes: image [C, height, width], label (token ids).
    Gives:
        image: float32 [B, C, H, W], padded with 0.
        image_mask: float32 [B, 1, H, W]. It is 1 on the image and 0 on the padding.
        label: int64 [B, L], padded with 0.
        label_mask: int64 [B, L]. It is 1 on the tokens and 0 on the padding.
    """
    images = _column(samples, 0)
    labels = _column(samples, 1)
    return [
        stack_padded(images, allocate, dtype=np.float32),
        stack_masks([(1, *image.shape[1:]) for image in images], allocate, np.float32),
        stack_padded(labels, allocate, dtype=np.int64),
        stack_masks([(len(label),) for label in labels], allocate, np.int64),
    ]


@_collator("BTTRCollator", takes=["name", "image", "label"], gives=["name", "image", "padding_mask", "label"])
def _for_bttr(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch of the formula model BTTR.

    Takes: name, image [C, height, width], label (token ids).
    Gives:
        name: a list of B names.
        image: [B, C, H, W], padded with 0.
        padding_mask: bool [B, H, W]. It is true on the padding.
        label: a list of B labels, which are not padded.
    """
    names = _column(samples, 0)
    images = _column(samples, 1)
    labels = _column(samples, 2)
    padding_mask = stack_masks([image.shape[1:] for image in images], allocate, np.bool_, inside=0)
    return [names, stack_padded(images, allocate), padding_mask, labels]


@_collator("CTCCollator", takes=["image", "label", "length"], gives=["image", "joined_label", "length"])
def _for_ctc(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch for a CTC loss that takes all labels in one vector.

    Takes: image, label (indices, which may be padded), length (without that padding).
    Gives:
        image: [B, C, H, W], padded with 0.
        joined_label: the labels without padding, one after the other. [3, 1, 0] and [2, 0, 0] become [3, 1, 2].
        length: int64 [B]. In that example, it is [2, 1].
    """
    images = _column(samples, 0)
    labels = _column(samples, 1)
    lengths = np.array(_column(samples, 2), np.int64)
    joined_label = np.concatenate([label[:length] for label, length in zip(labels, lengths.tolist(), strict=True)])
    return [stack_padded(images, allocate), joined_label, lengths]


@_collator("SequenceCollator", takes=["image", "label"], gives=["image", "label", "length"])
def _for_sequences(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch for a recurrent decoder. The samples are sorted, so that the longest label comes first.

    Takes: image, label (token ids, not padded).
    Gives:
        image: [B, C, H, W], padded with 0.
        label: [B, L], padded with 0.
        length: int64 [B], the length of each label.
    """
    samples = _longest_first(samples, label_field=1)
    images = _column(samples, 0)
    labels = _column(samples, 1)
    return [stack_padded(images, allocate), stack_padded(labels, allocate), _lengths(labels)]


_RECIPE_TEXT_KEYS = ["instructions", "instruction_count", "ingredients", "ingredient_count"]
_KEYS_BEFORE_CAPTION = ["image", "small_image", *_RECIPE_TEXT_KEYS]
_KEYS_AFTER_CAPTION = ["class", "multi_hot", "id"]
_RECIPE_KEYS = [*_KEYS_BEFORE_CAPTION, "label", *_KEYS_AFTER_CAPTION]
_CAPTION_FIELD = _RECIPE_KEYS.index("label")


@_collator("RecipeCollator", takes=_RECIPE_KEYS, gives=[*_KEYS_BEFORE_CAPTION, "label", "length", *_KEYS_AFTER_CAPTION])
def _for_recipes(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch of recipes. The samples are sorted, so that the longest caption comes first.

    Takes: the keys below, without length.
    Gives:
        image, small_image: the photo in two sizes.
        instructions, instruction_count: a vector for each instruction, and how many of those are not padding.
        ingredients, ingredient_count: the ids of the ingredients, and their count.
        label: the caption's token ids [B, L], padded with 0.
        length: int64 [B], the length of each caption.
        class: the class of each dish.
        multi_hot: for each recipe, a vector that marks its ingredients.
        id: a list of the B recipes' ids.
    """
    samples = _longest_first(samples, _CAPTION_FIELD)
    fields: list[Batch] = []
    for number, column in enumerate(zip(*samples, strict=True)):
        if number == _CAPTION_FIELD:
            fields += [stack_padded(column, allocate), _lengths(column)]
        else:
            fields.append(collate(column, allocate, f"[{number}]"))
    return fields


@_collator("RecipeGroupsCollator", takes=_RECIPE_KEYS, gives=["retrieval", "training"])
def _for_recipes_in_groups(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The fields of `RecipeCollator`, in two lists.

    Takes: the same keys as `RecipeCollator`.
    Gives:
        retrieval: image, instructions, instruction_count, ingredients, ingredient_count and id.
        training: all fields but id, in their order.
    """
    image, small_image, *middle_fields, ids = _for_recipes(samples, allocate)
    text_fields = middle_fields[: len(_RECIPE_TEXT_KEYS)]
    retrieval: list[Batch] = [image, *text_fields, ids]
    training: list[Batch] = [image, small_image, *middle_fields]
    return [retrieval, training]


@_collator("SSLRotateCollate")
def _join_rotations(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch for learning from rotations, where one sample holds several rotated copies of an image.

    Takes: any keys. The first axis of each field counts the copies.
    Gives: each field, joined along that axis. With 4 copies, images of [4, C, H, W] become [4 * B, C, H, W].
    """
    fields: list[Batch] = []
    for column in zip(*samples, strict=True):
        rows: list[Any] = []
        for copies in column:
            rows.extend(copies.rows if isinstance(copies, Stacked) else as_array(copies))
        fields.append(collate(rows, allocate))
    return fields


_FORMULA_KEYS = ["image", "label", "attention_mask"]


@_collator("UniMERNetCollator", takes=_FORMULA_KEYS, gives=_FORMULA_KEYS)
def _for_unimernet(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch of the formula model UniMERNet.

    Takes: image, label (token ids), attention_mask.
    Gives:
        image: [B, C, H, W], padded with 1.
        label: [B, L], padded with 1.
        attention_mask: [B, L], padded with 0.
    """
    return _pad_formulas(samples, allocate, label_padding=1)


@_collator("LaTeXOCRCollator", takes=_FORMULA_KEYS, gives=_FORMULA_KEYS)
def _for_latex_ocr(samples: Sequence[Fields], allocate: Allocate) -> list[Batch]:
    """The batch of the formula model LaTeX-OCR.

    Takes: image, label (token ids), attention_mask.
    Gives:
        image: [B, C, H, W], padded with 1.
        label: [B, L], padded with 0.
        attention_mask: [B, L], padded with 0.
    """
    return _pad_formulas(samples, allocate, label_padding=0)


def _pad_formulas(samples: Sequence[Fields], allocate: Allocate, label_padding: int) -> list[Batch]:
    images = stack_padded(_column(samples, 0), allocate, padding=1)
    labels = stack_padded(_column(samples, 1), allocate, padding=label_padding)
    attention_masks = stack_padded(_column(samples, 2), allocate, padding=0)
    return [images, labels, attention_masks]
