"""The script that wrote the files in this folder, with ppdata at commit 0620cb7.

Users have such files, so every later ppdata must open them. Never write them again with a later ppdata.
For a new format version, add new files beside these.

It ran in an empty folder, with NumPy 1. NumPy 1 cannot read a .pdparams file that NumPy 2 wrote.
"""

import json
from pathlib import Path

import cv2
import numpy as np
from ppdata.atomic import write_lines
from ppdata.cli import main
from ppdata.imaug.charset import write_dictionary
from ppdata.train.trainer import train

from ppdata import build_dataloader

DECODE = {"DecodeImage": None}
LABEL_FILE = {"name": "SimpleDataSet", "data_dir": ".", "label_file_list": ["labels.txt"]}
LMDB = {"name": "LMDBDataSet", "data_dir": "converted_lmdb_1"}


def write_data():
    cv2.imwrite("word.png", np.arange(8 * 16, dtype=np.uint8).reshape(8, 16))
    write_lines(Path("labels.txt"), [f"word.png\ta{number}" for number in range(20)])
    # With more than 32 records, a state of version 1 compares only some of the labels.
    write_lines(Path("to_convert.txt"), [f"word.png\tb{number}" for number in range(34)])
    main(["convert", "to_convert.txt", "converted_lmdb_1"])
    Path("to_convert.txt").unlink()
    write_lines(Path("dictionary.txt"), "ab0123456789")
    write_dictionary(Path("vocabulary_1.json"), ["\n", " ", '"', "print", "(", ")", "字"], as_json=True)


def write_loader_state(name, dataset, **sampler):
    """Stop in the second epoch. Record the rest of that epoch, and the whole of the next one."""
    transforms = [DECODE, {"KeepKeys": {"keep_keys": ["image", "label"]}}]
    section = {"dataset": dataset | {"transforms": transforms}, "loader": {"batch_size_per_card": 4}, **sampler}
    config = {"Global": {"seed": 7}, "Train": section}
    loader = build_dataloader(config, "Train")
    list(loader)
    second_epoch = iter(loader)
    next(second_epoch)
    next(second_epoch)
    state = loader.state_dict()
    epochs = []
    for batches in (second_epoch, loader):
        epochs.append([{"shape": list(images.shape), "labels": labels} for images, labels in batches])
    write_lines(Path(f"loader_state_1_{name}.json"), [json.dumps({"config": config, "state": state, "epochs": epochs})])


def write_checkpoint():
    transforms = [
        DECODE,
        {"CTCLabelEncode": None},
        {"RecResizeImg": {"image_shape": [3, 32, 32]}},
        {"KeepKeys": {"keep_keys": ["image", "label", "length"]}},
    ]
    settings = {"character_dict_path": "dictionary.txt", "max_text_length": 4, "use_gpu": False}
    config = {
        "Global": {"epoch_num": 1, "save_model_dir": "checkpoint_1", **settings},
        "Architecture": {"model_type": "rec", "algorithm": "CompactCRNN", "channels": 1, "hidden_size": 2},
        "Optimizer": {"name": "Adam", "lr": {"name": "Const", "learning_rate": 0.01}},
        "Train": {"dataset": LABEL_FILE | {"transforms": transforms}, "loader": {"batch_size_per_card": 4}},
    }
    train(config)
    write_lines(Path("checkpoint_1", "config.json"), [json.dumps(config)])


if __name__ == "__main__":
    write_data()
    write_loader_state("label_file", LABEL_FILE | {"ratio_list": [0.8]})
    write_loader_state("lmdb", LMDB)
    members = [LABEL_FILE | {"batch_ratio": 0.3}, LMDB | {"batch_ratio": 0.7}]
    write_loader_state("mix", {"name": "BalancedDataSet", "datasets": members})
    sampler = {"name": "MultiScaleSampler", "scales": [[32, 16], [32, 32]], "first_bs": 4, "fix_bs": False}
    write_loader_state("multi_scale", LABEL_FILE | {"name": "MultiScaleDataSet"}, sampler=sampler)
    write_checkpoint()
