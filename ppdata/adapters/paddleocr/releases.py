"""PaddleOCR's releases from 2.7 on.

ppdata's operators behave as those of release 3.7. This module recognizes the classes of each release, and has the
settings that make ppdata's operators behave as the older ones.
"""

import json
import logging
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ppdata.adapters.paddleocr.augmenters import check_means_the_same
from ppdata.base.limits import MAX_SIDE

# This maps a class's name and a digest to the last release that has that digest. tools/digest_releases.py writes it.
RELEASES_FILE = Path(__file__).with_name("releases.json")

Version = tuple[int, ...]


def parse_version(version: str) -> Version:
    """Turn "2.10.0" into (2, 10, 0), which sorts after (2, 9, 1)."""
    return tuple(map(int, version.split(".")))


@cache
def _read_releases_file() -> dict[str, dict[str, str]]:
    return json.loads(RELEASES_FILE.read_text("utf-8"))


def release_of(name: str, digest: str) -> Version | None:
    """Return the last release that has this definition.

    The result is None if no release has it, or if ppdata's class cannot behave as that definition does.
    """
    version = _read_releases_file().get(name, {}).get(digest)
    if version is None:
        return None
    # On albumentations 1, this operator adds weaker noise, and its borders are white.
    if name == "UniMERNetTrainTransform" and _has_albumentations_before_2():
        return None
    return parse_version(version)


def _has_albumentations_before_2() -> bool:
    version = getattr(sys.modules.get("albumentations"), "__version__", None)
    return version is not None and version < "2"


def settings_as_in(version: Version, name: str, settings: dict[str, Any], logger: logging.Logger) -> dict[str, Any]:
    """Translate an operator's settings, so that ppdata's operator behaves as the one in that release does.

    If no settings can do that, this raises `ConfigError`. The caller then uses the checkout's operator.
    """
    if name == "IaaAugment":
        check_means_the_same(settings.get("augmenter_args"), uses_imgaug=version < (2, 10))
    if name == "RecAug":
        settings = _without_old_rec_aug_settings(settings, logger)
    if version >= (3, 7):
        return settings
    if name == "RecAug" and version <= (2, 7, 3):
        return settings | {"tilt_small_images": True}
    if name == "DetResizeForTest":  # The older releases have no limit for the longer side.
        return settings | {"max_side_limit": MAX_SIDE}
    if name == "IaaAugment":
        return _with_affine_always_applied(settings)
    if name == "UniMERNetImgDecode" and version < (3,):
        return _without(settings, ["random_resize", "random_crop"])
    if name in ("MakeBorderMap", "MakeShrinkMap") and not _dataset_tells_operators_the_epoch():
        return _without(settings, ["total_epoch"])
    return settings


def _dataset_tells_operators_the_epoch() -> bool:
    """Of the releases before 3.7, those from 2.9 on do not."""
    return hasattr(sys.modules["ppocr.data"].SimpleDataSet, "set_epoch_as_seed")


def _without_old_rec_aug_settings(settings: dict[str, Any], logger: logging.Logger) -> dict[str, Any]:
    """Every release that ppdata recognizes accepts these two settings, and ignores them."""
    old_keys = [key for key in ("use_tia", "aug_prob") if key in settings]
    if old_keys:
        logger.warning(
            f"ppdata: RecAug ignores {' and '.join(old_keys)}, because this checkout's RecAug does. Set tia_prob and "
            "the other probabilities instead. Or list RecAug in Global.native_operators, to get the old effect."
        )
    return _without(settings, old_keys)


def _with_affine_always_applied(settings: dict[str, Any]) -> dict[str, Any]:
    """The older releases apply an `Affine` step to every sample."""
    steps = settings.get("augmenter_args")
    if not isinstance(steps, list):
        return settings
    new_steps = []
    for step in steps:
        if isinstance(step, Mapping) and step.get("type") == "Affine":
            step_settings = step.get("args") or {}
            step = {**step, "args": {**step_settings, "p": 1}}
        new_steps.append(step)
    return settings | {"augmenter_args": new_steps}


def _without(settings: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
