"""Check that models learn as well from ppdata's loader as from PaddleOCR's.

python -m benchmarks.quality --configs DIR

It trains the small reference recognizer and detector on PP-OCRv6's `Train` chains, from each loader, with three seeds.
The data are ppdata's generated words and pages. The scores are for other images, whose words no training image has.
So that a CPU is enough, the images and batches are smaller than PP-OCRv6's, and the recognizer has only one scale.

The results are saved after each run. If you start it again, it does only the runs that are missing.
"""

import argparse
import os
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple

from benchmarks.arguments import add_configs_folder, add_results_file
from benchmarks.environment import prepare_environment
from benchmarks.measure import in_own_process
from benchmarks.results import load_results, save_result
from ppdata import load_config
from ppdata.examples.paths import resolve_path

_LOADERS = ("ppdata", "PaddleOCR")
_SEEDS = (1, 2, 3)
_LINE_WIDTH = 216  # At the height 32, this is as wide as the longest line that RecConAug joins.


class _Model(NamedTuple):
    config: str
    example: str
    steps: int
    score: str
    overrides: tuple[str, ...]


_MODELS = {
    "rec": _Model(
        "PP-OCRv6_small_rec",
        "words",
        steps=1000,
        score="acc",
        overrides=(
            "Global.character_dict_path=FOLDER/dict.txt",
            f"Train.sampler.scales=[[{_LINE_WIDTH}, 32]]",
            "Train.sampler.first_bs=16",
            "Eval.dataset.transforms.1=CTCLabelEncode",
            f"Eval.dataset.transforms.2.RecResizeImg.image_shape=[3, 32, {_LINE_WIDTH}]",
            "Eval.dataset.transforms.3.KeepKeys.keep_keys=[image, label, length]",
        ),
    ),
    "det": _Model(
        "PP-OCRv6_small_det",
        "pages",
        steps=400,
        score="hmean",
        overrides=(
            "Train.dataset.transforms.4.RandomCrop.size=[256, 256]",
            "Train.loader.batch_size_per_card=4",
            "Eval.dataset.transforms.2={DetResizeForTest: {limit_side_len: 416, limit_type: max}}",
        ),
    ),
}


def _config(model: _Model, seed: int, configs: Path) -> dict[str, Any]:
    folder = resolve_path(f"example:{model.example}")
    overrides = [override.replace("FOLDER", str(folder)) for override in model.overrides]
    config = load_config(next(configs.rglob(f"{model.config}.y*ml")), overrides)
    config["Global"].update(seed=seed, cache_mb=0)
    for mode, label_file, workers in (("Train", "train.txt", 1), ("Eval", "val.txt", 0)):
        config[mode]["dataset"].update(data_dir=str(folder), label_file_list=[str(folder / label_file)])
        config[mode]["loader"]["num_workers"] = workers
    return config


def _run_if_missing(name: str, loader: str, seed: int, arguments: argparse.Namespace) -> dict[str, float]:
    model = _MODELS[name]
    run = f"{name}, {model.steps} steps, {loader}, seed {seed}"
    figures = load_results(arguments.out).get(run)
    if figures is None:
        figures = in_own_process("train", loader, _config(model, seed, arguments.configs), "Train", model.steps)
        save_result(arguments.out, run, figures)
    print(f"{run}: {figures}", flush=True)
    return figures


def _summarize(runs: list[dict[str, float]], score: str) -> str:
    scores = [run[score] for run in runs]
    spread = f" (standard deviation {stdev(scores):.3f})" if len(scores) > 1 else ""
    waiting = mean(run["seconds_waiting_later"] for run in runs)
    seconds = mean(run["seconds"] for run in runs)
    return f"{score} {mean(scores):.3f}{spread}; a run waited for data in {waiting:.1f} of its {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_configs_folder(parser)
    add_results_file(parser, "quality.json")
    parser.add_argument("--models", nargs="+", choices=_MODELS, default=list(_MODELS))
    parser.add_argument("--loaders", nargs="+", choices=_LOADERS, default=_LOADERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=_SEEDS)
    arguments = parser.parse_args()
    prepare_environment()
    os.environ["OMP_NUM_THREADS"] = "1"  # The model has one core, and the loader's worker has another.
    for name in arguments.models:
        runs: dict[str, list[dict[str, float]]] = {loader: [] for loader in arguments.loaders}
        for seed in arguments.seeds:
            for loader, own_runs in runs.items():
                own_runs.append(_run_if_missing(name, loader, seed, arguments))
        for loader, own_runs in runs.items():
            print(f"{name}, {loader}: {_summarize(own_runs, _MODELS[name].score)}", flush=True)


if __name__ == "__main__":
    main()
