"""How the CPU time and the memory of convert, check and split grow with ten times as much data.

python -m benchmarks.growth
python -m benchmarks.growth --size 10000 shared

It exits with 1 if a command takes over 12 times as long. It needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_FACTOR = 10
_MAX_RATIO = 12
_WORDS_FOR_A_PAGE = 10  # the cases with pages have so many times fewer samples
_WORDS_FOR_A_LARGE_PAGE = 50
_BYTES_PER_UNIT_OF_MEMORY = 1 if sys.platform == "darwin" else 1024
_BOXES = [[[10, top], [150, top], [150, top + 30], [10, top + 30]] for top in (10, 50, 90)]
_PAGE_LABEL = json.dumps([{"transcription": "word", "points": box} for box in _BOXES])


class _Usage(NamedTuple):
    seconds: float  # of CPU time, for the command and its workers
    megabytes: float  # the peak of the largest of these processes


def _write_image(path: Path, number: int, width: int, height: int) -> None:
    """Each number gives other pixels. The format is PPM, so that this process stays small: it imports no library."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = number.to_bytes(3, "big") * (width * height)
    path.write_bytes(b"P6 %d %d 255\n" % (width, height) + pixels)


def _write_list(folder: Path, names: list[str], label: str, width: int, height: int) -> None:
    for number, name in enumerate(names):
        _write_image(folder / name, number, width, height)
    (folder / "labels.txt").write_text("".join(f"{name}\t{label}\n" for name in names), "utf-8")


def _words(folder: Path, size: int) -> None:
    _write_list(folder, [f"images/{number}.ppm" for number in range(size)], "word", 48, 16)
    transforms = ["DecodeImage", "CTCLabelEncode", {"RecResizeImg": {"image_shape": [3, 48, 320]}}]
    transforms.append({"KeepKeys": {"keep_keys": ["image", "label"]}})
    dataset = {"name": "SimpleDataSet", "label_file_list": "labels.txt", "transforms": transforms}
    config = {"Global": {"max_text_length": 25}, "Train": {"dataset": dataset, "loader": {"batch_size_per_card": 8}}}
    (folder / "words.yml").write_text(json.dumps(config), "utf-8")


def _shared_names(folder: Path, size: int) -> None:
    _write_list(folder, [str(folder / str(number) / "a.ppm") for number in range(size)], "word", 48, 16)


def _large_pages(folder: Path, size: int) -> None:
    """Each page has 2 MB."""
    names = [f"{number}.ppm" for number in range(size // _WORDS_FOR_A_LARGE_PAGE)]
    _write_list(folder, names, _PAGE_LABEL, 700, 1000)


def _export_of_another_machine(folder: Path, size: int) -> None:
    """All pages have one name, and every path needs a repair."""
    images = []
    annotations = []
    for number in range(size // _WORDS_FOR_A_PAGE):
        _write_image(folder / "scans" / str(number) / "page.png", number, 160, 130)
        images.append({"id": number, "file_name": f"C:\\old\\{number}\\page.png", "width": 160, "height": 130})
        annotations.append({"id": number, "image_id": number, "bbox": [10, 10, 140, 30], "text": "word"})
    (folder / "coco.json").write_text(json.dumps({"images": images, "annotations": annotations}), "utf-8")


_COMMANDS_BY_DATA: dict[Callable[[Path, int], None], list[str]] = {
    _words: ["convert labels.txt db", "convert db list", "check -c words.yml", "split labels.txt"],
    _shared_names: ["convert labels.txt list --to list"],
    _large_pages: ["convert labels.txt out.txt", "convert labels.txt db", "convert labels.txt crops --crops"],
    _export_of_another_machine: ["convert coco.json crops --crops"],
}


def _measure(command: str, folder: Path) -> _Usage:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}
    log_path = folder / "output.log"
    with log_path.open("wb") as log:
        words = [sys.executable, "-m", "ppdata", *command.split()]
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"ppdata {command} failed:\n{log_path.read_text('utf-8')}")
    return _Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _BYTES_PER_UNIT_OF_MEMORY / 1e6)


def _measure_all(write_data: Callable[[Path, int], None], commands: list[str], size: int) -> list[_Usage]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "data")
        write_data(folder, size)
        return [_measure(command, folder) for command in commands]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=2000, help="the smaller number of words (default: 2000)")
    parser.add_argument("only", nargs="?", default="", help="measure only the data or the commands with this word")
    arguments = parser.parse_args()
    worst_ratio = 0.0
    for write_data, all_commands in _COMMANDS_BY_DATA.items():
        data_name = write_data.__name__.replace("_", " ").strip()
        commands = [command for command in all_commands if arguments.only in f"{data_name} {command}"]
        if not commands:
            continue
        small_runs = _measure_all(write_data, commands, arguments.size)
        large_runs = _measure_all(write_data, commands, _FACTOR * arguments.size)
        for command, small, large in zip(commands, small_runs, large_runs, strict=True):
            ratio = large.seconds / small.seconds
            worst_ratio = max(worst_ratio, ratio)
            seconds = f"{small.seconds:5.1f} s ->{large.seconds:5.1f} s ({ratio:4.1f} times)"
            memory = f"{small.megabytes:5.0f} MB ->{large.megabytes:5.0f} MB"
            print(f"{data_name:26} {command:35} {seconds} {memory}", flush=True)
    return 1 if worst_ratio > _MAX_RATIO else 0


if __name__ == "__main__":
    sys.exit(main())
