"""Every distinct chain among PaddleOCR's native configs, beside PaddleOCR and the floor.

python -m benchmarks.sweep --configs DIR --corpus DIR [NAME ...]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.arguments import add_data_folders
from benchmarks.measure import in_own_process
from benchmarks.paddleocr_data import PaddleOCRData, is_native
from ppdata import load_config

_SIZE_KEYS = ("image_shape", "input_size", "size", "resize_long", "limit_side_len")


def _kind(section: dict[str, Any]) -> str:
    """Chains that differ only in small settings cost the same."""
    steps = [
        [name, *(value for key, value in (settings or {}).items() if key in _SIZE_KEYS)]
        for step in section["dataset"]["transforms"]
        for name, settings in step.items()
    ]
    return json.dumps([section["dataset"]["name"].startswith("LMDB"), "sampler" in section, steps])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_folders(parser)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("names", nargs="*", help="only these configs")
    arguments = parser.parse_args()
    peers.install()
    paths = [path for path in sorted(arguments.configs.rglob("*.y*ml")) if is_native(load_config(path))]
    seen, rows = set(), []
    with tempfile.TemporaryDirectory() as scratch:
        data = PaddleOCRData(arguments.corpus.resolve(), Path(scratch), count=300, repeats=100)
        for path in (path for path in paths if not arguments.names or path.stem in arguments.names):
            for mode in ("Train", "Eval"):
                config = data.config(path)
                # PaddleOCR's LatexTrainTransform does not build on albumentations 2.
                if (kind := _kind(config[mode])) in seen or "LatexTrainTransform" in kind:
                    continue
                seen.add(kind)
                config[mode]["loader"]["num_workers"] = 2
                ours, theirs, floor = (
                    in_own_process("speed", name, config, mode, arguments.seconds / (1 + (name == "floor")))["rate"]
                    for name in ("ppdata", "PaddleOCR", "floor")
                )
                figures = f"{ours:9,.0f}{theirs:9,.0f}{floor:9,.0f}{ours / theirs:7.1f}x{ours / floor:6.0%}"
                rows.append((ours / floor, f"{path.stem:36} {mode:6}{figures}"))
                print(rows[-1][1], flush=True)
    print("\nSamples a second for ppdata, PaddleOCR and the floor; and ppdata against each. Farthest from it first:")
    print(*(row for _, row in sorted(rows)), sep="\n")


if __name__ == "__main__":
    main()
