import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from ppdata import SimpleDataSet, create_operators, load_config
from ppdata.commands import main
from tests.helpers import DECODE, ROOT, config_for, keep
from tests.imaug.test_detection import BOX, label_of, marked_page


def lines_of(path):
    return Path(path).read_text("utf-8").splitlines()


def test_to_lmdb_and_back_loses_nothing(run, words):
    words.write([*words.lines, 'img/0.png\t é "字" '])
    run("convert words/labels.txt db")
    run("convert db back")
    assert lines_of("back/labels.txt") == lines_of(words.label_file)
    assert all(Path(f"back/img/{n}.png").read_bytes() == words.image(n).read_bytes() for n in range(40))


def test_paddleocr_reads_our_lmdb(run, words, tmp_path, oracle):
    run("convert words/labels.txt db")
    dataset = {"name": "LMDBDataSet", "data_dir": str(tmp_path / "db"), "transforms": [DECODE, keep("label")]}
    _, batches = oracle("batches", config_for(dataset, shuffle=False, drop_last=False), "Eval", 5)
    assert [label for (labels,) in batches for label in labels] == words.labels


def test_bad_input_writes_nothing_and_nothing_is_overwritten(run, words, tmp_path):
    words.image(5).unlink()
    assert "labels.txt:6: missing image" in run("convert words/labels.txt db", 2)
    assert [path.name for path in tmp_path.iterdir()] == ["words"]
    assert "Wrote 39 samples" in run("convert words/labels.txt db --skip-bad")
    assert "--force" in run("convert words/labels.txt db --skip-bad", 2)
    run("convert words/labels.txt db --skip-bad --force")
    for target in ("words", "words/img", "."):
        run(f"convert words/labels.txt {target} --skip-bad --force", 2)
    assert words.image(0).exists()


def test_names_in_an_lmdb_cannot_lead_out_of_the_target(run, words):
    words.write(["../words/img/0.png\ta", f"{words.image(1)}\tb"])
    run("convert words/labels.txt db")
    run("convert db back")
    assert lines_of("back/labels.txt") == ["images/0.png\ta", "images/1.png\tb"]


