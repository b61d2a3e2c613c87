"""Resizing as Pillow does, for the models that were trained on its pixels."""

import numpy as np
from PIL import Image


def pillow_resize(image: np.ndarray, width: int, height: int, kind: Image.Resampling) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    return np.asarray(Image.fromarray(image).resize((width, height), kind))
