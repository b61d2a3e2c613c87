"""Removing multi-scale settings that PaddleOCR ignores. Configs often keep them with a dataset of one scale."""

from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.base.options import as_mapping
from ppdata.base.surroundings import Surroundings

_DATASETS_OF_ONE_SCALE = ("SimpleDataSet", "TextRecDataset", "LMDBDataSet")


def without_ignored_settings(section: dict[str, Any], mode: str, surroundings: Surroundings) -> dict[str, Any]:
    """Return a copy of a `Train` or `Eval` section without those settings. Each one that is removed gives a warning."""
    dataset = as_mapping(section["dataset"], f"{mode}.dataset")
    section = {**section, "dataset": dataset}
    if dataset.get("name") not in _DATASETS_OF_ONE_SCALE:
        return section
    sampler = as_mapping(section.get("sampler"), f"{mode}.sampler")
    is_multi_scale = sampler.get("name") == "MultiScaleSampler"
    has_resize_operator = "Resize" in str(dataset.get("transforms"))
    if mode != "Train" and is_multi_scale and has_resize_operator:
        error = ConfigError(f"{mode}.sampler: the dataset's transforms already resize each image.")
        surroundings.refuse_or_warn(error, "The sampler is ignored, as in PaddleOCR.")
        del section["sampler"]
    if dataset.get("ds_width") and not section.get("sampler"):
        error = ConfigError(f"{mode}.dataset.ds_width: this needs a MultiScaleSampler in `sampler`.")
        surroundings.refuse_or_warn(error, "It is ignored, as in PaddleOCR.")
        del dataset["ds_width"]
    return section
