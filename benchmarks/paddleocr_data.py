"""Data in each of PaddleOCR's formats, for running its configs with only their paths changed."""

import json
import pickle
import zipfile
from typing import Any

import cv2
import numpy as np

from benchmarks import peers
from benchmarks.curved_pages import curved_rows, kind_of_curved_pages
from ppdata import load_config
from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import encoded, save_image
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

_NOT_NATIVE = ("VQA", "KieLabel", "SEED")


def is_native(config):
    return not any(name in str(config["Train"]["dataset"]) for name in _NOT_NATIVE)


def with_paddleocrs_files(node: Any) -> Any:
    """Its configs name dictionaries from the root of its tree."""
    if isinstance(node, dict):
        return {key: with_paddleocrs_files(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(with_paddleocrs_files, node))
    return str(peers.PADDLEOCR / node) if str(node).startswith(("ppocr/", "./ppocr/")) else node


class PaddleOCRData:
    def __init__(self, corpus, folder, count=24, repeats=1, words=None):
        self.folder, self._repeats = folder, repeats
        words = words or corpus / "rec_ic15_words"
        rows = [line.split("\t") for line in (words / "rec_gt_test.txt").read_text("utf-8").splitlines()]
        rows = [
            (words / name, label) for name, label in rows if label.isalnum() and label.isascii() and len(label) < 20
        ]
        rows = rows[:count]
        self._listed("words", rows)
        self._listed("angles", [(path, 180 * (at % 2)) for at, (path, _) in enumerate(rows)])
        write_lmdb(folder / "lmdb", recognition_entries((path.read_bytes(), label) for path, label in rows * repeats))
        self._write_pairs(rows * (repeats // 4 + 1))
        pages = (corpus / "det_ic15" / "test_icdar2015_label.txt").read_text("utf-8").splitlines()
        self._listed(
            "pages", [(corpus / "det_ic15" / line.split("\t")[0], line.split("\t")[1]) for line in pages[:count]]
        )
        self._listed("curved", curved_rows(corpus, is_flat=False)[:count])
        self._listed("curved_flat", curved_rows(corpus, is_flat=True)[:count])
        self._write_formulas(corpus / "crohme_2014" / "data.zip", count)
        self._write_tables(corpus / "table_pubtabnet")

    def config(self, path):
        config = with_paddleocrs_files(load_config(path))
        for mode in ("Train", "Eval"):
            dataset = config[mode]["dataset"]
            dataset.update(self._paths(dataset["name"], str(dataset["transforms"]), config))
            if "ratio_list" in dataset:
                dataset["ratio_list"] = [1.0]
        if "SRLabelEncode" in str(config):  # its dictionary is not shipped
            config["Global"]["character_dict_path"] = str(self.folder / "strokes.txt")
        if path.stem == "PP-OCRv4_mobile_rec_distillation":  # it lacks a resize, so PaddleOCR rejects every sample
            config["Train"]["dataset"]["transforms"].insert(-1, {"RecResizeImg": {"image_shape": [3, 48, 320]}})
        return config

    def _paths(self, name, operators, config):
        if name.startswith("LMDB"):
            return {"data_dir": str(self.folder / ("pairs" if name.endswith("SR") else "lmdb"))}
        if name == "LaTeXOCRDataSet":
            return {"data_dir": "/", "data": str(self.folder / "printed.pkl"), "keep_smaller_batches": True}
        if curved := kind_of_curved_pages(config):
            return {"data_dir": "/", "label_file_list": [str(self.folder / f"{curved}.txt")]}
        kinds = {"Table": f"tables{8 if 'xyxyxyxy' in operators else 4}", "DetLabel": "pages"}
        kinds |= {"ClsLabel": "angles", "CANLabel": "handwritten", "UniMER": "printed", "": "words"}
        kind = next(kind for mark, kind in kinds.items() if mark in operators)
        return {"data_dir": "/", "label_file_list": [str(self.folder / f"{kind}.txt")]}

    def _listed(self, name, rows):
        write_lines(self.folder / f"{name}.txt", (f"{path}\t{label}" for path, label in rows * self._repeats))

    def _write_pairs(self, rows):
        entries = {b"num-samples": b"%d" % len(rows)}
        for number, (path, label) in enumerate(rows, 1):
            sharp = cv2.imread(str(path))
            entries[b"image_hr-%09d" % number] = encoded(sharp)
            entries[b"image_lr-%09d" % number] = encoded(cv2.resize(sharp, None, fx=0.5, fy=0.5))
            entries[b"label-%09d" % number] = label.encode()
        write_lmdb(self.folder / "pairs", entries.items())
        write_lines(self.folder / "strokes.txt", (f"{chr(code)} {code}" for code in range(48, 123)))

    def _write_formulas(self, path, count):
        archive, handwritten, printed, by_size = zipfile.ZipFile(path), [], [], {}
        for at, line in enumerate(archive.read("2014/caption.txt").decode().splitlines()[:count]):
            name, label = line.split("\t")
            image = cv2.imdecode(np.frombuffer(archive.read(f"2014/{name}.bmp"), np.uint8), cv2.IMREAD_GRAYSCALE)
            size = (256, 64) if at % 2 else (480, 96)
            for rows, pixels in (
                (handwritten, ~image),
                (printed, cv2.resize(~image, size, interpolation=cv2.INTER_AREA)),
            ):
                rows.append((self.folder / "formulas" / f"{name}_{pixels.shape[1]}.png", label))
                save_image(rows[-1][0], pixels)
            by_size.setdefault(size, []).append((label, str(printed[-1][0])))
        self._listed("handwritten", handwritten)
        self._listed("printed", printed)
        (self.folder / "printed.pkl").write_bytes(
            pickle.dumps({size: own * self._repeats for size, own in by_size.items()})
        )

    def _write_tables(self, folder):
        tables = list(map(json.loads, next(folder.glob("*.jsonl")).read_text("utf-8").splitlines()))
        tables = [table for table in tables if len(table["html"]["structure"]["tokens"]) < 490]
        for table in tables:
            table["filename"] = str(folder / table["filename"])
        write_lines(self.folder / "tables4.txt", map(json.dumps, tables * self._repeats))
        for cell in (cell for table in tables for cell in table["html"]["cells"] if "bbox" in cell):
            left, top, right, bottom = cell["bbox"]
            cell["bbox"] = [[left, top], [right, top], [right, bottom], [left, bottom]]
        write_lines(self.folder / "tables8.txt", map(json.dumps, tables * self._repeats))
