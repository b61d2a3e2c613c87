from pathlib import Path

import pytest
import yaml

from ppdata.base.errors import BadSample
from ppdata.sources.exports.finding_images import ImageFinder, Wanted
from ppdata.sources.storage.path_repair import Repair, find_repairs


def find_all(finder, images):
    """Gives each image's path, or its problem."""
    for index, image in enumerate(images):
        finder.add(index, image)
    finder.look_next_door()
    results = []
    for index, image in enumerate(images):
        try:
            results.append(finder.path_of(index, image))
        except BadSample as problem:
            results.append(problem)
    return results


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")


def write(*names, content=None):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content or name)


@pytest.mark.parametrize(
    ("listed_folder", "real_folder", "data_dir", "strip_prefix"),
    [
        ("scans/", "scans", ".", ""),
        ("C:\\Users\\li\\scans\\", "scans", ".", "C:/Users/li/"),
        ("D:\\old name\\", "scans", "scans", "D:/old name/"),
        ("/mnt/data/crops/", "scans/crops", "scans", "/mnt/data/"),
        ("", "scans/images", "scans/images", ""),
        ("", "images", "images", ""),
    ],
)
def test_the_settings_that_find_the_images(listed_folder, real_folder, data_dir, strip_prefix):
    write("scans/Label.txt", f"{real_folder}/1.jpg", f"{real_folder}/2.jpg")
    names = [f"{listed_folder}{number}.jpg" for number in (1, 2, 3)]
    assert find_repairs(names, Path("scans/Label.txt")) == [Repair(Path(data_dir).resolve(), strip_prefix)]


def test_a_repair_is_printed_as_yaml():
    text = str(Repair(Path("/li's: data"), "C:/#1/"))
    assert yaml.safe_load(text.replace(" and ", "\n")) == {"data_dir": "/li's: data", "strip_prefix": "C:/#1/"}


def test_different_files_of_one_name_give_no_single_repair():
    write("a/1.jpg", "b/1.jpg")
    assert len(find_repairs(["C:/x/1.jpg"], Path("labels.txt"))) == 2
    write("a/1.jpg", "b/1.jpg", content="same")
    assert len(find_repairs(["C:/x/1.jpg"], Path("labels.txt"))) == 1


def test_another_part_never_stands_in():
    write("test/1.jpg")
    assert find_repairs(["train/1.jpg"], Path("labels.txt")) == []
    assert find_repairs(["1.jpg"], Path("train_list.txt")) == []


def test_a_folder_that_holds_the_labels_too_names_no_part():
    write("training/images/1.jpg")
    assert find_repairs(["1.jpg"], Path("training/val.txt")) == [Repair(Path("training/images").resolve(), "")]


def test_a_few_missing_images_are_not_repaired():
    write("a/1.jpg", "a/2.jpg", "b/3.jpg")
    assert find_repairs(["a/1.jpg", "a/2.jpg", "a/3.jpg"], Path("labels.txt")) == []


def find(*names):
    images = [Wanted((name,), (Path(),), has_own_copy=False) for name in names]
    results = find_all(ImageFinder(Path("export.json"), None, ""), images)
    return [one.reason if isinstance(one, BadSample) else Path(one).read_text() for one in results]


def test_an_export_finds_each_image_by_the_longest_end_of_its_path():
    write("x/a/1.jpg", "x/b/1.jpg", "x/2.png")
    assert find("C:\\a\\1.jpg", "/old/b/1.jpg", "2") == ["x/a/1.jpg", "x/b/1.jpg", "x/2.png"]
    assert find("C:\\c\\1.jpg") == ["several images of one name"]


def test_only_folders_without_images_end_the_search(monkeypatch):
    monkeypatch.setattr("ppdata.sources.storage.path_repair._MAX_FOLDERS_WITHOUT_IMAGES", 3)
    write(*(f"x/{number}/1.jpg" for number in range(6)))
    assert find("C:/5/1.jpg") == ["x/5/1.jpg"]


def test_data_dir_is_searched_at_any_depth():
    write("d/a/b/c/e/f/1.jpg")
    (found,) = find_all(ImageFinder(Path("gt"), Path("d"), ""), [Wanted(("1",), (), has_own_copy=False)])
    assert Path(found).read_text() == "d/a/b/c/e/f/1.jpg"


def test_an_export_does_not_take_a_namesake_for_a_missing_image():
    write("a/1.jpg", "a/2.jpg", "other/3.jpg")
    assert find("a/1.jpg", "b/2.jpg", "a/3.jpg") == ["a/1.jpg", "missing image", "missing image"]
    assert find("C:/p/3.jpg", "C:/q/3.jpg") == ["missing image", "missing image"]