FLAT = [number for point in BOX for number in point]
ANNOTATIONS = {
    "gt/gt_page.txt": "\ufeff20,20,100,20,100,50,20,50,a,b\r\n20,20,100,20,100,50,20,50,###\r\n",
    "old/gt_page.txt": '20, 20, 100, 50, "a,b"\n20 20 100 50 "###"',
    "me/page.json": {
        "imagePath": "..\\images\\page.png",
        "shapes": [
            {"label": "a,b", "points": [[100, 50], [20, 20]], "shape_type": "rectangle"},
            {"label": "###", "points": BOX},
        ],
    },
    "coco.json": {
        "images": [{"id": 7, "file_name": "page.png"}],
        "annotations": [
            {"image_id": 7, "segmentation": [FLAT], "text": "a,b"},
            {"image_id": 7, "bbox": [20, 20, 80, 30], "iscrowd": 1},
        ],
    },
    "mm.json": {
        "data_list": [
            {
                "img_path": "page.png",
                "instances": [{"polygon": FLAT, "text": "a,b"}, {"bbox": [20, 20, 100, 50], "ignore": True}],
            }
        ]
    },
}


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_other_tools_annotations(run, name):
    for folder in {"images", str(Path(name).parent)}:
        Path(folder).mkdir(exist_ok=True)
    cv2.imwrite("images/page.png", marked_page(BOX)["image"])
    content = ANNOTATIONS[name]
    Path(name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    source = Path(name).parts[0]
    is_labelme = source == "me"  # its files say where the images are
    options = "" if is_labelme else "--data-dir images"
    run(f"convert {source} labels.txt {options}")
    expected = [{"transcription": text, "points": BOX} for text in ("a,b", "###")]
    assert lines_of("labels.txt") == [f"images/page.png\t{json.dumps(expected)}"]


def test_a_csv(run, words):
    Path("words/a.csv").write_text('file;word\nimg/0.png;007\nimg/1.png;"a;b"\n')
    run("convert words/a.csv out.txt --delimiter ; --path-column file --text-column word")
    assert lines_of("out.txt") == ["words/img/0.png\t007", "words/img/1.png\ta;b"]


def test_crops_and_augmented_copies(run):
    cv2.imwrite("page.png", marked_page(BOX)["image"])
    Path("pages.txt").write_text(f"page.png\t{label_of(BOX, text='red')[:-1]}, {label_of(BOX, text='###')[1:]}\n")
    assert "1 polygons are ignored" in run("convert pages.txt crops --crops --augment 1")
    assert lines_of("crops/labels.txt") == ["page_crop1.png\tred", "page_crop1_aug1.png\tred"]
    assert np.array_equal(cv2.imread("crops/page_crop1.png"), np.full((30, 80, 3), (0, 0, 255)))
    run("convert pages.txt more --augment 3")
    pages = list(SimpleDataSet({"label_file_list": "more/labels.txt", "transforms": [DECODE, "DetLabelEncode"]}))
    assert len({page["image"].shape for page in pages}) == 4
    for page in pages:
        inside = cv2.fillPoly(np.zeros(page["image"].shape[:2], np.uint8), [page["polys"][0].astype(np.int32)], 1)
        assert page["texts"] == ["red", "###"] and (page["image"][inside > 0, 2] > 110).mean() > 0.9


def test_split_is_seeded_and_whole(run, words):
    run("split words/labels.txt")
    parts = [lines_of(f"words/{name}.txt") for name in ("train", "val", "test")]
    assert [len(part) for part in parts] == [32, 4, 4]
    assert sorted(line for part in parts for line in part) == sorted(words.lines)
    run("split words/labels.txt", 2)
    run("split words/labels.txt --out same")
    run("split words/labels.txt --out other --seed 1")
    assert lines_of("same/val.txt") == parts[1]
    assert lines_of("other/val.txt") != parts[1]


@pytest.mark.parametrize("how", ["page", "folder", r"p(\d+)"])
def test_groups_stay_together(run, how):
    Path("a.csv").write_text(
        "path,text\n" + "".join(f"d{p}/p{p}_crop{n}.png,{p}\n" for p in range(10) for n in range(p + 1))
    )
    run(f"split a.csv --group-by {how} --ratios 7 3")
    header, *training = lines_of("train.csv")
    _, *validation = lines_of("val.csv")
    assert header == "path,text" and not {line[-1] for line in training} & {line[-1] for line in validation}
    assert len(training) + len(validation) == 55 and 11 < len(validation) < 22


def test_building_and_measuring_a_dictionary(run):
    Path("a.txt").write_text("a.png\tba é\nb.png\tab\n", "utf-8")
    assert "use_space_char: true" in run("dict a.txt --out d.txt")
    assert lines_of("d.txt") == ["a", "b", "é"]
    output = run("dict a.txt --dict d.txt")
    assert "covers 1 of 2 labels.\n  lacks ' ' SPACE: 1" in output and "Add --use-space-char" in output
    assert "covers 2 of 2" in run("dict a.txt --dict d.txt --use-space-char")


def test_extending_keeps_every_index_and_the_spaces_too(run):
    Path("a.txt").write_text("a.png\tc a\n")
    Path("old.txt").write_text("b\na")
    output = run("dict a.txt --dict old.txt --use-space-char --out new.txt")
    assert "use_space_char: false" in output and "from 4 to 5 outputs" in output and "ppdata remap" in output
    old, new = (
        create_operators(
            ["CTCLabelEncode"], {"character_dict_path": path, "use_space_char": space, "max_text_length": 9}
        )[0]
        for path, space in [("old.txt", True), ("new.txt", False)]
    )
    assert new.character == [*old.character, "c"]


def test_new(run):
    run("new det")
    assert load_config("det.yml") == load_config(ROOT / "configs" / "det_db.yml")
    run("new det", 2)


@pytest.mark.parametrize("command", ["new", "check", "preview", "profile", "train", "run", "convert", "split", "dict"])
def test_help_has_examples(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"  ppdata {command} " in capsys.readouterr().out


def test_force_never_replaces_the_folder_of_the_sources_images(run, words):
    Path("elsewhere.txt").write_text("words/img/0.png\ta\n")
    assert "holds the source's images" in run("convert elsewhere.txt words --augment 1 --force", 2)
    assert words.image(0).exists()
