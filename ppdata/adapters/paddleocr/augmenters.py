"""Where a checkout reads the steps of `IaaAugment` in another way than we do.

Up to 2.9, PaddleOCR passes each step's name and settings to imgaug. From 2.10, it passes them to albumentations.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ppdata.base.errors import ConfigError

# The steps of PaddleOCR's own configs, with the settings that we run natively in every checkout.
_STOCK_STEPS = {"Fliplr": {"p"}, "Flipud": {"p"}, "Affine": {"p", "rotate", "fit_output"}, "Resize": {"p", "size"}}
# We have these augmenters, and albumentations does not.
_ONLY_IN_IMGAUG = {
    "Add",
    "AdditiveGaussianNoise",
    "AverageBlur",
    "ContrastNormalization",
    "GammaContrast",
    "Grayscale",
    "Invert",
    "LinearContrast",
    "Multiply",
    "Rot90",
}


class _Step(NamedTuple):
    name: str
    settings: Mapping[str, Any]

    def is_stock(self) -> bool:
        return self.name in _STOCK_STEPS and self.settings.keys() <= _STOCK_STEPS[self.name]


def check_means_the_same(augmenter_args: object, uses_imgaug: bool) -> None:
    """Raise `ConfigError` if the checkout can run these steps, but would give another result than we do."""
    if not isinstance(augmenter_args, list | tuple):
        return
    steps = [_read_step(entry) for entry in augmenter_args]
    other_steps = [step for step in steps if not step.is_stock()]
    if not other_steps:
        return
    if uses_imgaug:
        for step in steps:
            if step.name == "Affine":
                _check_affine_for_imgaug(step.settings)
        return
    # With such a name, the list was written for imgaug, and the checkout could not run it at all.
    is_written_for_imgaug = any(step.name in _ONLY_IN_IMGAUG for step in steps)
    if not is_written_for_imgaug:
        raise ConfigError(
            f"this checkout passes {other_steps[0].name} to albumentations, but ppdata follows imgaug, "
            "whose settings and defaults differ."
        )


def _check_affine_for_imgaug(settings: Mapping[str, Any]) -> None:
    rotate = settings.get("rotate", 0)
    ends = rotate if isinstance(rotate, list | tuple) else [rotate]
    turns_both_ways_alike = all(isinstance(end, int | float) for end in ends) and sum(ends) == 0
    if not turns_both_ways_alike:
        raise ConfigError(f"this checkout turns clockwise by rotate: {rotate}, but ppdata turns counterclockwise.")
    for name, value in settings.items():
        # PaddleOCR turns only the outer lists into ranges. imgaug reads any other list as values to choose from.
        if isinstance(value, Mapping) and any(isinstance(axis, list) for axis in value.values()):
            raise ConfigError(f"this checkout picks one value from each list in {name}, but ppdata reads a range.")


def _read_step(entry: object) -> _Step:
    """A malformed entry is reported later, by the operator."""
    if isinstance(entry, list | tuple):
        entry = dict(zip(("type", "args"), entry, strict=False))
    if not isinstance(entry, Mapping):
        return _Step(str(entry), {})
    settings = entry.get("args")
    return _Step(str(entry.get("type")), settings if isinstance(settings, Mapping) else {})
