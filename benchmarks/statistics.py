"""Numbers that show how strongly a sample was augmented."""

from typing import Any

import numpy as np


def describe(sample: dict[str, Any]) -> dict[str, float]:
    image = sample["image"]
    image = image[:, :, : max(2, round(image.shape[2] * float(sample.get("valid_ratio", 1))))]
    numbers = {
        "brightness": image.mean(),
        "contrast": image.std(),
        "sharpness": (np.abs(np.diff(image, axis=1)).mean() + np.abs(np.diff(image, axis=2)).mean()) / 2,
    }
    means = {key: np.mean(value) for key, value in sample.items() if key != "image" and not key.startswith("label")}
    return {key: float(value) for key, value in (numbers | means).items()}


def compare(ours: list[float], theirs: list[float]) -> tuple[float, float, float]:
    """Both means, and their difference in standard errors."""
    error = np.sqrt(np.var(ours, ddof=1) / len(ours) + np.var(theirs, ddof=1) / len(theirs))
    difference = np.mean(ours) - np.mean(theirs)
    return float(np.mean(ours)), float(np.mean(theirs)), float(difference and difference / error)
