"""The guide's commands and YAML are taken from its page, and are run on a generated export.

PaddleOCR's source release has no configs and no models, so it gets stand-ins for the config, the trainer and the
exporter. If PPDATA_PADDLEOCR_CONFIGS is the `configs` folder of a whole checkout, the real ones are tested too.
The page's blocks are marked `bash` and `yml`, because test_docs.py would run `sh` and `yaml` blocks one by one.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from benchmarks import peers
from ppdata.commands import main
from ppdata.commands.models.weights import write_weights
from ppdata.text.dictionary import read_dictionary
from tests.commands import bar_reader
from tests.helpers import ROOT
from tests.text.small_fonts import bar_font

GUIDE = ROOT / "docs" / "fine-tuning.md"
NEW_CHARACTER = "䶮"
ENTRIES = f"abcA{NEW_CHARACTER}"
BASE_CONFIG = Path("configs/rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml")

STAND_IN_CONFIG = """
Global: {max_text_length: 25, use_space_char: true}
Architecture:
  algorithm: SVTR_LCNet
  Head: {name: MultiHead, head_list: [CTCHead: , NRTRHead: ]}
Eval:
  dataset:
    name: SimpleDataSet
    transforms:
      - DecodeImage: {img_mode: BGR}
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - RecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  loader: {shuffle: false, drop_last: false, batch_size_per_card: 2, num_workers: 0}
"""
STAND_IN_TRAINER = """
import logging, os, pickle, shutil, sys, yaml
sys.path.insert(0, os.getcwd())
from ppocr.data import build_dataloader
from ppocr.data.imaug.label_ops import CTCLabelEncode

config = yaml.safe_load(open(sys.argv[2]))
settings = config["Global"]
weights = pickle.load(open(settings["pretrained_model"], "rb"))
assert len(weights["head.ctc_head.fc2.bias"]) == len(CTCLabelEncode(**settings).character)
for step, batch in enumerate(build_dataloader(config, "Train", None, logging.getLogger()), start=1):
    assert len(batch) == 5
    print(f"global_step: {step}")
