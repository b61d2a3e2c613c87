"""Time each hand-written kernel against the library calls that could replace it.

A kernel stays only while it makes the whole chain of some real config at least 10% faster, which is a ratio of 1.10.
Two loaders make the same batches in this process, one with the kernel and one without it. They take short turns, and
we count CPU time, so that other work on the machine slows both alike.
"""

import argparse
import ctypes
import logging
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import quantiles
from typing import Any, NamedTuple
from unittest import mock

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import library_calls
from benchmarks.arguments import add_data_folders
from benchmarks.cases import CASES, Case
from benchmarks.data import repeated
from benchmarks.paddleocr_data import PaddleOCRData
from ppdata import build_dataloader
from ppdata.pixels.codecs import decode, jpeg, png
from ppdata.pixels.kernels import bilinear, mls, noise, normalize, pillow_resize, polygons, resize_check

_MIN_RATIO = 1.1
_TURN_SECONDS = 0.02
_BATCHES_HELD = 3
_M_TRIM_THRESHOLD = -1  # This and the next are glibc's numbers for `mallopt`.
_M_MMAP_MAX = -4


class Trial(NamedTuple):
    kernel: Callable[..., Any]
    replacement: Callable[..., Any]
    configs: tuple[str, ...]  # Each is a name in `_CASES`, or the name of one of PaddleOCR's configs and a mode.
    needed_because: str = ""  # Why the replacement cannot do the whole job, however quick it is.


def _curved_text(corpus: Path, scratch: Path) -> dict[str, Any]:
    return repeated(corpus / "det_totaltext" / "test.txt", scratch / "curved.txt", 6_000)


_FORMULAS = ("UniMERNet Train", "PP-FormulaNet-S Eval")
_PAGES = ("det5-train", "det5-curved")

TRIALS = {
    "resize_into": Trial(resize_check.can_resize, lambda *_: False, ("rec-eval", "det-eval")),
    "normalize_into": Trial(
        normalize.normalize_into, library_calls.normalize_into, ("sr_telescope Eval", "formulas", "det5-train")
    ),
    "png": Trial(png.decode_plain_png, library_calls.decode, ("rec-eval", "SLANet Train")),
    "bmp": Trial(decode._decode_plain_bmp, library_calls.decode, ("formulas",)),
    "simplejpeg": Trial(jpeg.decode_jpeg, library_calls.decode, ("det-eval",), "OpenCV does not report a damaged file"),
    "reduced-jpeg": Trial(jpeg._decode_reduced, library_calls.decode_jpeg_in_full, ("code", "recipes")),
    "mls": Trial(mls.warp_by_points, library_calls.warp_by_points, ("rec-train",)),
    "bilinear": Trial(bilinear.can_warp, lambda _: False, ("det5-train", "svtr-lmdb")),
    "darken_half": Trial(noise.darken_half, library_calls.darken_half, ("rec-train", "rec-lines")),
    "add_gaussian": Trial(noise.add_gaussian, library_calls.add_gaussian, ("rec_r45_abinet Train", "UniMERNet Train")),
    "pillow_resize": Trial(pillow_resize.pillow_resize, library_calls.pillow_resize, _FORMULAS),
    # This one runs only up to Pillow 13.0.
    "block_means": Trial(pillow_resize._block_means, library_calls.block_means, _FORMULAS),
    "draw_border": Trial(polygons.draw_border, library_calls.draw_border, _PAGES),
    "are_doubtful": Trial(
        polygons.are_doubtful, library_calls.are_doubtful, _PAGES, "Shapely also refuses polygons that are good"
    ),
}

