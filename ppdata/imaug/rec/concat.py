"""Joining words into longer lines."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.rec.labels import LabelEncoder

_MAX_CHANNELS = 4


@register_operator.add_built_in
@options
class RecConAug(Operator):
    """Make a text line longer, by adding extra samples from the same dataset on its right.

    The images are resized to one height. The labels are joined without a space, so "ab" and "cd" give "abcd".
    It stops at the first extra sample that would make the line too wide, or give a label that is too long or that the
    label encoder rejects. If no extra sample is added, the sample stays as it is.

    Reads: image (HxWx3), label (str), and the same keys of the extra samples.
    Writes: image, label (str).

    Settings:
        prob: the probability of trying to add extra samples.
        image_shape: [height, largest width, channels] of a joined line. The channels are not used.
            This is not the order that RecResizeImg uses.
        max_text_length: the longest joined label, in characters.
        ext_data_num: the largest number of extra samples that are added to one line.
    """

    needs = (DECODED, "label")
    only_augments = True

    prob: Proportion = 0.5
    image_shape: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 320, 3)
    max_text_length: PositiveInt = 25
    ext_data_num: NonNegativeInt = 1

    def __post_init__(self) -> None:
        self._is_encodable: Callable[[str], bool] = _is_not_empty  # `prepare` puts the label encoder's test here.
        self._given_shape = self.image_shape
        first, second, third = self.image_shape
        has_channels_first = first <= _MAX_CHANNELS and third > _MAX_CHANNELS
        if has_channels_first:
            self.image_shape = (second, third, first)

    def look_ahead(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        # The constructor must not raise this error. If it did, the checkout's RecConAug would be used instead of ours,
        # and that one would make lines with the wrong height.
        if self.image_shape != self._given_shape:
            error = ConfigError(
                f"RecConAug.image_shape is [height, width, channels], so {list(self._given_shape)} would make lines "
                f"with a height of {self._given_shape[0]}. Write {list(self.image_shape)} under RecConAug, "
                "and do not set image_shape in Global."
            )
            surroundings.refuse_or_warn(error, f"It is read as {list(self.image_shape)}.")
        for operator in later_operators:
            if isinstance(operator, LabelEncoder):
                self._is_encodable = operator.accepts
                break

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob:
            return sample
        label = sample["label"]
        # A bad label is left alone, so that the encoder reports it. Joining could hide the problem.
        if not self._is_encodable(label):
            return sample
        height, max_width, _ = self.image_shape
        images = [image_of(sample)]
        joined_width = _width_at_height(images[0], height)
        for _ in range(self.ext_data_num):
            extra_sample = context.draw_extra_sample(context.rng)
            if extra_sample is None:
                break
            extra_image = image_of(extra_sample)
            extra_label = extra_sample["label"]
            joined_label = label + extra_label
            joined_width += _width_at_height(extra_image, height)
            if joined_width > max_width or len(joined_label) > self.max_text_length:
                break
            # Joining must not turn a good sample into a bad one.
            if not self._is_encodable(extra_label) or not self._is_encodable(joined_label):
                break
            images.append(extra_image)
            label = joined_label
        if len(images) > 1:
            sample["image"] = _join_side_by_side(images, height)
            sample["label"] = label
        return sample


def _is_not_empty(label: str) -> bool:
    return bool(label)


def _width_at_height(image: np.ndarray, height: int) -> float:
    return image.shape[1] / image.shape[0] * height


def _join_side_by_side(images: list[np.ndarray], height: int) -> np.ndarray:
    resized_images = []
    for image in images:
        width = max(1, round(_width_at_height(image, height)))
        resized_images.append(cv2.resize(image, (width, height)))
    return np.concatenate(resized_images, axis=1)
