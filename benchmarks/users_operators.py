"""Time what a user's operators cost, through the loader with 2 workers.

python -m benchmarks.users_operators --configs DIR --corpus DIR
"""

import argparse
import logging
import tempfile
from copy import deepcopy
from pathlib import Path
from statistics import median
from typing import Any

import cv2

from benchmarks.arguments import add_data_folders
from benchmarks.cases import CASES
from ppdata import Operator, register_operator, warp
from ppdata.commands.profile.timing import time_loader

_ROUNDS = 5
_SECONDS = 5
_DEGREES = 45


@register_operator
class CountPolygons:
    """A plain operator that never reads the image."""

    def __call__(self, data):
        data["polygon_count"] = len(data["polys"])
        return data


@register_operator
class RotateByUser(Operator):
    def apply(self, sample, context):
        context.rng.random()  # Affine draws its chance first. With this, both get the same angles and crops.
        angle = context.rng.uniform(-_DEGREES, _DEGREES)
        height, width = sample["image"].shape[:2]
        warp(sample, cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1), "fit")
        return sample


def _with_operators(config: dict[str, Any], operators: list[Any], keeps_iaa_augment: bool) -> dict[str, Any]:
    """A copy of the config, with these operators after its IaaAugment, or in that operator's place."""
    config = deepcopy(config)
    transforms = config["Train"]["dataset"]["transforms"]
    place = next(number for number, entry in enumerate(transforms) if "IaaAugment" in entry)
    start = place + 1 if keeps_iaa_augment else place
    transforms[start : place + 1] = operators
    return config


def _compare(what: str, config: dict[str, Any], reference: dict[str, Any]) -> None:
    ratios = []
    for _ in range(_ROUNDS):
        reference_rate = time_loader(reference, "Train", 2, _SECONDS)
        ratios.append(time_loader(config, "Train", 2, _SECONDS) / reference_rate)
    print(f"{what}: {median(ratios):.0%} of the rate ({min(ratios):.0%} to {max(ratios):.0%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_folders(parser)
    arguments = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        config = CASES["det6-scans"].build(arguments.configs, arguments.corpus.resolve(), Path(scratch), 2)
        plain = _with_operators(config, ["CountPolygons"], keeps_iaa_augment=True)
        _compare("With a plain operator that leaves the image alone", plain, config)

        affine = {"type": "Affine", "args": {"rotate": [-_DEGREES, _DEGREES], "fit_output": True}}
        built_in = _with_operators(config, [{"IaaAugment": {"augmenter_args": [affine]}}], keeps_iaa_augment=False)
        by_user = _with_operators(config, ["RotateByUser"], keeps_iaa_augment=False)
        _compare("With a user's rotation in place of Affine", by_user, built_in)


if __name__ == "__main__":
    main()
