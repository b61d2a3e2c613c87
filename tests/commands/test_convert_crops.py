import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.commands.test_conversion import lines_of

WORD = cv2.putText(np.full((40, 160), 255, np.uint8), "Juniper 4", (4, 28), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 2)
CORNERS = np.array([[0, 0], [160, 0], [160, 40], [0, 40]], np.float32)


def box_at(x, y, degrees=0):
    """The corners of the word, turned clockwise about its middle."""
    matrix = cv2.getRotationMatrix2D((80, 20), -degrees, 1)
    return cv2.transform(CORNERS[None], matrix)[0] + np.float32([x, y])


def page_with(*boxes, size=(400, 300)):
    pages = [
        cv2.warpPerspective(WORD, cv2.getPerspectiveTransform(CORNERS, box), size, borderValue=255) for box in boxes
    ]
    return np.minimum.reduce(pages)


def write_labels(polygons, image="p.png", texts=None):
    texts = texts or ["Juniper 4"] * len(polygons)
    label = [{"transcription": text, "points": at.tolist()} for text, at in zip(texts, polygons, strict=True)]
    Path("pages.txt").write_text(f"{image}\t{json.dumps(label)}\n")


def are_upright():
    crops = [cv2.imread(f"out/{line.split()[0]}", cv2.IMREAD_GRAYSCALE) for line in lines_of("out/labels.txt")]
    word, *crops = (cv2.blur(cv2.resize(image, (160, 40)), (5, 5)).ravel() for image in (WORD, *crops))
    return [bool(np.corrcoef(word, crop)[0, 1] > 0.8) for crop in crops]


@pytest.mark.parametrize("degrees", [0, 30, -30, 60, 90, -90, 120])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 2, 1], [0, 1, 2, 3, 0]])
def test_a_turned_box_in_either_winding(run, degrees, order):
    box = box_at(120, 130, degrees)
    cv2.imwrite("p.png", page_with(box))
    write_labels([box[order]])
    assert "--start-corner" not in run("convert pages.txt out --crops")
    assert are_upright() == [True]


@pytest.mark.parametrize("step", [1, -1])
def test_upright_words_with_any_start_corner(run, step):
    boxes = [box_at(20, 20 + 70 * row) for row in range(4)]
    cv2.imwrite("p.png", page_with(*boxes))
    write_labels([np.roll(box[::step], start, axis=0) for start, box in enumerate(boxes)])
    assert "3 polygons do not start at their top left corner" in run("convert pages.txt out --crops")
    assert are_upright() == [True] * 4


def test_a_word_that_may_be_upside_down_is_reported_and_the_option_decides(run):
    box = box_at(120, 130, 180)
    cv2.imwrite("p.png", page_with(box))
    write_labels([box])
    assert "upside-down" in run("convert pages.txt out --crops")
    assert are_upright() == [True]
    write_labels([np.roll(box, 2, axis=0)])
    run("convert pages.txt out --crops --force --start-corner listed")
    assert are_upright() == [False]
    cv2.imwrite("p.png", page_with(box_at(120, 130)))
    write_labels([box])
    run("convert pages.txt out --crops --force --start-corner page")
    assert are_upright() == [True]


@pytest.mark.parametrize("radius", [60, 150])
@pytest.mark.parametrize(("top_count", "bottom_count", "step"), [(7, 7, 1), (9, 6, -1), (60, 60, 1)])
def test_a_curved_word_is_straightened(run, radius, top_count, bottom_count, step):
    y, x = np.mgrid[:300, :400].astype(np.float32) - np.float32([250, 200]).reshape(2, 1, 1)
    columns, rows = 80 + radius * np.arctan2(x, -y), radius + 20 - np.hypot(x, y)
    cv2.imwrite("p.png", cv2.remap(WORD, columns, rows, cv2.INTER_LINEAR, borderValue=255))

    def arc(distance, count):
        angles = np.linspace(-80, 80, count) / radius
        return np.column_stack([200 + distance * np.sin(angles), 250 - distance * np.cos(angles)])

    write_labels([np.vstack([arc(radius + 20, top_count), arc(radius - 20, bottom_count)[::-1]])[::step]])
    run("convert pages.txt out --crops")
    assert are_upright() == [True]


def test_a_photo_that_was_labeled_without_its_orientation(run):
    box = box_at(230, 20)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(page_with(box, size=(400, 200))).save("p.jpg", exif=exif)
    write_labels([box], "p.jpg")
    assert "EXIF" in run("convert pages.txt out --crops")
    assert are_upright() == [True]


