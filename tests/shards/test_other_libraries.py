"""The `webdataset` and `datasets` libraries read our shards, and we read theirs."""

import json
import os
import subprocess
import sys

import cv2
import pytest

from ppdata import ParquetDataSet, TarDataSet
from tests.helpers import ROOT, noise
from tests.shards.helpers import write_shards

pytestmark = pytest.mark.slow

PYTHON = ROOT / ".envs" / "shard-readers" / "bin" / "python"
SCRIPT = """
import glob, json, datasets, webdataset

seen = {}
samples = list(webdataset.WebDataset(sorted(glob.glob("tar/*.tar")), shardshuffle=False).decode("pil"))
seen["webdataset"] = [[sample["png"].width, sample["txt"]] for sample in samples]
for folder, image, text in [("tar", "png", "txt"), ("parquet", "image", "text")]:
    rows = datasets.load_dataset(f"./{folder}", split="train")
    seen[folder] = [[row[image].width, row[text]] for row in rows]

rows.to_parquet("theirs/train-00000-of-00001.parquet", batch_size=7)
with webdataset.ShardWriter("theirs/%03d.tar", maxcount=15, verbose=0) as writer:
    for number, row in enumerate(rows.cast_column("image", datasets.Image(decode=False))):
        label = {"txt": row["text"]} if number < 15 else {"json": {"text": row["text"]}}
        writer.write({"__key__": f"a/{number}", "png": row["image"]["bytes"], **label})
print(json.dumps(seen))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the Makefile makes this environment")
def test_both_directions(words, tmp_path):
    assert PYTHON.exists(), "run make .envs/shard-readers/installed"
    words.labels[1] = '榆 "a"'
    words.image(2).write_bytes(cv2.imencode(".jpg", noise(24, 32))[1].tobytes())
    for format in ("tar", "parquet"):
        write_shards(words, tmp_path / format, format)
    (tmp_path / "theirs").mkdir()
    environment = os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": ""}
    output = subprocess.check_output([PYTHON, "-c", SCRIPT], cwd=tmp_path, env=environment)
    expected = [[30 + number, label] for number, label in enumerate(words.labels)]
    assert json.loads(output) == {"webdataset": expected, "tar": expected, "parquet": expected}
    records = [(words.image(number).read_bytes(), label) for number, label in enumerate(words.labels)]
    for dataset in (TarDataSet, ParquetDataSet):
        assert [(sample["image"], sample["label"]) for sample in dataset({"data_dir": tmp_path / "theirs"})] == records
