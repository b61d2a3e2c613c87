"""Recipe1M's layout: an LMDB of pickled records, pickled ids and ingredient names, and photos in nested folders."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Sample
from ppdata.sources.lines import Lines
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.lmdb_reader import fit_in_memory, open_lmdb
from ppdata.sources.storage.pickles import read_pickle, unpickle

_PHOTOS_USED = 5
_FIX = "Mend the record, or remove its id."


class Recipes(Lines):
    """Each line is the JSON of an id and its ingredients' names."""

    keys = ("image", "label", "img_path", "filename", "id", "ingrs", "intrs", "classes")

    def __init__(self, folder: Path, part: str, photos: Path, for_training: bool) -> None:
        records = folder / f"{part}_lmdb"
        self._reader = open_lmdb(records, fit_in_memory([records]))
        self._photos = ImageStore(photos / part)
        self._for_training = for_training
        id_files = [folder / f"{part}_{kind}.pkl" for kind in ("ids", "keys")]
        id_file, name_file = next(filter(Path.exists, id_files), id_files[0]), folder / f"{part}_split.pkl"
        ids, details = read_pickle(id_file), read_pickle(name_file)
        if not isinstance(ids, list | tuple | np.ndarray) or not isinstance(details, Mapping):
            raise DataError(f"Expected a list of ids in {id_file}, and a dict by id in {name_file}.")
        names = {_text(key): _names_in(entry) for key, entry in details.items()}
        lines = (json.dumps([key, names.get(key)]).encode() for key in map(_text, ids))
        super().__init__(str(records), [b"\n".join(lines)])

    def read(self, index: int, context: Context) -> Sample:
        key, _ = json.loads(self.line(index))
        record = self._record(key)
        try:
            photos = [_text(photo["id"]) for photo in record["imgs"][:_PHOTOS_USED]]
            ingredients, steps = np.asarray(record["ingrs"], np.int64), np.asarray(record["intrs"], np.float32)
            if ingredients.ndim != 1 or steps.ndim != 2:
                raise ValueError(f"ingrs has shape {ingredients.shape}, and intrs {steps.shape}")
            sample = {"id": key, "ingrs": ingredients, "intrs": steps, "classes": int(record["classes"])}
        except (LookupError, TypeError, ValueError) as error:
            raise BadSample(
                "damaged record", f"no key {error}" if type(error) is KeyError else str(error), _FIX
            ) from None
        if not photos:
            raise BadSample("missing image", "the record lists no photo", _FIX)
        name = context.rng.choice(photos) if self._for_training else photos[0]
        path = self._photos.path_of("/".join([*name[:4], name]))
        return sample | {
            "img_path": path,
            "filename": path,
            "label": self.label(index),
            "image": self._photos.read(path, context.image_bytes_wanted),
        }

    def label(self, index: int) -> list[str]:
        if (names := json.loads(self.line(index))[1]) is None:
            raise BadSample("missing record", "the split file lists no ingredients for it", _FIX)
        return names

    def locate(self, index: int) -> str:
        return f"{self.name}:{json.loads(self.line(index))[0]}"

    def _record(self, key: str) -> Any:
        try:
            (content,) = self._reader.get([key.encode()])
        except lmdb.Error as error:
            raise BadSample("damaged record", str(error), _FIX) from None
        if content is None:
            raise BadSample("missing record", "the LMDB has no such id", _FIX)
        try:
            return unpickle(content)
        except DataError as error:
            raise BadSample("damaged record", str(error), _FIX) from None


def _text(value: object) -> str:
    return value.decode("latin1") if isinstance(value, bytes) else str(value)


def _names_in(entry: object) -> list[str] | None:
    names = entry.get("ingredients") if isinstance(entry, Mapping) else None
    return list(map(_text, names)) if isinstance(names, list | tuple | np.ndarray) else None