assert list(build_dataloader(config, "Eval", None, logging.getLogger()))
os.makedirs(settings["save_model_dir"])
shutil.copy(settings["pretrained_model"], settings["save_model_dir"] + "/best_accuracy.pdparams")
"""
STAND_IN_EXPORTER = """
import os, shutil, sys
settings = dict(word.split("=") for word in sys.argv[4:])
assert os.path.isfile(settings["Global.pretrained_model"] + ".pdparams")
shutil.copytree("PP-OCRv6_small_rec_infer", settings["Global.save_inference_dir"])
"""
TWO_SMALL_STEPS = {
    "Global": {"epoch_num": 1, "eval_batch_step": [0, 2], "print_batch_step": 1, "use_gpu": False},
    "Optimizer": {"lr": {"warmup_epoch": 0}},
    "Train": {"dataset": {"steps_per_epoch": 2}, "sampler": {"first_bs": 4}, "loader": {"num_workers": 0}},
    "Eval": {"loader": {"num_workers": 0}},
}


def blocks_of(page, language=r"\w*"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def merged(config, changes):
    if not (isinstance(config, dict) and isinstance(changes, dict)):
        return changes
    return config | {key: merged(config.get(key), value) for key, value in changes.items()}


def write_export(folder):
    """Ten pages with two boxes each. Only the first label is wrong."""
    lines = []
    for number in range(10):
        # `split` keeps pages with equal crops together, so each page's texts have their own ending.
        ending = ENTRIES[number // 5] + ENTRIES[number % 5]
        texts = [f"ab c{ending}", f"A{NEW_CHARACTER}b{ending}"]
        page = np.full((200, 200, 3), 128, np.uint8)
        boxes = []
        for top, text in zip((20, 110), texts, strict=True):
            line = bar_reader.draw(text, ENTRIES)
            bottom, right = top + line.shape[0], 20 + line.shape[1]
            page[top:bottom, 20:right] = line
            points = [[20, top], [right, top], [right, bottom], [20, bottom]]
            boxes.append({"transcription": text, "points": points, "difficult": False})
        if number == 0:
            boxes[0]["transcription"] = "cb caa"
        bar_reader.save(folder / f"{number}.png", page)
        lines.append(f"{folder.name}/{number}.png\t{json.dumps(boxes, ensure_ascii=False)}\n")
    (folder / "Label.txt").write_text("".join(lines), "utf-8")


def write_stand_ins_for_downloads():
    Path("fonts").mkdir()
    bar_font(dict.fromkeys(ENTRIES, 12)).save("fonts/bars.ttf")
    Path("PP-OCRv6_small_rec_infer").mkdir()
    bar_reader.write_onnx(Path("PP-OCRv6_small_rec_infer/inference.onnx"), ENTRIES)
    # Only the layers that depend on the dictionary. The trainer initializes the others.
    entry_count = len(read_dictionary(Path("ppocr/utils/dict/ppocrv6_tiny_dict.txt"))) + 1
    shapes = {
        "head.ctc_head.fc2.weight": (80, entry_count + 1),
        "head.ctc_head.fc2.bias": entry_count + 1,
        "head.gtc_head.embedding.embedding.weight": (entry_count + 5, 384),
        "head.gtc_head.tgt_word_prj.weight": (384, entry_count + 5),
    }
    weights = {name: np.random.default_rng(0).random(shape, np.float32) for name, shape in shapes.items()}
    write_weights(Path("PP-OCRv6_tiny_rec_pretrained.pdparams"), weights)


def write_config():
    changed_keys, new_section = map(yaml.safe_load, blocks_of(GUIDE, "yml"))
    config = merged(yaml.safe_load(BASE_CONFIG.read_text("utf-8")), changed_keys) | new_section
    config["Global"]["use_space_char"] = False  # as `dict` says
    Path("my.yml").write_text(yaml.safe_dump(merged(config, TWO_SMALL_STEPS)), "utf-8")


def run_in_paddleocrs_environment(arguments):
    # The child gets a session of its own, because PaddleOCR's signal handler kills its whole process group.
    result = subprocess.run(
        [peers.PYTHON, *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1", "NO_ALBUMENTATIONS_UPDATE": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(params=["source release", "whole checkout"])
def checkout(request, paddleocr, tmp_path, monkeypatch):
    """Makes the current folder a checkout of PaddleOCR."""
    monkeypatch.chdir(tmp_path)
    if request.param == "whole checkout":
        tree = request.getfixturevalue("paddleocr_configs").parent
        if not (tree / "ppocr" / "modeling").is_dir():
            pytest.skip(f"{tree} is no whole checkout")
        for part in ("ppocr", "tools", BASE_CONFIG.parent):
            shutil.copytree(tree / part, part)
    else:
        for part in ("ppocr", "tools"):
            shutil.copytree(paddleocr / part, part)
        stand_ins = {
            BASE_CONFIG: STAND_IN_CONFIG,
            Path("tools/train.py"): STAND_IN_TRAINER,
            Path("tools/export_model.py"): STAND_IN_EXPORTER,
        }
        for path, text in stand_ins.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")


@pytest.mark.slow
def test_the_guide_leads_from_an_export_to_an_inference_model(checkout, capsys):
    assert f"`{BASE_CONFIG.as_posix()}`" in GUIDE.read_text("utf-8")
    write_export(Path("scans"))
    write_stand_ins_for_downloads()
    write_config()

    outputs = {}
    for line in "".join(blocks_of(GUIDE, "bash")).splitlines():
        program, *arguments = line.split()
        if program == "python":
            output = run_in_paddleocrs_environment(arguments)
        elif arguments[0] == "run":
            output = run_in_paddleocrs_environment(["-m", program, *arguments])
        else:
            code = main(arguments)
            output = "".join(capsys.readouterr())
            assert (program, code) == ("ppdata", 0), output
        outputs.setdefault(arguments[0], []).append(output)

    assert "Suspect labels: 1." in outputs["audit"][0] and "'cb caa' is read as 'ab caa'" in outputs["audit"][0]
    assert "use_space_char: false" in outputs["dict"][0]
    assert f"Added 1: '{NEW_CHARACTER}'" in outputs["remap"][0]
    training = outputs["run"][0]
    assert "global_step: 2" in training
    assert "not matched" not in training and "not in model" not in training
    assert "my_rec has read 2 samples" in outputs["audit"][1] and "the model lacks" not in outputs["audit"][1]


def test_the_chinese_guide_has_the_same_commands_and_configs():
    assert blocks_of(GUIDE.with_name("fine-tuning.zh-CN.md")) == blocks_of(GUIDE) != []
