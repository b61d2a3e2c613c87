"""One epoch of ppdata."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet  # noqa: F401 (no loader's imports are timed)
import s3fs  # noqa: F401

from benchmarks.shards.job import BATCH_SIZE, CHARACTERS, HEIGHT, MAX_TEXT_LENGTH, WIDTH, Job, time_epoch
from ppdata import build_dataloader
from ppdata.base.atomic_files import write_lines


def _batches(job: Job) -> Iterator[Any]:
    dictionary = Path(job.cache, "dictionary.txt")
    write_lines(dictionary, CHARACTERS)
    augmentation = [{"RecConAug": {"ext_data_num": 2, "image_shape": [HEIGHT, WIDTH, 3]}}, {"RecAug": None}]
    transforms = [
        {"DecodeImage": {"img_mode": "BGR"}},
        *(augmentation if job.is_augmented else []),
        {"CTCLabelEncode": None},
        {"RecResizeImg": {"image_shape": [3, HEIGHT, WIDTH]}},
        {"KeepKeys": {"keep_keys": ["image", "label", "length"]}},
    ]
    dataset = {"name": job.loader, "data_dir": job.data, "cache_dir": job.cache, "transforms": transforms}
    config = {
        # `cache_mb: 0` in Global turns off the cache of decoded images.
        "Global": {"character_dict_path": str(dictionary), "max_text_length": MAX_TEXT_LENGTH, "cache_mb": 0},
        "Train": {"dataset": dataset, "loader": {"batch_size_per_card": BATCH_SIZE, "num_workers": job.workers}},
    }
    with build_dataloader(config, "Train", tensors="numpy") as loader:
        yield from loader


if __name__ == "__main__":
    time_epoch(_batches)
