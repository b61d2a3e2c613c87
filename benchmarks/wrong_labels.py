"""How well `ppdata audit` finds labels with one wrong character, and images that are upside down.

python -m benchmarks.wrong_labels --model PP-OCRv6_rec_small.onnx --seeds 1 2 -- rec_ic15_words/rec_gt_test.txt

For each seed, 5% of the labels get one wrong character. In a second run, 5% of the images are turned by 180 degrees.
The label file's lines must be `path<TAB>text`, with paths that start from its folder.
"""

import argparse
import io
import json
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from random import Random

import cv2

from ppdata.commands import main as ppdata

_SHARE_CHANGED = 0.05
_SHARE_LOOKED_AT = 0.10  # of all samples

Line = tuple[Path, str]


def read_lines(label_file: Path) -> list[Line]:
    rows = [line.split("\t") for line in label_file.read_text("utf-8").splitlines()]
    return [(label_file.parent.absolute() / row[0], row[1]) for row in rows]


def _audit(lines: list[Line], model: Path, folder: Path) -> dict:
    label_file = folder / "labels.txt"
    label_file.write_text("".join(f"{path}\t{label}\n" for path, label in lines), "utf-8")
    output = io.StringIO()
    with redirect_stdout(output):
        exit_code = ppdata(["audit", str(label_file), "--model", str(model), "--json", "--label-quotes", "text"])
    if exit_code:
        raise SystemExit(exit_code)
    return json.loads(output.getvalue())


def _indices_of(verdicts: list[dict]) -> list[int]:
    return [int(verdict["location"].rpartition(":")[2]) - 1 for verdict in verdicts]


def _choose(lines: list[Line], rng: Random) -> set[int]:
    return set(rng.sample(range(len(lines)), round(_SHARE_CHANGED * len(lines))))


def find_wrong_labels(lines: list[Line], model: Path, seed: int, folder: Path) -> tuple[int, int]:
    """Return how many changed labels are among the first suspects, and how many were changed.

    The wrong character is drawn from all characters of the labels, so it is as common as a right one.
    """
    rng = Random(seed)
    characters = "".join(label for _, label in lines).replace(" ", "")
    chosen = _choose(lines, rng)
    changed_lines = list(lines)
    for index in sorted(chosen):
        path, label = lines[index]
        position = rng.randrange(len(label))
        wrong_character = rng.choice(characters.replace(label[position], ""))
        changed_lines[index] = (path, label[:position] + wrong_character + label[position + 1 :])
    suspects = _indices_of(_audit(changed_lines, model, folder)["suspects"])
    first_suspects = suspects[: round(_SHARE_LOOKED_AT * len(lines))]
    return len(chosen.intersection(first_suspects)), len(chosen)


def find_turned_images(lines: list[Line], model: Path, seed: int, folder: Path) -> tuple[int, int, int]:
    """Return how many turned images are named as upside down, how many were turned, and how many others are named."""
    chosen = _choose(lines, Random(seed))
    changed_lines = list(lines)
    for index in chosen:
        path, label = lines[index]
        turned_path = folder / f"{index}.png"
        cv2.imwrite(str(turned_path), cv2.rotate(cv2.imread(str(path)), cv2.ROTATE_180))
        changed_lines[index] = (turned_path, label)
    turned = _audit(changed_lines, model, folder)["turned"]
    named = set(_indices_of([verdict for verdict in turned if verdict["turn"] == 180]))
    return len(named & chosen), len(chosen), len(named - chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("label_files", nargs="+", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    for label_file in arguments.label_files:
        lines = read_lines(label_file)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            start = time.process_time()
            result = _audit(lines, arguments.model, folder)
            print(
                f"{label_file}: {len(lines)} samples, accuracy {result['accuracy']:.1%}, "
                f"character error rate {result['character_error_rate']:.1%}, {len(result['suspects'])} suspects, "
                f"{len(result['turned'])} turned, {time.process_time() - start:.0f} s of CPU time"
            )
            for seed in arguments.seeds:
                found, changed = find_wrong_labels(lines, arguments.model, seed, folder)
                named, turned, others = find_turned_images(lines, arguments.model, seed, folder)
                print(
                    f"  seed {seed}: {found} of {changed} wrong labels are in the first 10%; "
                    f"{named} of {turned} turned images are named, and {others} others",
                    flush=True,
                )


if __name__ == "__main__":
    main()
