"""Fog, frost, snow, rain and shadow over an RGB image, after ImageNet-C (Hendrycks and Dietterich, 2019)."""

import cv2
import numpy as np

Generator = np.random.Generator


def _clouds(height: int, width: int, cell: float, decay: float, rng: Generator) -> np.ndarray:
    """Noise at ever finer scales, from 0 to 1."""
    field, strength = np.zeros((2, 2), np.float32), 1.0
    while cell >= 2:
        shape = int(height / cell) + 2, int(width / cell) + 2
        field = cv2.resize(field, shape[::-1]) + strength * rng.random(shape, np.float32)
        cell, strength = cell / 2, strength / decay
    return cv2.resize((field - field.min()) / max(float(np.ptp(field)), 1e-6), (width, height))


def _blend(image: np.ndarray, gain: float, layer: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(image, gain, cv2.cvtColor(cv2.convertScaleAbs(layer), cv2.COLOR_GRAY2RGB), 1, 0)


def fog(image: np.ndarray, rng: Generator) -> np.ndarray:
    density, decay = [(1.5, 4), (2, 4), (2.5, 2.9)][rng.integers(3)]
    height, width, _ = image.shape
    gain = (peak := int(image.max()) / 255) / (peak + density)
    return _blend(
        image, gain, (0.15 + 0.7 * _clouds(height, width, max(height, width), decay, rng)) * density * gain * 255
    )


def frost(image: np.ndarray, rng: Generator) -> np.ndarray:
    """PaddleOCR lays photographs of frost over the image. This texture is generated."""
    share = [0.22, 0.36, 0.5][rng.integers(3)]
    height, width, _ = image.shape
    return _blend(image, 1 - share, share * (50 + 200 * _clouds(height, width, max(height, width) / 4, 1.1, rng)))


def snow(image: np.ndarray, rng: Generator) -> np.ndarray:
    mean, least, reach, kept = [(0.1, 0.5, 4, 0.8), (0.2, 0.5, 4, 0.7), (0.55, 0.9, 8, 0.7)][rng.integers(3)]
    flakes = mean + 0.3 * rng.standard_normal(image.shape[:2], np.float32)
    angle = np.radians(rng.uniform(45, 135))
    end = round(reach * (1 + np.cos(angle))), round(reach * (1 + np.sin(angle)))
    trail = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (reach, reach), end, (1,))
    flakes = cv2.filter2D(flakes.clip(max=1) * (flakes >= least), -1, trail / trail.sum())
    glow = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) * np.float32(1.5 * kept) + 127.5
    return _blend(image, kept, (1 - kept) * glow + 255 * (flakes + flakes[::-1, ::-1]))


def rain(image: np.ndarray, rng: Generator) -> np.ndarray:
    count, slant = int(rng.integers(49, 69)), np.radians(rng.integers(-60, 60))
    starts = rng.random((count, 2)) * image.shape[1::-1]
    ends = starts + rng.integers(5, 10, (count, 1)) * np.array([np.sin(slant), np.cos(slant)])
    return cv2.polylines(image.copy(), list(np.stack([starts, ends], axis=1).astype(np.int32)), False, (200, 200, 200))


def shadow(image: np.ndarray, rng: Generator) -> np.ndarray:
    height, width, _ = image.shape
    xs = (rng.random(4) + np.array([0, 1, 1, 0])) * width / 2
    outline = np.stack([xs, [0, 0, height, height]], axis=1).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline], (1,))
    return cv2.copyTo(cv2.convertScaleAbs(image, alpha=1 - rng.integers(64, 96) / 255), mask, image.copy())


WEATHERS = fog, frost, snow, rain, shadow
