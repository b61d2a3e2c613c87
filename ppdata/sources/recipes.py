"""Recipes and their photos, in Recipe1M's layout."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.sources.lines import Lines
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.lmdb_reader import fit_in_memory, open_lmdb
from ppdata.sources.storage.pickles import read_pickle, unpickle

_MAX_PHOTOS = 5  # of one recipe; later ones are never used
_PHOTO_FOLDER_DEPTH = 4  # the photo abcdef.jpg is the file a/b/c/d/abcdef.jpg
_FIX = "Fix the record, or remove its id."


class Recipes(Lines):
    """One part of Recipe1M, such as `train`.

    `<part>_lmdb` has a pickled recipe for each id. `<part>_ids.pkl` or `<part>_keys.pkl` lists the ids.
    `<part>_split.pkl` has the names of each recipe's ingredients, which are its label. We keep each id and its names
    as a line of JSON. Training takes a random photo of a recipe, and other modes take the first.
    """

    keys = ("image", "label", "img_path", "filename", "id", "ingrs", "intrs", "classes")

    def __init__(self, folder: Path, part: str, photos: Path, for_training: bool) -> None:
        lmdb_path = folder / f"{part}_lmdb"
        self._reader = open_lmdb(lmdb_path, fit_in_memory([lmdb_path]))
        self._photos = ImageStore(photos / part)
        self._for_training = for_training

        id_file = _find_id_file(folder, part)
        split_file = folder / f"{part}_split.pkl"
        ids = read_pickle(id_file)
        entries = read_pickle(split_file)
        if not isinstance(ids, list | tuple | np.ndarray) or not isinstance(entries, Mapping):
            raise DataError(f"Expected a list of ids in {id_file}, and a dict by id in {split_file}.")
        names = {_as_text(recipe_id): _ingredient_names_in(entry) for recipe_id, entry in entries.items()}
        lines = [json.dumps([recipe_id, names.get(recipe_id)]).encode() for recipe_id in map(_as_text, ids)]
        super().__init__(str(lmdb_path), [b"\n".join(lines)])

    def read(self, index: int, context: Context) -> Record:
        recipe_id, _ = json.loads(self.line(index))
        recipe = self._load_recipe(recipe_id)
        try:
            photos = [_as_text(photo["id"]) for photo in recipe["imgs"][:_MAX_PHOTOS]]
            ingredients = np.asarray(recipe["ingrs"], np.int64)
            instructions = np.asarray(recipe["intrs"], np.float32)
            if ingredients.ndim != 1 or instructions.ndim != 2:
                raise ValueError(f"ingrs has shape {ingredients.shape}, and intrs {instructions.shape}")
            class_number = int(recipe["classes"])
        except KeyError as error:
            raise BadSample("damaged record", f"no key {error}", _FIX) from None
        except (LookupError, TypeError, ValueError) as error:
            raise BadSample("damaged record", str(error), _FIX) from None
        if not photos:
            raise BadSample("missing image", "the record lists no photo", _FIX)
        photo = context.rng.choice(photos) if self._for_training else photos[0]
        folders = photo[:_PHOTO_FOLDER_DEPTH]
        path = self._photos.path_of("/".join([*folders, photo]))
        return {
            "id": recipe_id,
            "ingrs": ingredients,
            "intrs": instructions,
            "classes": class_number,
            "img_path": path,
            "filename": path,
            "label": self.label(index),
            "image": self._photos.read(path, context.image_bytes_wanted),
        }

    def label(self, index: int) -> list[str]:
        _, names = json.loads(self.line(index))
        if names is None:
            raise BadSample("missing record", "the split file lists no ingredients for it", _FIX)
        return names

    def locate(self, index: int) -> str:
        recipe_id, _ = json.loads(self.line(index))
        return f"{self.name}:{recipe_id}"

    def _load_recipe(self, recipe_id: str) -> Any:
        try:
            (content,) = self._reader.get([recipe_id.encode()])
        except lmdb.Error as error:
            raise BadSample("damaged record", str(error), _FIX) from None
        if content is None:
            raise BadSample("missing record", "the LMDB has no such id", _FIX)
        try:
            return unpickle(content)
        except DataError as error:
            raise BadSample("damaged record", str(error), _FIX) from None


def _find_id_file(folder: Path, part: str) -> Path:
    usual_file = folder / f"{part}_ids.pkl"
    other_file = folder / f"{part}_keys.pkl"
    if other_file.exists() and not usual_file.exists():
        return other_file
    return usual_file


def _as_text(value: object) -> str:
    return value.decode("latin1") if isinstance(value, bytes) else str(value)


def _ingredient_names_in(entry: object) -> list[str] | None:
    if not isinstance(entry, Mapping):
        return None
    names = entry.get("ingredients")
    if not isinstance(names, list | tuple | np.ndarray):
        return None
    return [_as_text(name) for name in names]
