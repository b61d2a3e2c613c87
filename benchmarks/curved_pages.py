"""Total-Text's pages, with 14 points in each polygon. PaddleOCR's configs for curved text expect that."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ppdata.imaug.det.geometry.sides import LongSides

_PIECES = 6  # So each side has 7 points.
_TALL_RATIO = 2


def kind_of_curved_pages(config: dict[str, Any]) -> str | None:
    """The name of the label file that a config needs, or None if the config is not for curved text."""
    dataset = str(config["Train"]["dataset"])
    if "CTLabelEncode" in dataset:
        return "curved_flat"
    is_sast_for_curves = config.get("PostProcess", {}).get("sample_pts_num", 0) > 2
    if is_sast_for_curves or any(name in dataset for name in ("FCENet", "DRRG", "PGDataSet")):
        return "curved"
    return None


def with_14_points(points: list[list[float]]) -> np.ndarray:
    sides = LongSides(np.array(points), _TALL_RATIO).divided(_PIECES)
    if sides.top[0, 0] > sides.top[-1, 0]:
        sides = sides.backwards()
    return sides.outline().round().astype(np.int64)


def curved_rows(corpus: Path, is_flat: bool) -> list[tuple[Path, str]]:
    """Each page's path and label. CT wants a polygon's numbers in one flat list."""
    folder = corpus / "det_totaltext"
    rows = []
    for line in (folder / "test.txt").read_text("utf-8").splitlines():
        name, label = line.split("\t")
        entries = [entry for entry in json.loads(label) if len(entry["points"]) >= 4]
        for entry in entries:
            points = with_14_points(entry["points"])
            entry["points"] = (points.ravel() if is_flat else points).tolist()
        rows.append((folder / name, json.dumps(entries)))
    return rows
