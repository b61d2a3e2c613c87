"""Compare SynthTextDataSet with TextRecognitionDataGenerator (TRDG): the speed, and what a recognizer learns.

python -m benchmarks.synthesis speed FOLDER
python -m benchmarks.synthesis train FOLDER --real rec_ic15_words/rec_gt_test.txt

Both draw the same words in the same fonts, which come from TRDG's package. FOLDER keeps TRDG's environment, the lines
and the weights, so that a second run only scores. The labels of --real are left out of the words.
"""

import argparse
import re
import string
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from typing import Any

from ppdata import SynthTextDataSet, build_dataloader
from ppdata.base.atomic_files import write_lines
from ppdata.base.context import Context

# TRDG 1.8.0 calls a method that Pillow 10 has removed.
_REQUIREMENTS = ["pillow==9.5.0", "numpy<2", "opencv-python-headless<4.11", "requests", "tqdm", "wikipedia"]
_REQUIREMENTS += ["arabic-reshaper", "python-bidi==0.4.2"]
_LINE_COUNT = 16_000
_SHARE_OF_NUMBERS = 0.05
_ALPHABET = string.digits + string.ascii_lowercase
_BATCH_SIZE = 32
_TIMED_TRDG_LINES = 300
_ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.synthesis", description=__doc__)
    parser.add_argument("task", choices=["speed", "train"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--real", type=Path, help="a label file of real words, beside its images")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="for the weights and the order of the lines")
    parser.add_argument("--only", choices=["ppdata", "TRDG"])
    arguments = parser.parse_args()
    if arguments.task == "train" and arguments.real is None:
        parser.error("train needs --real")
    folder = arguments.folder.resolve()
    _install_trdg(folder)
    _write_words(folder, arguments.real)
    if arguments.task == "speed":
        _print_speeds(folder)
        return
    for name in [arguments.only] if arguments.only else ["ppdata", "TRDG"]:
        model = _trained_model(_lines_of(name, folder), arguments.steps, arguments.seed)
        print(name, _score(model, arguments.real), flush=True)


def _install_trdg(folder: Path) -> None:
    if (folder / "venv").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    for packages in ["--no-deps", "trdg==1.8.0"], _REQUIREMENTS:
        subprocess.run([folder / "venv/bin/python", "-m", "pip", "install", "--quiet", *packages], check=True)


def _trdg_package(folder: Path) -> Path:
    return next(folder.glob("venv/lib/*/site-packages/trdg"))


def _comparable(text: str) -> str:
    """Scene text is usually scored on its letters and digits, without case."""
    return re.sub("[^0-9a-z]", "", text.lower())


def _write_words(folder: Path, real: Path | None) -> None:
    path = folder / "words.txt"
    scored = set()
    if real is not None:
        scored = {_comparable(line.split("\t")[1]) for line in real.read_text("utf-8").splitlines()}
    if path.exists():
        if scored & set(path.read_text("utf-8").lower().split()):
            sys.exit(f"{path} has some labels of {real}. Use a new folder.")
        return
    english = (_trdg_package(folder) / "dicts/en.txt").read_text("utf-8").split()
    english = [word for word in english if re.fullmatch("[a-z]{2,8}", word)]
    rng = Random(0)
    words: list[str] = []
    while len(words) < _LINE_COUNT:
        word = str(rng.randrange(10, 10_000)) if rng.random() < _SHARE_OF_NUMBERS else rng.choice(english)
        if word not in scored:
            words.append(rng.choice([word, word.title(), word.upper(), word.upper()]))
    write_lines(path, words)


def _run_trdg(folder: Path, settings: str, count: int, *output: Path) -> float:
    """Returns the CPU seconds for one line."""
    script = Path(__file__).with_name("trdg_lines.py")
    fonts = _trdg_package(folder) / "fonts/latin"
    # With -I, the files beside the script cannot hide Python's modules, as our `statistics.py` would.
    command = [folder / "venv/bin/python", "-I", script, folder / "words.txt", fonts, settings, str(count), *output]
    return float(
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1]
    )


def _our_dataset(folder: Path, look: str) -> SynthTextDataSet:
    fonts = _trdg_package(folder) / "fonts/latin"
    return SynthTextDataSet({"corpus": folder / "words.txt", "fonts": fonts, "look": look})


def _print_speeds(folder: Path) -> None:
    for look, settings in ("print", "default"), ("scene", "scene"):
        source = _our_dataset(folder, look).sources[0]
        # The first round is the slowest, because it fills the cache of glyphs.
        for round_number in range(_ROUNDS):
            start = time.process_time()
            for index in range(len(source)):
                source.read(index, Context(round_number * len(source) + index))
            ours = (time.process_time() - start) / len(source)
            theirs = _run_trdg(folder, settings, _TIMED_TRDG_LINES)
            print(
                f"{look}: {1 / ours:,.0f} lines/s; TRDG {settings}: {1 / theirs:,.0f}; {theirs / ours:.1f}x", flush=True
            )


def _lines_of(name: str, folder: Path) -> Path:
    """Draw each word once, and return the label file. TRDG is too slow to draw new lines for each step."""
    lines = folder / name
    if not (lines / "labels.txt").exists():
        lines.mkdir(exist_ok=True)
        if name == "TRDG":
            _run_trdg(folder, "scene", _LINE_COUNT, lines)
        else:
            _save_our_lines(folder, lines)
    return lines / "labels.txt"


def _save_our_lines(folder: Path, lines: Path) -> None:
    source = _our_dataset(folder, "scene").sources[0]
    # TRDG refuses a line whose colors are too alike. We leave out the same words.
    rows = _lines_of("TRDG", folder).read_text("utf-8").splitlines()
    for row in rows:
        name, word = row.split("\t")
        index = int(Path(name).stem)
        record = source.read(index, Context(index))
        assert record["label"] == word
        (lines / name).write_bytes(bytes(record["image"]))
    write_lines(lines / "labels.txt", rows)


def _loader(label_file: Path, mode: str, seed: int = 0) -> Any:
    transforms = [
        {"DecodeImage": {"img_mode": "BGR"}},
        {"CTCLabelEncode": None},  # Without a dictionary, it keeps the digits and the letters, in lower case.
        {"SVTRRecResizeImg": {"image_shape": [3, 32, 100], "padding": False}},
        {"KeepKeys": {"keep_keys": ["image", "label", "length"]}},
    ]
    dataset = {"name": "SimpleDataSet", "data_dir": label_file.parent, "label_file_list": [label_file]}
    is_training = mode == "Train"
    loader = {"batch_size": _BATCH_SIZE, "shuffle": is_training, "drop_last": is_training, "num_workers": 0}
    section = {"dataset": {**dataset, "transforms": transforms}, "loader": loader}
    return build_dataloader({"Global": {"max_text_length": 25, "seed": seed}, mode: section}, mode)


def _trained_model(label_file: Path, steps: int, seed: int) -> Any:
    import paddle

    from ppdata.commands.train.recognition import CRNN

    paddle.seed(seed)
    model = CRNN(classes=len(_ALPHABET) + 1, channels=16, hidden_size=64)
    weights = label_file.with_name(f"steps{steps}_seed{seed}.pdparams")
    if weights.exists():
        model.set_state_dict(paddle.load(str(weights)))
        return model
    rate = paddle.optimizer.lr.OneCycleLR(max_learning_rate=0.005, total_steps=steps, phase_pct=0.1)
    optimizer = paddle.optimizer.Adam(rate, parameters=model.parameters())
    loader = _loader(label_file, "Train", seed)
    batches = (batch for _ in range(steps) for batch in loader)
    for step, (images, labels, lengths) in zip(range(steps), batches, strict=False):
        logits = model(images).transpose([1, 0, 2])
        columns = paddle.full([_BATCH_SIZE], logits.shape[0], "int64")
        loss = paddle.nn.functional.ctc_loss(logits, labels.astype("int32"), columns, lengths)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        if step % 250 == 0:
            print(f"step {step}: loss {float(loss):.3f}, {time.process_time():.0f} CPU seconds", flush=True)
    paddle.save(model.state_dict(), str(weights))
    return model


def _score(model: Any, label_file: Path) -> dict[str, float]:
    from ppdata.commands.train.scores import score_texts

    model.eval()
    loader = _loader(label_file, "Eval")
    encoder = loader.dataset.ops[1]
    pairs: list[tuple[str, str]] = []
    for images, labels, _ in loader:
        guesses = encoder.decode(model(images).argmax(-1).numpy(), merge_repeats=True)
        pairs += zip(encoder.decode(labels.numpy()), guesses, strict=True)
    return {"words": len(pairs), **score_texts(pairs)}


if __name__ == "__main__":
    main()
