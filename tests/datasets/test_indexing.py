"""`loader.dataset[i]`, and reading only what a plan needs."""

import zipfile
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from PIL import Image

from ppdata import SimpleDataSet, build_dataloader
from ppdata.datasets.measuring import measure_image
from tests.helpers import DECODE, augmented_config, config_for, keep, labels_of, needs_linux, noise


def all_images(dataset):
    return np.stack([dataset[position][0] for position in range(len(dataset))])


def test_indexing_follows_the_loaders_epoch_in_training_only(words):
    training, evaluation = (build_dataloader(augmented_config(words), mode) for mode in ("Train", "Eval"))
    first, evaluated = all_images(training.dataset), all_images(evaluation.dataset)
    assert np.array_equal(all_images(training.dataset), first)
    list(training), list(evaluation)
    assert (all_images(training.dataset) != first).any(axis=(1, 2, 3)).sum() > 35
    assert np.array_equal(all_images(evaluation.dataset), evaluated)
    training.set_epoch(0)
    assert np.array_equal(all_images(training.dataset), first)


def test_a_dataset_without_a_loader_takes_its_epoch_from_reset_data_lines(words):
    config = augmented_config(words)
    dataset = SimpleDataSet(config["Train"]["dataset"], config["Global"])
    dataset.reset_data_lines(epoch=3)
    assert np.array_equal(all_images(dataset), all_images(build_dataloader(config, "Train", seed=3).dataset))


def test_a_subclass_with_its_own_indexing_is_augmented_anew_in_each_epoch(words):
    class Mine(SimpleDataSet):
        def __getitem__(self, position):
            return super().__getitem__(position)

    config = augmented_config(words, shuffle=False, batch_size_per_card=40)
    config["Train"]["dataset"]["name"] = Mine
    loader = build_dataloader(config, "Train")
    first, second = (next(iter(loader))[0].numpy() for _ in range(2))
    assert (first != second).any(axis=(1, 2, 3)).sum() > 35


class Records:
    """It opens its file on first use."""

    def __init__(self, config, global_config):
        self.path, self.file = config["path"], None

    def __len__(self):
        return 4000

    def __getitem__(self, index):
        self.file = self.file or open(self.path, "rb", buffering=0)  # noqa: SIM115
        self.file.seek(5 * index)
        psutil.Process().status()  # time for another worker to move a shared position
        return [index, self.file.read(5).decode()]


def test_workers_do_not_share_the_position_in_a_file_that_indexing_opened(tmp_path, start):
    expected = [f"{index:05}" for index in range(4000)]
    (tmp_path / "records").write_text("".join(expected))
    dataset = {"name": Records, "path": tmp_path / "records", "transforms": []}
    with build_dataloader(config_for(dataset, num_workers=2), "Eval") as loader:
        assert loader.dataset[7] == [7, "00007"]
        assert labels_of(loader) == expected
        assert loader.dataset.items.file.tell() == 40


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def config_by_size(dataset):
    dataset |= {"transforms": [DECODE, keep("image", "label")]}
    return config_for(dataset, {"name": "PixelBudgetSampler", "max_pixels": 2 * 800 * 900})


@needs_linux  # it counts bytes in /proc
@pytest.mark.parametrize(("suffix", "is_zipped"), [(".png", False), (".jpg", False), (".bmp", True)])
def test_a_plan_that_groups_by_size_reads_only_the_headers(tmp_path, suffix, is_zipped):
    contents = {f"{number}{suffix}": cv2.imencode(suffix, noise(800, 900))[1].tobytes() for number in range(6)}
    labels = "".join(f"{name}\tx\n" for name in contents)
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in {**contents, "caption.txt": labels}.items():
            archive.writestr(f"train/{name}", content)
        archive.extractall(tmp_path)
    dataset = {"name": "SimpleDataSet", "label_file_list": tmp_path / "train" / "caption.txt"}
    if is_zipped:
        dataset = {"name": "FormulaDataSet", "data_dir": tmp_path / "all.zip", "split": "train"}
    build_dataloader(config_by_size(dataset), "Eval")  # so that imports are done
    before = bytes_read()
    loader = build_dataloader(config_by_size(dataset), "Eval")
    assert bytes_read() - before < sum(map(len, contents.values())) / 10
    assert [images.shape for images, _ in loader] == [[2, 800, 900, 3]] * 3


def test_a_png_that_is_turned_by_its_last_chunk_has_its_turned_size(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise(300, 400)).save(tmp_path / "page.png", exif=exif)
    content = (tmp_path / "page.png").read_bytes()
    start, stop, end = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4, len(content) - 12
    (tmp_path / "page.png").write_bytes(content[:start] + content[stop:end] + content[start:stop] + content[end:])
    (tmp_path / "labels.txt").write_text("page.png\tx\n")
    dataset = SimpleDataSet({"label_file_list": tmp_path / "labels.txt", "transforms": [DECODE]})
    assert measure_image(dataset, 0, 0) == dataset[0]["image"].shape[:2] == (400, 300)
