"""The four families as one would write them with Pillow and `paddle.io.DataLoader`, for comparison."""

import csv
import gc
import pickle
import random
import re
import zipfile
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
import paddle
from PIL import Image

from ppdata.builder import build_parts

_MEAN, _STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class _Samples(paddle.io.Dataset):
    def __init__(self, rows: list[Any], load: Callable[[Any], Any]) -> None:
        self.rows, self.load = rows, load

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.load(self.rows[index])


def _padded(arrays: Any) -> np.ndarray:
    out = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)), arrays[0].dtype)
    for row, array in zip(out, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return out


def _normalized(picture: Image.Image) -> np.ndarray:
    return ((np.asarray(picture, np.float32) / 255 - _MEAN) / _STD).transpose(2, 0, 1)


def _formulas(section: dict[str, Any], ids: dict[str, int]) -> tuple[_Samples, Any]:
    archive = cache(lambda: zipfile.ZipFile(section["data_dir"]))  # opened in each worker
    captions = zipfile.ZipFile(section["data_dir"]).read(f"{section['split']}/caption.txt").decode()

    def load(row: list[str]) -> Any:
        picture = Image.open(BytesIO(archive().read(f"{section['split']}/{row[0]}.bmp"))).convert("L")
        return np.asarray(picture, np.float32)[None] / 255, np.array([ids[token] for token in row[1:]])

    def collate(samples: list[Any]) -> Any:
        images, labels = zip(*samples, strict=True)
        return [_padded(part) for own in (images, labels) for part in (own, list(map(np.ones_like, own)))]

    return _Samples([line.split() for line in captions.splitlines()], load), collate


def _handwriting(section: dict[str, Any], ids: dict[str, int]) -> tuple[_Samples, Any]:
    def load(row: dict[str, str]) -> Any:
        picture = Image.open(Path(section["data_dir"], row["path"])).convert("L")
        width = min(128, -(-32 * picture.width // picture.height))
        image = np.zeros((1, 32, 128), np.float32)
        image[0, :, :width] = np.asarray(picture.resize((width, 32), Image.BILINEAR), np.float32) / 127.5 - 1
        return image, np.array([ids[character] for character in row["text"]])

    def collate(samples: list[Any]) -> Any:
        images, labels = zip(*samples, strict=True)
        return np.stack(images), np.concatenate(labels), np.array(list(map(len, labels)))

    with open(section["label_file_list"][0], encoding="utf-8", newline="") as file:
        return _Samples(list(csv.DictReader(file)), load), collate


def _code(section: dict[str, Any], ids: dict[str, int]) -> tuple[_Samples, Any]:
    size = section["transforms"][1]["ResizePhoto"]["size"]

    def load(path: Path) -> Any:
        tokens = re.findall(r"(?s)[+-]?\d*\.\d+|[^\W\d]+|\d+|.", path.with_name("code.txt").read_text("utf-8"))
        image = _normalized(Image.open(path).convert("RGB").resize(size, Image.BILINEAR))
        return image, np.array([1, *(ids.get(token, 3) for token in tokens), 2])

    def collate(samples: list[Any]) -> Any:
        images, labels = zip(*sorted(samples, key=lambda sample: -len(sample[1])), strict=True)
        return np.stack(images), _padded(labels), np.array(list(map(len, labels)))

    return _Samples(sorted(Path(section["data_dir"]).rglob("image.jpg")), load), collate


def _recipes(section: dict[str, Any], ids: dict[str, int]) -> tuple[_Samples, Any]:
    prefix = f"{section['data_dir']}/{section['part']}"
    store = cache(lambda: lmdb.open(f"{prefix}_lmdb", readonly=True, lock=False))
    details = pickle.loads(Path(f"{prefix}_split.pkl").read_bytes())

    def load(key: str) -> Any:
        with store().begin() as transaction:
            record = pickle.loads(transaction.get(key.encode()), encoding="latin1")
        name = random.choice(record["imgs"][:5])["id"]
        picture = Image.open(Path(prefix, *name[:4], name)).convert("RGB")
        side = min(picture.size) * 224 // 256
        left, top = (random.randint(0, extent - side) for extent in picture.size)
        picture = picture.resize((224, 224), Image.BILINEAR, (left, top, left + side, top + side))
        steps, multi_hot = np.zeros((20, 1024), np.float32), np.zeros(len(ids), np.float32)
        steps[: len(record["intrs"])] = record["intrs"][:20]
        caption = np.array([1, *(ids[name.lower()] for name in details[key]["ingredients"]), 2])
        multi_hot[caption[1:-1]] = 1
        counts = np.array([len(record["intrs"]), np.count_nonzero(record["ingrs"]), len(caption), record["classes"]])
        small = _normalized(picture.resize((128, 128), Image.BILINEAR))
        return _normalized(picture), small, steps, record["ingrs"].astype(np.int64), counts, multi_hot, caption

    def collate(samples: list[Any]) -> Any:
        *fields, captions = zip(*sorted(samples, key=lambda sample: -len(sample[-1])), strict=True)
        return [*map(np.stack, fields), _padded(captions)]

    return _Samples(list(details), load), collate


_FAMILIES = {"FormulaDataSet": _formulas, "HandwritingDataSet": _handwriting, "ImageCodeDataSet": _code}


def plain_loader(config: dict[str, Any], mode: str) -> paddle.io.DataLoader:
    """It borrows ppdata's vocabulary and first epoch's batches, so that both do the same work."""
    parts = build_parts(config, mode)
    dataset, batch_maker, settings = parts.dataset, parts.batch_maker, parts.settings
    ids = {token: at for at, token in enumerate(dataset.info_dict["character"])}
    batches = [batch_maker.plan.draw(0, step).parts[0].indices for step in range(batch_maker.plan.steps)]
    del parts, dataset, batch_maker  # lmdb opens an environment only once
    gc.collect()
    section = config[mode]["dataset"]
    samples, collate = _FAMILIES.get(section["name"], _recipes)(section, ids)
    return paddle.io.DataLoader(
        samples, batch_sampler=batches * 100, collate_fn=collate, num_workers=settings.num_workers
    )