def test_a_box_off_the_page_is_refused_but_one_on_its_edge_is_not(run):
    cv2.imwrite("p.png", page_with(box_at(-3, -2)))
    write_labels([box_at(350, 20)])
    assert "outside the image: number 1, on an image of 400x300" in run("convert pages.txt out --crops", 2)
    write_labels([box_at(-3, -2)])
    run("convert pages.txt out --crops")
    assert are_upright() == [True]


def test_no_label_is_invented(run):
    cv2.imwrite("p.png", page_with(box_at(20, 20)))
    write_labels([box_at(20, 20)] * 5, texts=["<no text>", None, " ", "待识别", "text"])
    assert "4 polygons have no text" in run("convert pages.txt out --crops")
    assert lines_of("out/labels.txt") == ["p_crop5.png\ttext"]


def test_crops_are_named_after_their_page_also_with_absolute_paths(run):
    lines = []
    for folder, x in ("a", 20), ("b", 30):
        Path(folder).mkdir()
        cv2.imwrite(f"{folder}/scan.png", page_with(box_at(x, 20)))
        write_labels([box_at(x, 20)], Path(folder, "scan.png").absolute())
        lines += lines_of("pages.txt")
    Path("pages.txt").write_text("\n".join(lines))
    run("convert pages.txt out --crops")
    names = [line.split()[0] for line in lines_of("out/labels.txt")]
    assert names == ["images/scan_crop1.png", "images/scan~2_crop1.png"]


@pytest.mark.parametrize("options", ["", "--start-corner page", "--start-corner listed"])
def test_one_tall_character_is_not_turned(run, options):
    cv2.imwrite("p.png", page_with(box_at(0, 0)))
    tall = np.array([[10, 10], [20, 10], [20, 50], [10, 50]])
    write_labels([tall, tall, tall], texts=["1", "e\u0301", "11"])
    run(f"convert pages.txt out --crops {options}")
    assert [cv2.imread(f"out/p_crop{number}.png").shape[:2] for number in (1, 2, 3)] == [(40, 10), (40, 10), (10, 40)]


def test_one_tall_character_that_starts_at_a_wrong_corner_stays_upright(run):
    cv2.imwrite("p.png", page_with(box_at(0, 0)))
    write_labels([np.array([[20, 10], [10, 10], [10, 50], [20, 50]])], texts=["1"])
    run("convert pages.txt out --crops")
    assert cv2.imread("out/p_crop1.png").shape[:2] == (40, 10)


def test_augmenting_keeps_the_text_of_a_long_line_in_the_image(run):
    line = np.full((40, 1200), 255, np.uint8)
    line[14:26] = 0
    cv2.imwrite("line.png", line)
    Path("lines.txt").write_text("line.png\tlong\n")
    run("convert lines.txt out --augment 12")
    for number in range(1, 13):
        copy = cv2.imread(f"out/line_aug{number}.png", cv2.IMREAD_GRAYSCALE)
        assert (np.ptp(copy, axis=0) > 100).all()


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "webp", "tif"])
def test_a_copy_refuses_an_image_that_is_cut_off(run, suffix):
    content = cv2.imencode(f".{suffix}", page_with(box_at(0, 0)))[1].tobytes()
    Path(f"cut.{suffix}").write_bytes(content[: len(content) // 2])
    Path(f"padded.{suffix}").write_bytes(content + bytes(8))
    Path("words.txt").write_text(f"cut.{suffix}\ta\npadded.{suffix}\tb\n")
    assert "words.txt:1: unreadable image" in run("convert words.txt out --to list", 2)
    run("convert words.txt out --to list --skip-bad")
    assert lines_of("out/labels.txt") == [f"padded.{suffix}\tb"]


@pytest.mark.parametrize("end", [1, 100])
def test_relative_coordinates_give_no_crops(run, end):
    box = box_at(200, 200)
    cv2.imwrite("p.png", page_with(box))
    write_labels([box / (400, 300) * end])
    assert f"they go from 0 to {end}," in run("convert pages.txt out --crops", 2)


def test_polygons_for_a_smaller_image_are_reported(run):
    box = box_at(220, 220)
    cv2.imwrite("p.png", page_with(box))
    write_labels([box / 2])
    assert "1 pages have polygons that may miss their text" in run("convert pages.txt out --crops")
