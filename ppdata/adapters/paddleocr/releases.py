"""PaddleOCR's releases from 2.7 on: recognizing their definitions, and where those differ from 3.7's."""

import json
import logging
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ppdata.adapters.paddleocr.augmenters import check_means_the_same
from ppdata.base.limits import MAX_SIDE

# For each name: each digest, and the last release that has it. tools/digest_releases.py writes it.
RELEASES_FILE = Path(__file__).with_name("releases.json")

Version = tuple[int, ...]


def as_numbers(version: str) -> Version:
    return tuple(map(int, version.split(".")))


@cache
def _digests() -> dict[str, dict[str, str]]:
    return json.loads(RELEASES_FILE.read_text("utf-8"))


def release_of(name: str, digest: str) -> Version | None:
    """None unless a release has this definition, and ours can behave as it does."""
    version = _digests().get(name, {}).get(digest)
    if name == "UniMERNetTrainTransform" and getattr(sys.modules.get("albumentations"), "__version__", "2") < "2":
        return None  # there its noise is weaker, and its borders white
    return as_numbers(version) if version else None


def settings_as_in(version: Version, name: str, settings: dict[str, Any], logger: logging.Logger) -> dict[str, Any]:
    """The settings under which our operator behaves as that release's does under `settings`.

    If there are no such settings, a `ConfigError` sends the chain builder to the checkout's operator.
    """
    if name == "IaaAugment":
        check_means_the_same(settings.get("augmenter_args"), uses_imgaug=version < (2, 10))
    if name == "RecAug":
        settings = _without_old_rec_aug_settings(settings, logger)
    if version >= (3, 7):
        return settings
    ignored: tuple[str, ...] = ()
    if name == "RecAug" and version <= (2, 7, 3):
        return settings | {"tilt_small_images": True}
    if name == "DetResizeForTest":
        return settings | {"max_side_limit": MAX_SIDE}
    if name == "IaaAugment" and isinstance(steps := settings.get("augmenter_args"), list):
        return settings | {"augmenter_args": list(map(_always_rotating, steps))}
    if name == "UniMERNetImgDecode" and version < (3,):
        ignored = "random_resize", "random_crop"
    # From 2.9 to 3.6, nothing tells these two the epoch.
    if name in ("MakeBorderMap", "MakeShrinkMap") and not hasattr(
        sys.modules["ppocr.data"].SimpleDataSet, "set_epoch_as_seed"
    ):
        ignored = ("total_epoch",)
    return {key: value for key, value in settings.items() if key not in ignored}


def _without_old_rec_aug_settings(settings: dict[str, Any], logger: logging.Logger) -> dict[str, Any]:
    """Every release that we recognize accepts these two settings, and ignores them."""
    old_keys = [key for key in ("use_tia", "aug_prob") if key in settings]
    if old_keys:
        logger.warning(
            f"ppdata: RecAug ignores {' and '.join(old_keys)}, because this checkout's RecAug does. Set tia_prob and "
            "the other probabilities instead. Or list RecAug in Global.native_operators, to get the old effect."
        )
    return {key: value for key, value in settings.items() if key not in old_keys}


def _always_rotating(step: Any) -> Any:
    is_affine = isinstance(step, Mapping) and step.get("type") == "Affine"
    return {**step, "args": {**(step.get("args") or {}), "p": 1}} if is_affine else step
