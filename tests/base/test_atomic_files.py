import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from ppdata.base.atomic_files import leftovers_of, move_into_new_folder, replacing, replacing_together, write_lines
from ppdata.base.errors import FileInUse
from tests.helpers import ROOT, held_open

OLD = {"train.txt": "old", "val.txt": "old", "test.txt": "old"}
RENAME_COUNT = 5  # three old files move away, and two new ones arrive


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def replace_parts(folder):
    with replacing_together([folder / "train.txt", folder / "val.txt"], stale=[folder / "test.txt"]) as drafts:
        for draft in drafts:
            draft.write_text("new")


def stop_after_rename(count, stop, set_attribute=setattr):
    done = []

    def counted(rename):
        def wrapper(path, target):
            rename(path, target)
            done.append(target)
            if len(done) == count:
                stop()

        return wrapper

    for name in ("rename", "replace"):
        set_attribute(Path, name, counted(getattr(Path, name)))


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def parts(tmp_path):
    for name, text in OLD.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_all_are_replaced_and_the_stale_one_is_deleted(parts):
    replace_parts(parts)
    assert contents(parts) == {"train.txt": "new", "val.txt": "new"}
    assert len(list(parts.iterdir())) == 2


@pytest.mark.parametrize("count", range(1, RENAME_COUNT + 1))
def test_an_interrupt_after_any_rename_restores_everything(parts, monkeypatch, count):
    stop_after_rename(count, interrupt, monkeypatch.setattr)
    with pytest.raises(KeyboardInterrupt):
        replace_parts(parts)
    assert contents(parts) == OLD


@pytest.mark.parametrize("count", [1, 2])
def test_an_interrupt_restores_a_folder(tmp_path, monkeypatch, count):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "a").write_text("old")
    stop_after_rename(count, interrupt, monkeypatch.setattr)
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out") as draft:
        draft.mkdir()
        (draft / "a").write_text("new")
    assert contents(tmp_path) == {"out/a": "old"}


@pytest.mark.parametrize("count", [2, 4])
def test_a_sudden_end_loses_nothing_and_mixes_nothing(parts, count):
    script = (
        f"import os, sys; from {__name__} import *\n"
        f"stop_after_rename({count}, lambda: os._exit(9)); replace_parts(Path(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", script, parts], cwd=ROOT, check=False).returncode == 9
    assert len({path.read_text() for path in parts.glob("*.txt")}) == 1
    assert sorted(contents(parts).values()) == ["new", "new", "old", "old", "old"]
    assert leftovers_of(parts / "val.txt")


@pytest.mark.parametrize(
    "change",
    [
        replace_parts,
        lambda folder: write_lines(folder / "val.txt", ["new"]),
        lambda folder: move_into_new_folder([folder / name for name in OLD], folder / "earlier"),
    ],
    ids=["several", "one", "moving"],
)
def test_a_file_that_is_open_on_windows_is_named_and_nothing_changes(parts, change):
    with held_open(parts / "val.txt"), pytest.raises(FileInUse, match="another program has it open") as caught:
        change(parts)
    assert str(parts / "val.txt") in str(caught.value)
    assert contents(parts) == OLD
    assert len(list(parts.iterdir())) == len(OLD)


def test_a_file_that_is_open_for_a_moment_is_replaced(parts, monkeypatch):
    with ExitStack() as scanner:
        scanner.enter_context(held_open(parts / "val.txt"))
        monkeypatch.setattr("ppdata.base.atomic_files.time.sleep", lambda seconds: scanner.close())
        write_lines(parts / "val.txt", ["new"])
    assert contents(parts)["val.txt"] == "new\n"


def test_a_file_never_replaces_a_folder(parts):
    (parts / "test.txt").unlink()
    (parts / "test.txt").mkdir()
    with pytest.raises(IsADirectoryError):
        replace_parts(parts)
    assert contents(parts) == {"train.txt": "old", "val.txt": "old"}
