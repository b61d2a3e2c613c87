"""Every native config of PaddleOCR 3.7.0, beside PaddleOCR."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from benchmarks.paddleocr_data import PaddleOCRData, is_native
from ppdata import ConfigError, build_dataloader, load_config
from ppdata.base.atomic_files import write_lines
from tests.parity import assert_same, skip_if_paddleocr_cannot_run

FOLDER = Path(os.environ.get("PPDATA_PADDLEOCR_CONFIGS", "absent"))
NATIVE = [path for path in sorted(FOLDER.rglob("*.y*ml")) if is_native(load_config(path))]
PADDING_COLLATORS = ("DyMaskCollator", "UniMERNetCollator", "LaTeXOCRCollator")
RANDOM_IN_EVAL = {"VLLabelEncode": (2, 3, 4), "'ch': True": (2, 3)}


@pytest.fixture(scope="module")
def data(corpus, paddleocr, tmp_path_factory):
    return PaddleOCRData(corpus, tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def oracle_batches(oracle):
    """Many configs differ only in their models, and the oracle is slow."""
    known = {}

    def batches(config, mode, count):
        skip_if_paddleocr_cannot_run(oracle, config[mode]["dataset"]["transforms"])
        read = ("character_dict_path", "max_text_length", "use_space_char", "max_seq_len", "num_heads", "box_format")
        key = json.dumps([mode, config[mode], [config["Global"].get(name) for name in read]])
        if key not in known:
            known.clear()  # neighbors are alike, and batches are large
            known[key] = oracle("batches", config, mode, count)
        return known[key]

    return batches


def small(config, mode, size):
    config[mode]["loader"].update(num_workers=0, shuffle=False, drop_last=False)
    if "sampler" in config[mode]:
        config[mode]["sampler"]["first_bs"] = size
    elif config[mode]["loader"]["batch_size_per_card"] > 1:
        config[mode]["loader"]["batch_size_per_card"] = size
    return config


def only_readable_words(section, folder):
    """In evaluation, PaddleOCR's PGNet replaces a page if one of its texts has no known character."""
    lines = []
    for line in Path(section["dataset"]["label_file_list"][0]).read_text("utf-8").splitlines():
        name, label = line.split("\t")
        entries = [entry for entry in json.loads(label) if any(map(str.isalnum, entry["transcription"]))]
        lines.append(f"{name}\t{json.dumps(entries)}")
    write_lines(folder / "readable.txt", lines)
    return str(folder / "readable.txt")


def test_there_are_144(paddleocr_configs):
    assert len(NATIVE) == 144


@pytest.mark.parametrize("path", NATIVE, ids=lambda path: path.stem)
def test_eval_has_the_same_values(path, data, oracle_batches, tmp_path):
    config = data.config(path)
    is_pages = not {"det", "e2e"}.isdisjoint(path.parts) or "DetLabelEncode" in str(config["Eval"])
    if "E2ELabelEncodeTest" in str(config["Eval"]):
        config["Eval"]["dataset"]["label_file_list"] = [only_readable_words(config["Eval"], tmp_path)]
    length, theirs = oracle_batches(small(config, "Eval", 1 if is_pages else 5), "Eval", 2 if is_pages else 3)
    loader = build_dataloader(config, "Eval")
    assert len(loader) == length
    varying = next((fields for mark, fields in RANDOM_IN_EVAL.items() if mark in str(config["Eval"])), ())
    for their_batch, our_batch in zip(theirs, loader, strict=False):
        assert_same(our_batch, their_batch, values=False)
        assert_same(*([field for at, field in enumerate(b) if at not in varying] for b in (our_batch, their_batch)))


@pytest.mark.parametrize("path", NATIVE, ids=lambda path: path.stem)
def test_train_has_the_same_fields_shapes_and_dtypes(path, data, oracle_batches):
    config = small(data.config(path), "Train", 2 if "det" in path.parts else 6)
    loader = build_dataloader(config, "Train")
    count = len(config["Train"].get("sampler", {}).get("scales", [0]))
    ours = [[np.asarray(field) for field in batch] for batch in loader] if count > 1 else [next(iter(loader))]
    for step in config["Train"]["dataset"]["transforms"]:
        if "LatexTrainTransform" in step:  # PaddleOCR's does not build on albumentations 2
            step["LatexTestTransform"] = step.pop("LatexTrainTransform") and None
    length, theirs = oracle_batches(config, "Train", 100 if count > 1 else 1)
    assert len(loader) == length
    by_shape = (sorted(run, key=lambda batch: tuple(batch[0].shape)) for run in (ours, theirs))
    for our_batch, their_batch in zip(*by_shape, strict=True):
        if config["Train"]["loader"].get("collate_fn") in PADDING_COLLATORS:  # shapes follow from the samples drawn
            our_batch, their_batch = ([np.asarray(f)[..., :1, :1] for f in b] for b in (our_batch, their_batch))
        assert_same(our_batch, their_batch, values=False)


def test_the_config_without_a_resize_says_so(data, paddleocr_configs):
    config = data.config(paddleocr_configs / "rec/PP-OCRv4/PP-OCRv4_mobile_rec_distillation.yml")
    del config["Train"]["dataset"]["transforms"][-2]
    with pytest.raises(ConfigError, match=r"'valid_ratio'.*RecResizeImg"):
        build_dataloader(config, "Train")
