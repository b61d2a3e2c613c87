import errno
import hashlib
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import psutil
import pytest

from ppdata import build_dataloader, create_operators, transform
from ppdata.base import sharing
from ppdata.loader import processes
from ppdata.pixels.lazy.resampling import resample
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

ROOT = Path(__file__).resolve().parent.parent
DECODE = {"DecodeImage": {"img_mode": "BGR"}}
RESIZE = {"RecResizeImg": {"image_shape": [3, 32, 100]}}
AUGMENTED = [DECODE, {"RecConAug": {"ext_data_num": 2}}, {"RecAug": None}, {"CTCLabelEncode": None}, RESIZE]

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork, /proc or another part of Linux")
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send this signal")


def keep(*keys):
    return {"KeepKeys": {"keep_keys": list(keys)}}


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


class Words:
    """A label file whose sample n is labeled `<prefix>n`."""

    def __init__(self, folder, count, prefix="w"):
        self.folder = folder
        (folder / "img").mkdir(parents=True)
        self.labels = [f"{prefix}{number}" for number in range(count)]
        self.lines = [f"img/{number}.png\t{label}" for number, label in enumerate(self.labels)]
        for number in range(count):
            _, content = cv2.imencode(self.image(number).suffix, noise(24, 30 + number % 50, number))
            self.image(number).write_bytes(content.tobytes())  # cv2.imwrite fails on Chinese paths on Windows
        self.label_file = folder / "labels.txt"
        self.write(self.lines)

    def image(self, number):
        return self.folder / "img" / f"{number}.png"

    def write(self, lines):
        self.label_file.write_text("".join(f"{line}\n" for line in lines), "utf-8")

    def section(self, **keys):
        paths = {"data_dir": str(self.folder), "label_file_list": [str(self.label_file)]}
        return {"name": "SimpleDataSet", **paths, **keys}

    def to_lmdb(self, path):
        path.mkdir(parents=True)
        samples = [(self.image(number).read_bytes(), label) for number, label in enumerate(self.labels)]
        write_lmdb(path, recognition_entries(samples))
        return {"name": "LMDBDataSet", "data_dir": str(path)}


def config_for(dataset, sampler=None, global_config=None, **loader):
    """Both modes, with batches of images and raw labels unless `dataset` has transforms."""
    transforms = [DECODE, *([] if sampler else [RESIZE]), keep("image", "label")]
    section = {"dataset": {"transforms": transforms, **dataset}, "loader": {"batch_size_per_card": 8, **loader}}
    section |= {"sampler": sampler} if sampler else {}
    return {"Global": {"max_text_length": 25, **(global_config or {})}, "Train": section, "Eval": section}


def augmented_config(words, **loader):
    return config_for(words.section(transforms=[*AUGMENTED, keep("image", "label", "length")]), **loader)


def labels_of(loader):
    return [label for batch in loader for label in batch[1]]


def labels_in(config, mode="Eval"):
    with build_dataloader(config, mode) as loader:
        return labels_of(loader)


def digest(batch):
    parts = [repr(field).encode() if isinstance(field, list) else field.numpy().tobytes() for field in batch]
    return hashlib.sha1(b"".join(parts)).hexdigest()


def digests(loader, epochs=1):
    return [digest(batch) for _ in range(epochs) for batch in loader]


def run_chain(transforms, sample, global_config=None):
    return transform(dict(sample), create_operators(transforms, global_config))


@contextmanager
def own_session(*arguments, **keywords):
    """Python in a session of its own, so that no signal meant for it can reach the tests."""
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": str(ROOT), **keywords.pop("env", {})},
        **keywords,
    )
    with child:
        try:
            yield child
        finally:
            if sys.platform == "win32":
                child.kill()
            else:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)


@contextmanager
def as_under_paddleocrs_script():
    with mock.patch("ppdata.builder.is_under_paddleocrs_script", return_value=True):
        yield


@contextmanager
def held_open(path):
    """Windows cannot rename or replace the file meanwhile. Other systems are made to refuse in the same way."""

    def refusing(rename):
        def wrapper(source, target):
            if path in (source, Path(target)):
                error = PermissionError(errno.EACCES, "Access is denied")
                error.winerror = 5
                raise error
            return rename(source, target)

        return wrapper

    with path.open("rb"), pytest.MonkeyPatch.context() as patch:
        patch.setattr("ppdata.base.atomic_files._SECONDS_BETWEEN_TRIES", [0, 0])
        if sys.platform != "win32":
            patch.setattr(Path, "rename", refusing(Path.rename))
            patch.setattr(Path, "replace", refusing(Path.replace))
        yield


def choose_start(name, set_attribute=setattr):
    """Make `fork` or `spawn` the default. With `macos`, Linux also uses only the calls that macOS would."""
    set_attribute(processes, "DEFAULT_START_METHOD", "fork" if name == "fork" else "spawn")
    if name == "macos":
        from ppdata.base.sharing.posix import PosixBytes
        from ppdata.loader.starting import posix

        set_attribute(sharing, "_Bytes", PosixBytes)
        set_attribute(posix, "KERNEL_WATCHES_LIFELINE", False)
        set_attribute(processes, "_HAS_RELIABLE_POLL", False)


def read_until(child, text):
    lines = []
    for line in child.stdout:
        lines.append(line)
        if text in line:
            return line
    raise AssertionError(f"no {text!r} in:\n{''.join(lines)}")


def survivors(processes, seconds=3):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while (alive := list(filter(is_running, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive


def record_resampling(monkeypatch):
    """Returns a list, which gets the shape of each image that a lazy image resamples."""
    shapes = []

    def recording(source, matrix, out, *border):
        shapes.append(out.shape)
        resample(source, matrix, out, *border)

    monkeypatch.setattr("ppdata.pixels.lazy.warped.resample", recording)
    return shapes
