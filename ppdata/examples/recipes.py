"""Recipes in Recipe1M's layout. A photo shows each ingredient as spots of its own color."""

import pickle
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np

from ppdata.examples.common import save_image
from ppdata.sources.lmdb_writer import write_lmdb

_NAMES = [
    *("Salt", "Sugar", "Flour", "Butter", "Egg", "Milk", "Olive Oil", "Garlic", "Onion", "Tomato", "Basil", "Rice"),
    *("Lemon", "Carrot", "Beef", "Chicken", "Honey", "Ginger", "Pepper", "Potato", "Apple", "Cheese", "Cream", "Mint"),
]
_COLORS = [color for color in product((20, 130, 240), repeat=3) if len(set(color)) > 1]


def write_recipes(folder: Path, rng: Random) -> None:
    meanings = np.random.default_rng(0).standard_normal((len(_NAMES), 1024), np.float32)
    for part, count in ("train", 960), ("val", 100):
        records, names = {}, {}
        for _ in range(count):
            key, chosen = f"{rng.getrandbits(40):010x}", rng.sample(range(len(_NAMES)), rng.randint(2, 6))
            photos = [f"{rng.getrandbits(40):010x}.jpg" for _ in range(rng.randint(1, 2))]
            for photo in photos:
                save_image(folder.joinpath(part, *photo[:4], photo), _dish(chosen, rng))
            names[key] = [_NAMES[at] for at in chosen]
            records[key] = record_of([at + 2 for at in chosen], meanings[chosen], chosen[0], photos)
        save_part(folder, part, records, names)


def record_of(words: list[int], steps: np.ndarray, category: int, photos: Iterable[str]) -> dict[str, Any]:
    ingredients = np.array([*words, 1, *[0] * (19 - len(words))], np.uint16)
    return {"ingrs": ingredients, "intrs": steps, "classes": category + 1, "imgs": [{"id": name} for name in photos]}


def save_part(folder: Path, part: str, records: Mapping[str, Any], names: Mapping[str, list[str]]) -> None:
    write_lmdb(folder / f"{part}_lmdb", ((key.encode(), pickle.dumps(record, 2)) for key, record in records.items()))
    (folder / f"{part}_ids.pkl").write_bytes(pickle.dumps(list(records), 2))
    details = {key: {"ingredients": own} for key, own in names.items()}
    (folder / f"{part}_split.pkl").write_bytes(pickle.dumps(details, 2))


def _dish(ingredients: list[int], rng: Random) -> np.ndarray:
    image = np.full((256, 320, 3), rng.randint(100, 160), np.uint8)
    for at in ingredients * 4:
        center = rng.randint(60, 260), rng.randint(30, 226)
        cv2.circle(image, center, rng.randint(12, 24), _COLORS[at], cv2.FILLED, cv2.LINE_AA)
    return image
