"""Every distinct chain among PaddleOCR's native configs, beside PaddleOCR and the floor.

python -m benchmarks.sweep --configs DIR --corpus DIR [NAME ...]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.arguments import add_data_folders, add_timing
from benchmarks.cases import WORD_FORMATS, Case
from benchmarks.curved_pages import kind_of_curved_pages
from benchmarks.environment import prepare_environment
from benchmarks.paddleocr_data import is_native
from benchmarks.timing import describe_case, time_case
from ppdata import load_config

_SIZE_KEYS = ("image_shape", "input_size", "size", "resize_long", "limit_side_len")
_MARKS_OF_OTHER_IMAGES = ("DetLabel", "CTLabel", "E2ELabel", "Table", "CANLabel", "UniMER", "Latex", "SRResize")


def _kind(section: dict[str, Any]) -> str:
    """Chains that differ only in small settings cost the same."""
    steps = [
        [name, *(value for key, value in (settings or {}).items() if key in _SIZE_KEYS)]
        for step in section["dataset"]["transforms"]
        for name, settings in step.items()
    ]
    return json.dumps([section["dataset"]["name"].startswith("LMDB"), "sampler" in section, steps])


def _distinct_cases(configs: Path, names: list[str]) -> dict[str, Case]:
    cases = {}
    seen = set()
    for path in sorted(configs.rglob("*.y*ml")):
        config = load_config(path)
        if not is_native(config) or (names and path.stem not in names):
            continue
        for mode in ("Train", "Eval"):
            kind = f"{_kind(config[mode])} {kind_of_curved_pages(config)}"
            # PaddleOCR's LatexTrainTransform does not build on albumentations 2.
            if kind in seen or "LatexTrainTransform" in kind:
                continue
            seen.add(kind)
            reads_words = not any(mark in kind for mark in _MARKS_OF_OTHER_IMAGES)
            for word_format in WORD_FORMATS if reads_words else WORD_FORMATS[:1]:
                suffix = f" {word_format}" if reads_words else ""
                cases[f"{path.stem} {mode}{suffix}"] = Case(path.stem, mode, word_format)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only these configs")
    add_data_folders(parser)
    add_timing(parser, seconds=2, out="sweep.json")
    arguments = parser.parse_args()
    prepare_environment()
    cases = _distinct_cases(arguments.configs, arguments.names)
    with tempfile.TemporaryDirectory() as scratch:
        figures = {name: time_case(name, case, arguments, Path(scratch)) for name, case in cases.items()}
    print("\nThe lowest ratio to PaddleOCR comes first:")
    for name in sorted(figures, key=lambda name: figures[name]["ratio"]):
        print(describe_case(name, figures[name]))


if __name__ == "__main__":
    main()
