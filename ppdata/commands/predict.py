"""Read images of words or lines with a recognizer.

Each line of the output has the image's path, the text and the model's confidence, with tabs between them.
The exit code is 1 if an image could not be read.

examples:
  ppdata predict --model PP-OCRv5_mobile_rec_infer word.jpg
  ppdata predict --model rec.onnx crops --out labels.txt
"""

import glob
import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.printable import printable_line
from ppdata.commands.arguments import add_force, check_targets, user_path
from ppdata.commands.models.opening import add_model, open_recognizer

_JSON_VERSION = 1


class _Prediction(NamedTuple):
    path: Path
    text: str
    confidence: float


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=user_path, metavar="IMAGES", help="image files, or folders of them")
    add_model(parser)
    parser.add_argument("--out", type=user_path, metavar="FILE", help="write a label file, for a person to correct")
    parser.add_argument("--least-sure-first", action="store_true", help="sort by confidence instead of by path")
    parser.add_argument(
        "--label-order",
        choices=("logical", "visual"),
        default="logical",
        help="give right-to-left text as it is typed (the default), or as it is drawn from the left",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    add_force(parser)


def run(arguments: Namespace) -> int:
    paths = _find_images(arguments.images)
    if arguments.out:
        check_targets([arguments.out], arguments.force, filter(None, [*paths, arguments.model, arguments.dict]))
    predictions = list(_predict(paths, arguments))
    if arguments.least_sure_first:
        predictions.sort(key=lambda prediction: prediction.confidence)
    if arguments.json:
        rows = [{"path": str(path), "prediction": text, "confidence": sure} for path, text, sure in predictions]
        print(json.dumps({"version": _JSON_VERSION, "predictions": rows}, indent=1))
    elif not arguments.out:
        for path, text, confidence in predictions:
            print(printable_line(f"{path}\t{text}\t{confidence:.4f}"))
    done_count = len(predictions)
    if arguments.out and predictions:
        done_count = _write_label_file(arguments.out, predictions)
    return 0 if done_count == len(paths) else 1


def _find_images(given_paths: Sequence[Path]) -> list[Path]:
    from ppdata.sources.storage.tree import IMAGE_SUFFIXES, files_under

    found: list[Path] = []
    for given in given_paths:
        if given.is_dir():
            paths = files_under(given, IMAGE_SUFFIXES)
        elif given.exists():
            paths = [given]
        else:  # Windows' shells leave a pattern such as *.jpg to the program.
            paths = [Path(name) for name in sorted(glob.glob(str(given))) if os.path.isfile(name)]
        if not paths:
            raise ConfigError(f"There is no image at {given.absolute()}.")
        found += paths
    return list(dict.fromkeys(found))


def _predict(paths: Sequence[Path], arguments: Namespace) -> Iterator[_Prediction]:
    from tqdm import tqdm

    from ppdata.sources.storage.images import ImageStore

    recognizer = open_recognizer(arguments)
    images = ImageStore(Path.cwd())
    for path in tqdm(paths, desc="reading", leave=False, disable=None):
        try:
            reading = recognizer.read(recognizer.decode(images.read(str(path.absolute()))))
        except BadSample as problem:
            DEFAULT_LOGGER.warning(f"{path}: {problem}")
            continue
        yield _Prediction(path, recognizer.in_order(reading.text, arguments.label_order), reading.confidence)


def _write_label_file(target: Path, predictions: Sequence[_Prediction]) -> int:
    """Return the number of lines. Their paths start from the file's folder, which is where other commands look."""
    from ppdata.sources.label_file import label_line

    lines = []
    for path, text, _ in predictions:
        try:
            lines.append(label_line(_path_from(target.resolve().parent, path), text))
        except BadSample as problem:
            DEFAULT_LOGGER.warning(f"{path}: {problem}")
    write_lines(target, lines)
    DEFAULT_LOGGER.info(f"Wrote {len(lines)} lines to {target}")
    empty_count = sum(1 for prediction in predictions if not prediction.text.strip())
    if empty_count:
        DEFAULT_LOGGER.warning(f"The model read nothing in {empty_count} images. Their labels are empty.")
    return len(lines)


def _path_from(folder: Path, image: Path) -> str:
    whole_path = image.parent.resolve() / image.name
    try:
        return Path(os.path.relpath(whole_path, folder)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return whole_path.as_posix()
