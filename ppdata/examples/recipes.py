"""The example `recipes`, in the format of the dataset Recipe1M. A photo shows each ingredient as colored spots."""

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

_INGREDIENTS = [
    *("Salt", "Sugar", "Flour", "Butter", "Egg", "Milk", "Olive Oil", "Garlic", "Onion", "Tomato", "Basil", "Rice"),
    *("Lemon", "Carrot", "Beef", "Chicken", "Honey", "Ginger", "Pepper", "Potato", "Apple", "Cheese", "Cream", "Mint"),
]
# Each ingredient has one color. Grays are left out, since the background is gray.
_COLORS = [color for color in product((20, 130, 240), repeat=3) if len(set(color)) > 1]
_SPOTS_PER_INGREDIENT = 4
_RECIPE_COUNTS = {"train": 960, "val": 100}

# These are fixed by the format.
_INSTRUCTION_VECTOR_LENGTH = 1024
_INGREDIENT_VECTOR_LENGTH = 20
_PADDING_ID = 0
_END_ID = 1
_FIRST_INGREDIENT_ID = 2


def write_recipes(folder: Path, rng: Random) -> None:
    # A recipe has one instruction for each ingredient. Recipe1M stores an instruction as a vector.
    shape = (len(_INGREDIENTS), _INSTRUCTION_VECTOR_LENGTH)
    instructions = np.random.default_rng(0).standard_normal(shape, np.float32)
    for part, count in _RECIPE_COUNTS.items():
        records = {}
        ingredient_names = {}
        for _ in range(count):
            recipe_id = _invent_id(rng)
            ingredient_count = rng.randint(2, 6)
            chosen = rng.sample(range(len(_INGREDIENTS)), ingredient_count)
            photo_count = rng.randint(1, 2)
            photos = [f"{_invent_id(rng)}.jpg" for _ in range(photo_count)]
            for photo in photos:
                # The photo 3fa9c0.jpg lies in the folder 3/f/a/9.
                save_image(folder.joinpath(part, *photo[:4], photo), _draw_dish(chosen, rng))
            ingredient_names[recipe_id] = [_INGREDIENTS[number] for number in chosen]
            ingredient_ids = [_FIRST_INGREDIENT_ID + number for number in chosen]
            records[recipe_id] = record_of(ingredient_ids, instructions[chosen], chosen[0], photos)
        save_part(folder, part, records, ingredient_names)


def record_of(
    ingredient_ids: list[int], instructions: np.ndarray, category: int, photos: Iterable[str]
) -> dict[str, Any]:
    """One recipe as Recipe1M stores it. `category` counts from 0, but the stored class counts from 1."""
    ids = [*ingredient_ids, _END_ID]
    ids += [_PADDING_ID] * (_INGREDIENT_VECTOR_LENGTH - len(ids))
    return {
        "ingrs": np.array(ids, np.uint16),
        "intrs": instructions,
        "classes": category + 1,
        "imgs": [{"id": name} for name in photos],
    }


def save_part(folder: Path, part: str, records: Mapping[str, Any], ingredient_names: Mapping[str, list[str]]) -> None:
    """Write the LMDB and the two pickle files of a part such as `train`. The keys of both mappings are recipe ids."""
    entries = ((recipe_id.encode(), _pickled(record)) for recipe_id, record in records.items())
    write_lmdb(folder / f"{part}_lmdb", entries)
    (folder / f"{part}_ids.pkl").write_bytes(_pickled(list(records)))
    details = {recipe_id: {"ingredients": names} for recipe_id, names in ingredient_names.items()}
    (folder / f"{part}_split.pkl").write_bytes(_pickled(details))


def _pickled(value: object) -> bytes:
    return pickle.dumps(value, protocol=2)


def _invent_id(rng: Random) -> str:
    return f"{rng.getrandbits(40):010x}"


def _draw_dish(ingredient_numbers: list[int], rng: Random) -> np.ndarray:
    background = rng.randint(100, 160)
    image = np.full((256, 320, 3), background, np.uint8)
    for _ in range(_SPOTS_PER_INGREDIENT):
        for number in ingredient_numbers:
            center = (rng.randint(60, 260), rng.randint(30, 226))
            radius = rng.randint(12, 24)
            cv2.circle(image, center, radius, _COLORS[number], cv2.FILLED, cv2.LINE_AA)
    return image
