"""`IaaAugment`, which runs a list of augmenters."""

from collections.abc import Mapping
from typing import Any

from ppdata.base.context import Context
from ppdata.base.errors import suggest
from ppdata.base.options import options, parse
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.det import iaa_blurs, iaa_colors, iaa_moves
from ppdata.imaug.det.iaa_base import Augmenter

AUGMENTERS: dict[str, type[Augmenter]] = {
    "Fliplr": iaa_moves.Fliplr,
    "Flipud": iaa_moves.Flipud,
    "Affine": iaa_moves.Affine,
    "Resize": iaa_moves.Resize,
    "Rot90": iaa_moves.Rot90,
    "Add": iaa_colors.Add,
    "Multiply": iaa_colors.Multiply,
    "LinearContrast": iaa_colors.LinearContrast,
    "ContrastNormalization": iaa_colors.ContrastNormalization,
    "GammaContrast": iaa_colors.GammaContrast,
    "Invert": iaa_colors.Invert,
    "Grayscale": iaa_colors.Grayscale,
    "AdditiveGaussianNoise": iaa_colors.AdditiveGaussianNoise,
    "GaussianBlur": iaa_blurs.GaussianBlur,
    "AverageBlur": iaa_blurs.AverageBlur,
    "MedianBlur": iaa_blurs.MedianBlur,
    "MotionBlur": iaa_blurs.MotionBlur,
}
_DEFAULT_ENTRIES = (
    {"type": "Fliplr", "args": {"p": 0.5}},
    {"type": "Affine", "args": {"rotate": (-10, 10)}},
    {"type": "Resize", "args": {"size": (0.5, 3)}},
)


@register_operator.add_built_in
@options
class IaaAugment(Operator):
    """Apply a list of augmenters that move the image, change its colors or blur it.

    The augmenters have the names and the settings of the imgaug library. This list flips half of the images, and then
    rotates every image by up to 10 degrees:

        augmenter_args:
          - {type: Fliplr, args: {p: 0.5}}
          - {type: Affine, args: {rotate: [-10, 10]}}

    A list of two numbers is a range, from which each sample draws its own value. A single number is a fixed value.

    Reads: image (HxWxC), and polys if the sample has them.
    Writes: image, polys.

    Settings:
        augmenter_args: the augmenters, in order. Each has its name in `type` and its settings in `args`.
            Without this setting, they are the two above, and then `Resize` with `size: [0.5, 3]`.
    """

    needs = (DECODED,)
    only_augments = True

    augmenter_args: list[Any] | None = None

    def __post_init__(self) -> None:
        entries = _DEFAULT_ENTRIES if self.augmenter_args is None else self.augmenter_args
        self._augmenters = [_build_augmenter(entry, f"augmenter_args.{number}") for number, entry in enumerate(entries)]

    def apply(self, sample: Sample, context: Context) -> Sample:
        for augmenter in self._augmenters:
            augmenter.apply_by_chance(sample, context.rng)
        return sample


def _build_augmenter(entry: object, where: str) -> Augmenter:
    if isinstance(entry, list | tuple):  # the short form, such as [Fliplr, {p: 0.5}]
        entry = dict(zip(("type", "args"), entry, strict=False))
    if not isinstance(entry, Mapping) or not set(entry).issubset({"type", "args"}):
        raise ValueError(f"{where}: expected `type` and `args`, but found {entry!r}.")
    name = str(entry.get("type"))
    if name not in AUGMENTERS:
        raise ValueError(
            f"{where}.type: unknown augmenter {name!r}. {suggest(name, AUGMENTERS)} "
            "PaddleOCR's other augmenters are found when you run from its checkout."
        )
    return parse(AUGMENTERS[name], entry.get("args"), f"{where}.args")
