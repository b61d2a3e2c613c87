"""Time one case on each of its loaders, and print and save the figures."""

import os
import shutil
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from benchmarks import peers
from benchmarks.cases import CASES, Case
from benchmarks.measure import in_own_process
from benchmarks.results import save_result

FIRST_BATCH = "first-batch"
_FLOOR_SECONDS = 1  # The floor has no random steps, so its rate is steady.

# Two small changes of a kind that users make. Each is a file, a text in it, and what that text becomes.
_CHECKOUT_CHANGES = [
    ("label_ops.py", "text_list = []", "text = text.strip()\n        text_list = []"),
    ("rec_img_aug.py", '+= ext_data["label"]', '+= ext_data["label"].strip()'),
]


def time_case(name: str, case: Case, arguments: Namespace, scratch: Path) -> dict[str, Any]:
    config = case.build(arguments.configs, arguments.corpus.resolve(), scratch, arguments.workers)
    checkout = _changed_checkout(scratch) if case.has_changed_checkout else None
    runs: dict[str, list[dict[str, float]]] = {loader: [] for loader in ("ppdata", *case.peers)}
    floor_rates = []
    for _ in range(arguments.rounds):
        for loader, own_runs in runs.items():
            own_runs.append(in_own_process("speed", loader, config, case.mode, arguments.seconds, checkout))
        floor_rates.append(in_own_process("speed", "floor", config, case.mode, _FLOOR_SECONDS)["rate"])

    rates = {loader: [round(run["rate"], 1) for run in own_runs] for loader, own_runs in runs.items()}
    rates["floor"] = [round(rate, 1) for rate in floor_rates]
    figures = {
        "config": case.config,
        "mode": case.mode,
        "workers": config[case.mode]["loader"]["num_workers"],
        "samples_per_second": rates,
        "megabytes": {loader: round(median(run["memory"] for run in runs[loader]) / 1e6) for loader in runs},
        "cpu_microseconds": {
            loader: round(median(run["cpu_seconds"] for run in runs[loader]) * 1e6) for loader in runs
        },
        "share_of_floor": _median_ratio(rates["ppdata"], rates["floor"]),
    }
    if case.peers:
        figures["ratio"] = _median_ratio(rates["ppdata"], rates[case.peers[0]])
    print(describe_case(name, figures), flush=True)
    save_result(arguments.out, name, figures)
    return figures


def describe_case(name: str, figures: dict[str, Any]) -> str:
    rates = ", ".join(f"{loader} {median(own):,.0f}" for loader, own in figures["samples_per_second"].items())
    ratio = f"{figures['ratio']:.1f}x" if "ratio" in figures else ""
    return f"{name:24}{ratio:>7}{figures['share_of_floor']:6.0%} of the floor   samples/s: {rates}"


def time_first_batch(arguments: Namespace, scratch: Path) -> None:
    """From starting Python to the first batch of a small dataset. After an install, no compiled code is cached."""
    config = CASES["rec-short-epochs"].build(arguments.configs, arguments.corpus.resolve(), scratch, arguments.workers)
    del config["Global"]["cache_mb"]  # A new user has the default.

    def launch(loader: str) -> float:
        return round(in_own_process("launch", loader, config, "Train", time.time()), 2)

    with tempfile.TemporaryDirectory() as empty_cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty_cache):
        seconds = {"ppdata, after an install": launch("ppdata"), "ppdata, later": launch("ppdata")}
    seconds["PaddleOCR"] = launch("PaddleOCR")
    print(f"{FIRST_BATCH:24}" + "; ".join(f"{name}: {value} s" for name, value in seconds.items()), flush=True)
    save_result(arguments.out, FIRST_BATCH, {"seconds": seconds})


def _median_ratio(ours: list[float], theirs: list[float]) -> float:
    return round(median(our_rate / their_rate for our_rate, their_rate in zip(ours, theirs, strict=True)), 3)


def _changed_checkout(scratch: Path) -> Path:
    root = scratch / "changed_checkout"
    if not root.exists():
        for package in ("ppocr", "tools"):
            shutil.copytree(peers.PADDLEOCR / package, root / package)
        for name, old, new in _CHECKOUT_CHANGES:
            path = root / "ppocr" / "data" / "imaug" / name
            text = path.read_text("utf-8")
            if old not in text:
                raise SystemExit(
                    f"{path} lacks the text {old!r}, so it is not from PaddleOCR {peers.PADDLEOCR_VERSION}."
                )
            path.write_text(text.replace(old, new, 1), "utf-8")
    return root