# Curved text has polygons with many points.
_CASES = CASES | {"det5-curved": Case("PP-OCRv5_mobile_det", "Train", _curved_text)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"by default all: {', '.join(TRIALS)}")
    add_data_folders(parser)
    parser.add_argument("--seconds", type=float, default=4, help="CPU time for one kernel on one config")
    arguments = parser.parse_args()
    if unknown := set(arguments.kernels) - set(TRIALS):
        parser.error(f"unknown kernel {unknown.pop()}; choose from {', '.join(TRIALS)}")
    _act_like_a_worker()
    print(f"OpenCV {cv2.__version__}. A ratio is the time with the library, divided by the time with the kernel.")
    with tempfile.TemporaryDirectory() as scratch:
        configs = _Configs(arguments.configs, arguments.corpus.resolve(), Path(scratch))
        for name in arguments.kernels or TRIALS:
            trial = TRIALS[name]
            medians = []
            for config_name in trial.configs:
                ratios = _time_ratios(trial, *configs.build(config_name), arguments.seconds)
                low, median, high = quantiles(ratios)
                medians.append(median)
                spread = f"half of the {len(ratios)} rounds gave {low:.2f} to {high:.2f}"
                print(f"{name:16} {config_name:22} {median:.2f}  ({spread})")
            print(f"{name:16} {_verdict(trial, max(medians))}", flush=True)


def _verdict(trial: Trial, best_ratio: float) -> str:
    if best_ratio >= _MIN_RATIO:
        return "pays"
    if trial.needed_because:
        return f"is not here for speed: {trial.needed_because}"
    return "DOES NOT PAY"


def _act_like_a_worker() -> None:
    """A worker has one thread, and it reuses its batches' memory. Page faults in fresh memory would hide a gain."""
    cv2.setNumThreads(0)
    threadpool_limits(1)
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


class _Configs:
    def __init__(self, folder: Path, corpus: Path, scratch: Path) -> None:
        self._folder = folder
        self._corpus = corpus
        self._scratch = scratch
        self._data = PaddleOCRData(corpus, scratch, count=200, repeats=20)

    def build(self, name: str) -> tuple[dict[str, Any], str]:
        """A config without workers, and the mode to run."""
        if name in _CASES:
            case = _CASES[name]
            return case.build(self._folder, self._corpus, self._scratch, workers=0), case.mode
        stem, mode = name.split()
        config = self._data.config(next(self._folder.rglob(f"{stem}.y*ml")))
        config[mode]["loader"]["num_workers"] = 0
        config["Global"]["cache_mb"] = 0
        return config, mode


def _time_ratios(trial: Trial, config: dict[str, Any], mode: str, seconds: float) -> list[float]:
    """One ratio for each round. In a round, both loaders make the same batches."""
    kernel_batches = _endless_batches(config, mode)
    library_batches = _endless_batches(config, mode)
    places = _places_that_name(trial.kernel)

    def time_library(count: int) -> float:
        with ExitStack() as patches:
            for module, name in places:
                patches.enter_context(mock.patch.object(module, name, trial.replacement))
            return _time(library_batches, count)

    # The first batches also pay for opening files and for fresh memory.
    for _ in range(_BATCHES_HELD + 2):
        time_library(1)
        batch_seconds = _time(kernel_batches, 1)
    count = max(1, round(_TURN_SECONDS / batch_seconds))

    ratios: list[float] = []
    end = time.process_time() + seconds
    while time.process_time() < end or len(ratios) < 6:
        # The second loader finds the files in the CPU's cache. So each loader is first in every other round.
        if len(ratios) % 2 == 0:
            kernel_seconds = _time(kernel_batches, count)
            library_seconds = time_library(count)
        else:
            library_seconds = time_library(count)
            kernel_seconds = _time(kernel_batches, count)
        ratios.append(library_seconds / kernel_seconds)
    return ratios


def _places_that_name(function: Callable[..., Any]) -> list[tuple[Any, str]]:
    """Each module that defines or imports the function, with its name there."""
    places = []
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("ppdata"):
            places += [(module, name) for name, value in vars(module).items() if value is function]
    return places


def _endless_batches(config: dict[str, Any], mode: str) -> Iterator[list[np.ndarray]]:
    loader = build_dataloader(config, mode, logger=logging.Logger("quiet", logging.ERROR), seed=0, tensors="numpy")
    # A worker writes into several blocks of memory in turn, so the next block is seldom in the CPU's cache.
    held: deque[list[np.ndarray]] = deque(maxlen=_BATCHES_HELD)
    while True:
        for batch in loader:
            held.append(batch)
            yield batch


def _time(batches: Iterator[Any], count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        next(batches)
    return time.process_time() - start


if __name__ == "__main__":
    main()
