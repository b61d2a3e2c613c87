"""`convert` must not join an export's training images with its validation images."""

import json
from pathlib import Path

import pytest

from tests.sources.exports.drawn_pages import write_page

SUBSETS = {"a": "train", "b": "train", "c": "val"}


def coco_text():
    images = {name: {"id": name, "file_name": f"{name}.png", "set": subset} for name, subset in SUBSETS.items()}
    boxes = {name: {"image_id": name, "bbox": [2, 2, 40, 10], "utf8_string": name} for name in SUBSETS}
    for name in SUBSETS:
        write_page(Path(f"set/{name}.png"))
    Path("set/coco.json").write_text(json.dumps({"imgs": images, "anns": boxes}), "utf-8")


def cvat_project():
    images = ""
    for name, subset in SUBSETS.items():
        write_page(Path(f"set/images/{subset}/{name}.png"))
        box = f'<box label="w" xtl="2" ytl="2" xbr="40" ybr="12"><attribute name="text">{name}</attribute></box>'
        images += f'<image id="{name}" name="{name}.png" subset="{subset}">{box}</image>'
    Path("set/annotations.xml").write_text(f"<annotations>{images}</annotations>", "utf-8")


def icdar_folders():
    for name, subset in SUBSETS.items():
        write_page(Path(f"set/{subset}/{name}.png"))
        Path(f"set/{subset}/gt_{name}.txt").write_text(f"2,2,40,2,40,12,2,12,{name}", "utf-8")


def labelme_folders():
    for name, subset in SUBSETS.items():
        write_page(Path(f"set/{subset}/{name}.png"))
        shape = {"label": name, "shape_type": "rectangle", "points": [[2, 2], [40, 12]]}
        Path(f"set/{subset}/{name}.json").write_text(json.dumps({"shapes": [shape], "imagePath": f"{name}.png"}))


def ppocrlabel_folders():
    for name, subset in SUBSETS.items():
        write_page(Path(f"set/{subset}/{name}.png"))
        label = [{"transcription": name, "points": [[2, 2], [40, 2], [40, 12], [2, 12]], "difficult": False}]
        with open(f"set/{subset}/Label.txt", "a", encoding="utf-8") as file:
            file.write(f"{subset}/{name}.png\t{json.dumps(label)}\n")


def tesstrain_folders():
    for name, subset in SUBSETS.items():
        write_page(Path(f"set/{subset}/{name}.png"))
        Path(f"set/{subset}/{name}.gt.txt").write_text(name, "utf-8")


def names_in(label_file):
    return [Path(line.split("\t")[0]).stem for line in Path(label_file).read_text("utf-8").splitlines()]


@pytest.mark.parametrize(
    "write", [coco_text, cvat_project, icdar_folders, labelme_folders, ppocrlabel_folders, tesstrain_folders]
)
def test_subsets_are_joined_only_on_request(run, write):
    write()
    assert "'train' (2), 'val' (1)" in run("convert set all.txt", 2)
    assert not Path("all.txt").exists()
    assert "['train', 'val']" in run("convert set all.txt --subset test", 2)
    run("convert set val.txt --subset val")
    run("convert set train.txt --subset train")
    run("convert set all.txt --subset train --subset val")
    assert [names_in(f"{part}.txt") for part in ("val", "train", "all")] == [["c"], ["a", "b"], ["a", "b", "c"]]
    run("dict set --out dict.txt")
    assert Path("dict.txt").read_text("utf-8").split() == ["a", "b", "c"]


def test_the_folders_above_the_source_are_no_subsets(run):
    icdar_folders()
    run("convert set/train train.txt")
    assert names_in("train.txt") == ["a", "b"]
    assert "has no subsets" in run("convert train.txt copy.txt --subset train", 2)
