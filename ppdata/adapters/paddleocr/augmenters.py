"""Finding steps of `IaaAugment` that mean one thing in a checkout, and another thing in ppdata.

Up to 2.9, PaddleOCR passes each step's name and settings to imgaug. From 2.10, it passes them to albumentations.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ppdata.base.errors import ConfigError

# The steps that PaddleOCR's configs use, with their settings. A list of only these runs natively in every checkout.
_USUAL_STEPS = {"Fliplr": {"p"}, "Flipud": {"p"}, "Affine": {"p", "rotate", "fit_output"}, "Resize": {"p", "size"}}
# imgaug and ppdata have these steps, but albumentations does not.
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

    def is_usual(self) -> bool:
        return self.name in _USUAL_STEPS and self.settings.keys() <= _USUAL_STEPS[self.name]


def check_means_the_same(augmenter_args: object, uses_imgaug: bool) -> None:
    """Raise `ConfigError` if the checkout can run these steps, but would give another result than ppdata."""
    if not isinstance(augmenter_args, list | tuple):
        return
    steps = [_read_step(entry) for entry in augmenter_args]
    unusual_steps = [step for step in steps if not step.is_usual()]
    if not unusual_steps:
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
            f"this checkout passes {unusual_steps[0].name} to albumentations, but ppdata follows imgaug, "
            "whose settings and defaults differ."
        )


def _check_affine_for_imgaug(settings: Mapping[str, Any]) -> None:
    rotate = settings.get("rotate", 0)
    angles = rotate if isinstance(rotate, list | tuple) else [rotate]
    # With a range such as [-10, 10], the direction does not matter.
    is_symmetric = all(isinstance(angle, int | float) for angle in angles) and sum(angles) == 0
    if not is_symmetric:
        raise ConfigError(f"this checkout turns clockwise by rotate: {rotate}, but ppdata turns counterclockwise.")
    for name, value in settings.items():
        # PaddleOCR turns `scale: [1, 2]` into a range, but not the inner list of `scale: {x: [1, 2]}`.
        # imgaug reads such a list as values to choose from.
        if isinstance(value, Mapping) and any(isinstance(axis, list) for axis in value.values()):
            raise ConfigError(f"this checkout picks one value from each list in {name}, but ppdata reads a range.")


def _read_step(entry: object) -> _Step:
    """This takes any entry without an error, because the operator reports a malformed one later."""
    if isinstance(entry, list | tuple):
        entry = dict(zip(("type", "args"), entry, strict=False))
    if not isinstance(entry, Mapping):
        return _Step(str(entry), {})
    settings = entry.get("args")
    if not isinstance(settings, Mapping):
        settings = {}
    return _Step(str(entry.get("type")), settings)
