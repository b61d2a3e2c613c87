"""What a short fine-tune on new characters does to the old ones: with and without `remap`, and synthetic lines.

python -m benchmarks.forgetting

CompactCRNN first learns generated words, with a dictionary of 52 letters. It is then fine-tuned on 500 numbers, with a
dictionary that begins with the 10 digits. Synthetic lines of the first training's words may fill half of each batch.
"""

import argparse
import io
import json
import shutil
import statistics
import string
import tempfile
import time
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from random import Random

from ppdata import load_config
from ppdata.base.atomic_files import write_lines
from ppdata.commands import main as ppdata
from ppdata.examples.common import invent_word, save_image, word_image

_STARTER = Path(__file__).resolve().parent.parent / "configs" / "rec_ctc.yml"
# For each label file: its size, whether it has numbers, and whether its texts are for training or for scoring.
_SETS = {
    "words": (6400, False, "train"),
    "numbers": (500, True, "train"),
    "old": (500, False, "val"),
    "new": (500, True, "val"),
}
_FIRST_STEPS = 1200
_FINE_TUNING_RATE = 0.001


def _run(*words: object) -> str:
    output = io.StringIO()
    with redirect_stdout(output):
        exit_code = ppdata([str(word) for word in words])
    if exit_code:
        raise SystemExit(exit_code)
    return output.getvalue()


def _write_data(folder: Path) -> None:
    rng = Random(0)
    for name, (count, has_numbers, part) in _SETS.items():
        texts: list[str] = []
        while len(texts) < count:
            text = invent_word(rng, part)
            if text.isdecimal() == has_numbers:
                save_image(folder / name / f"{len(texts)}.jpg", word_image(text, rng))
                texts.append(text)
        write_lines(folder / f"{name}.txt", [f"{name}/{number}.jpg\t{text}" for number, text in enumerate(texts)])
        write_lines(folder / f"{name}.corpus", texts)
    write_lines(folder / "old.dict", string.ascii_letters)
    write_lines(folder / "new.dict", string.digits + string.ascii_letters)


def _write_config(folder: Path, datasets: list[dict], steps: int, rate: float, **global_keys: object) -> Path:
    config = load_config(_STARTER)
    config["Global"] |= {"epoch_num": 1, "use_space_char": False, "use_gpu": False, **global_keys}
    config["Optimizer"]["lr"] |= {"learning_rate": rate, "warmup_epoch": 0.05}
    config["Train"]["dataset"] = {
        "name": "BalancedDataSet",
        "datasets": [dataset | {"batch_ratio": 1} for dataset in datasets],
        "steps_per_epoch": steps,
        "transforms": config["Train"]["dataset"]["transforms"],
    }
    config["Eval"]["dataset"] |= _label_file(folder, "old")
    for mode in ("Train", "Eval"):
        config[mode]["loader"]["num_workers"] = 0  # so that this process has all of the CPU time
    path = folder / "config.yml"
    path.write_text(json.dumps(config, default=str), "utf-8")
    return path


def _label_file(folder: Path, name: str) -> dict:
    return {"name": "SimpleDataSet", "data_dir": folder, "label_file_list": [folder / f"{name}.txt"]}


def _accuracy(config: Path, name: str) -> float:
    override = f"Eval.dataset.label_file_list.0={config.with_name(f'{name}.txt')}"
    return json.loads(_run("eval", "-c", config, "-o", override, "--json"))["acc"]


def _fine_tune(folder: Path, steps: int, seed: int, remaps: bool, has_synthetic_lines: bool) -> tuple[float, float]:
    """Return the accuracy on words and on numbers."""
    datasets = [_label_file(folder, "numbers")]
    if has_synthetic_lines:
        datasets.append({"name": "SynthTextDataSet", "corpus": folder / "words.corpus"})
    start = folder / ("remapped.pdparams" if remaps else "bare.pdparams")
    keys = {"character_dict_path": folder / "new.dict", "save_model_dir": folder / "tuned", "pretrained_model": start}
    config = _write_config(folder, datasets, steps, _FINE_TUNING_RATE, seed=seed, **keys)
    first_weights = folder / "first" / "latest.pdparams"
    if remaps:
        _run("remap", first_weights, start, "-c", config, "--force")
    else:
        # Without its other files, the checkpoint has no dictionary. So the last layer starts anew, as in PaddleOCR.
        shutil.copy(first_weights, start)
    _run("train", "-c", config)
    return _accuracy(config, "old"), _accuracy(config, "new")


def _describe(accuracies: tuple[float, ...]) -> str:
    return f"{statistics.mean(accuracies):.1%} ({min(accuracies):.1%} to {max(accuracies):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 400], help="the lengths of the fine-tunes")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_data(folder)
        keys = {"character_dict_path": folder / "old.dict", "save_model_dir": folder / "first"}
        config = _write_config(folder, [_label_file(folder, "words")], _FIRST_STEPS, 0.004, **keys)
        _run("train", "-c", config)
        print(f"Before the fine-tune, the accuracy on words is {_accuracy(config, 'old'):.1%}.\n")
        print("| Steps | `remap` | Synthetic lines | Words (old) | Numbers (new) |\n|---|---|---|---|---|", flush=True)
        for steps, remaps, has_lines in product(arguments.steps, (False, True), (False, True)):
            results = [_fine_tune(folder, steps, seed, remaps, has_lines) for seed in arguments.seeds]
            old, new = zip(*results, strict=True)
            choices = ["yes" if choice else "no" for choice in (remaps, has_lines)]
            print(f"| {steps} | {' | '.join(choices)} | {_describe(old)} | {_describe(new)} |", flush=True)
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
