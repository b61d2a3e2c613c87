"""Draw the README's chart from the figures that `python -m benchmarks` saved.

python -m benchmarks.chart output/benchmarks/table.json docs/speed.svg
"""

import argparse
from html import escape
from pathlib import Path

from benchmarks import peers
from benchmarks.cases import ROWS
from benchmarks.results import load_results

# In pixels.
_WIDTH = 760
_LABELS_WIDTH = 340
_LONGEST_BAR = 360
_TITLE_HEIGHT = 64
_ROW_HEIGHT = 28
_BAR_HEIGHT = 18
_MARGIN = 14


def draw_chart(ratios: dict[str, float]) -> str:
    """An SVG picture with a bar for each ratio. Its own white background keeps it readable on a dark page."""
    height = _TITLE_HEIGHT + _ROW_HEIGHT * len(ratios) + _MARGIN
    pixels_per_unit = _LONGEST_BAR / max(ratios.values())
    title = f"How many times as fast as PaddleOCR {peers.PADDLEOCR_VERSION}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2328">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" rx="6" fill="white"/>',
        f'<text x="{_MARGIN}" y="26" font-size="17" font-weight="bold">{title}</text>',
        f'<text x="{_MARGIN}" y="46" fill="#59636e">Each bar is the slowest case of its kind, with no cache.</text>',
    ]
    for number, (label, ratio) in enumerate(ratios.items()):
        top = _TITLE_HEIGHT + number * _ROW_HEIGHT
        baseline = top + _BAR_HEIGHT - 4
        length = round(ratio * pixels_per_unit)
        lines += [
            f'<text x="{_LABELS_WIDTH - 8}" y="{baseline}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LABELS_WIDTH}" y="{top}" width="{length}" height="{_BAR_HEIGHT}" fill="#2f6fd0"/>',
            f'<text x="{_LABELS_WIDTH + length + 6}" y="{baseline}" font-weight="bold">{ratio:.1f}×</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])


def _headline_ratios(path: Path) -> dict[str, float]:
    results = load_results(path)
    ratios = {}
    for label, cases in ROWS.items():
        # These rows have only some of their chains, or compare with another loader.
        if label.startswith(("Other", "Formula")):
            continue
        if missing := [name for name in cases if name not in results]:
            raise SystemExit(f"{path} lacks some figures. Run python -m benchmarks with: {' '.join(missing)}")
        ratios[label] = min(results[name]["ratio"] for name in cases)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path, help="the JSON file")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    arguments.chart.write_text(draw_chart(_headline_ratios(arguments.figures)), "utf-8")


if __name__ == "__main__":
    main()
