"""The operators that combine the warps, the deteriorations and a color jitter."""

from collections.abc import Callable, Sequence
from random import Random
from typing import ClassVar

import numpy as np

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.imaug.common.color import ColorJitter
from ppdata.imaug.rec.scene.deterioration import gaussian_noise, lower_resolution, motion_blur, poisson_noise
from ppdata.imaug.rec.scene.warps import WARPS

_Step = Callable[[np.ndarray, Random], np.ndarray]


@register_operator.add_built_in
@options
class ABINetRecAug(Operator):
    """Warp a text line, lower its quality and change its colors, as ABINet's training does.

    Each of the three stages has its own probability. The strengths are drawn anew for each sample.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with a new size after a warp).

    Settings:
        geometry_p: the probability of a warp. There are three kinds: a rotation by up to 45 degrees, a shear that also
            rotates and scales, and a change of perspective.
        deterioration_p: the probability of Gaussian noise, motion blur and a lower resolution. They are applied
            together, in a random order.
        colorjitter_p: the probability of a ColorJitter with brightness, contrast and saturation 0.5, and hue 0.1.
    """

    needs = (DECODED,)
    only_augments = True
    _deteriorations: ClassVar[Sequence[_Step]] = (gaussian_noise, motion_blur, lower_resolution)

    geometry_p: Proportion = 0.5
    deterioration_p: Proportion = 0.25
    colorjitter_p: Proportion = 0.25

    def __post_init__(self) -> None:
        self._color_jitter = ColorJitter(brightness=0.5, contrast=0.5, saturation=0.5, hue=0.1)

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        image = color_image_of(sample, self)
        steps: list[_Step] = []
        if rng.random() < self.geometry_p:
            steps += rng.sample(WARPS, self._pick_warp_count(rng))
        if rng.random() < self.deterioration_p:
            steps += rng.sample(self._deteriorations, len(self._deteriorations))  # all of them, in a random order
        for step in steps:
            image = step(image, rng)
        if rng.random() < self.colorjitter_p:
            for change in self._color_jitter.pick_changes(rng):
                image = change(image)
        sample["image"] = image
        return sample

    def _pick_warp_count(self, rng: Random) -> int:
        return 1


@register_operator.add_built_in
@options
class SVTRRecAug(ABINetRecAug):
    """Warp a text line, lower its quality and change its colors, as SVTR's training does.

    It has the three stages of ABINetRecAug, and can apply several warps to one line.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with a new size after a warp).

    Settings:
        aug_type: with 0, a line that is warped gets one kind of warp. With any other number, it gets one to three
            kinds, in a random order.
    """

    aug_type: int = 0

    def _pick_warp_count(self, rng: Random) -> int:
        if self.aug_type == 0:
            return 1
        return rng.randint(1, len(WARPS))


@register_operator.add_built_in
class ParseQRecAug(SVTRRecAug):
    """Warp a text line, lower its quality and change its colors, as PARSeq's training does.

    It has the three stages of SVTRRecAug. The stage that lowers the quality also adds Poisson noise.
    PaddleOCR has one more blur in that stage. Its 1x1 kernel changes nothing, so ppdata leaves it out.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, with a new size after a warp).
    """

    _deteriorations = (*SVTRRecAug._deteriorations, poisson_noise)
