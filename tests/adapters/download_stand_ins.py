"""Small stand-ins for what the configs for key information extraction and SEED download."""

import json
import random
import string

import cv2

from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb
from tests.helpers import noise

SAMPLE_COUNT = 5

_TOKENIZERS = """
class Tokenizer:
    padding_side = "right"
    pad_token_id = 1
    pad_token_type_id = 0

    @classmethod
    def from_pretrained(cls, name):
        return cls()

    def tokenize(self, text):
        return [word[start : start + 2] for word in text.split() for start in range(0, len(word), 2)]

    def encode(self, text, **keywords):
        ids = [0, *(3 + sum(map(ord, token)) for token in self.tokenize(text)), 2]
        return {"input_ids": ids, "token_type_ids": [0] * len(ids), "attention_mask": [1] * len(ids)}


LayoutLMTokenizer = LayoutLMv2Tokenizer = LayoutXLMTokenizer = Tokenizer
"""
_FASTTEXT = """
import zlib

import numpy as np


class Model:
    def __getitem__(self, word):
        return np.random.default_rng(zlib.crc32(word.encode())).random(300, np.float32)

    def __reduce__(self):
        raise TypeError("cannot pickle 'fasttext_pybind.fasttext' object")  # as the real model says


def load_model(path):
    open(path).close()
    return Model()
"""


def write_stand_ins(folder):
    """Each file is where the configs expect it, if `folder` is the current one."""
    _write(folder / "paddlenlp" / "__init__.py", "")
    _write(folder / "paddlenlp" / "transformers.py", _TOKENIZERS)
    _write(folder / "fasttext.py", _FASTTEXT)
    _write(folder / "cc.en.300.bin", "")

    rng = random.Random(0)
    forms = folder / "train_data" / "XFUND"
    _write(forms / "class_list_xfun.txt", "OTHER\nQUESTION\nANSWER\nHEADER\n")
    for part in ("train", "val"):
        _write_pages(forms / f"zh_{part}" / f"{part}.json", forms / f"zh_{part}" / "image", rng)

    receipts = folder / "train_data" / "wildreceipt"
    _write(receipts / "class_list.txt", "other\nquestion\nanswer\nheader\n")
    _write(receipts / "dict.txt", "\n".join(string.ascii_lowercase))
    for part in ("train", "test"):
        _write_pages(receipts / f"wildreceipt_{part}.txt", receipts, rng)

    for part in ("training", "evaluation"):
        path = folder / "train_data" / "data_lmdb_release" / part
        path.mkdir(parents=True)
        images = [cv2.imencode(".png", noise(32, 80 + 9 * number, number))[1] for number in range(SAMPLE_COUNT)]
        write_lmdb(path, recognition_entries([(image.tobytes(), _word(rng)) for image in images]))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def _word(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))


def _write_pages(label_file, image_folder, rng):
    """The pages differ in their size and their number of texts. The last has more tokens than a model takes."""
    image_folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for number, pair_count in enumerate([*range(2, SAMPLE_COUNT + 1), 60]):
        name = f"{label_file.stem}_{number}.png"
        height, width = 400 + 20 * number, 300 - 10 * number
        cv2.imwrite(str(image_folder / name), noise(height, width, number))
        regions = [_region(0, "header", [], rng), _region(1, "other", [], rng)]
        for question in range(2, 2 + 2 * pair_count, 2):
            link = [[question, question + 1]]
            regions += [_region(question, "question", link, rng), _region(question + 1, "answer", link, rng)]
        lines.append(f"{name}\t{json.dumps(regions, ensure_ascii=False)}\n")
    _write(label_file, "".join(lines))


def _region(number, kind, links, rng):
    left, top = rng.randrange(150), rng.randrange(380)
    right, bottom = left + rng.randint(30, 90), top + rng.randint(8, 16)
    return {
        "id": number,
        "label": kind,
        "linking": links,
        "transcription": f"{_word(rng)} 姓名 {_word(rng)}",
        "points": [[left, top], [right, top], [right, bottom], [left, bottom]],
    }
