"""Python, Paddle and the system as users have them."""

import errno
import json
import mmap
import os
import shutil
import sys

import numpy as np
import paddle
import pytest

from ppdata import build_dataloader
from tests.helpers import AUGMENTED, ROOT, augmented_config, config_for, digests, keep, own_session, read_until


def test_workers_run_on_a_python_without_memfd_create(words, monkeypatch, caplog):
    """conda's Python is one."""
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with build_dataloader(augmented_config(words, num_workers=2), "Train") as loader:
        assert digests(loader) == digests(build_dataloader(augmented_config(words), "Train"))
        assert len(loader.worker_pids) == 2 and not caplog.text


def test_workers_run_and_close_where_memory_cannot_be_given_back(words, monkeypatch):
    class AsOnGVisor(mmap.mmap):
        def madvise(self, advice, *span):
            raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(mmap, "mmap", AsOnGVisor)
    with build_dataloader(augmented_config(words, num_workers=1), "Train") as loader:
        held = [batch for _ in range(20) for batch in loader]
        del held  # more blocks than a worker keeps for reuse
        assert digests(loader, 20) == digests(build_dataloader(augmented_config(words), "Train", seed=20), 20)
    assert loader.worker_pids == []


STATIC = """
import json, sys
import zlib, numpy as np, paddle

if sys.argv[2] == "before":
    paddle.enable_static()
from ppdata import build_dataloader

loader = build_dataloader(json.loads(sys.argv[1]), "Eval", "cpu")
if sys.argv[2] == "after":
    next(iter(loader))
    paddle.enable_static()
program = paddle.static.Program()
with paddle.static.program_guard(program):
    total = paddle.static.data("images", [None, 3, 32, 100]).abs().sum()
executor = paddle.static.Executor(paddle.CPUPlace())
sums = [float(executor.run(program, {"images": images}, [total])[0]) for images, _, _ in loader()]
lengths = [np.array(batch[2]).tolist() for batch in loader]
print("RESULT", json.dumps([sums, lengths]))
"""


@pytest.mark.parametrize(("moment", "workers"), [("before", 2), ("after", 0)])
def test_static_graph_mode_gets_what_an_executor_takes(words, moment, workers):
    expected = list(build_dataloader(augmented_config(words), "Eval"))
    with own_session("-c", STATIC, json.dumps(augmented_config(words, num_workers=workers)), moment) as child:
        sums, lengths = json.loads(read_until(child, "RESULT")[7:])
    assert sums == pytest.approx([np.abs(images.numpy()).sum() for images, _, _ in expected], rel=1e-3)
    assert lengths == [batch[2].tolist() for batch in expected]


def test_iluvatar_gpus_get_float32_in_place_of_float64(words, monkeypatch):
    monkeypatch.setattr(paddle, "get_device", lambda: "iluvatar_gpu:0")
    config = config_for(words.section(transforms=[*AUGMENTED, keep("image", "length", "valid_ratio")]))
    batch = next(iter(build_dataloader(config, "Eval", "cpu")))
    assert [field.dtype for field in batch] == [paddle.float32, paddle.int64, paddle.float32]


@pytest.mark.skipif(sys.platform == "win32", reason="no variable moves the folder that Numba falls back on there")
def test_importing_works_where_no_cache_folder_is_writable(tmp_path):
    # Root may write anywhere, so a file stands where each folder would have to be made.
    shutil.copytree(ROOT / "ppdata", tmp_path / "ppdata", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [*(tmp_path / "ppdata").rglob("*"), tmp_path / "ppdata"]:
        if folder.is_dir():
            (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    script = "import numpy; from ppdata.base.shuffle import permute; print('RESULT', *permute(numpy.arange(3), 3, 1))"
    with own_session("-c", script, cwd=tmp_path, env=places) as child:
        read_until(child, "set the environment variable NUMBA_CACHE_DIR")
        assert sorted(read_until(child, "RESULT").split()[1:]) == ["0", "1", "2"]


PADDLE_FIRST = """
import paddle
from ppdata import build_dataloader, load_config
import zlib

batch = next(iter(build_dataloader(load_config("configs/det_db.yml"), "Eval")))
print("RESULT", batch[0].shape[1], zlib.decompress(bytes.fromhex("789c4b4c4a0600024d0127")))
"""


def test_paddle_may_be_imported_first():
    """Paddle 2 then breaks zlib, which compiled modules call as they load."""
    with own_session("-c", PADDLE_FIRST, cwd=ROOT) as child:
        assert read_until(child, "RESULT").split() == ["RESULT", "3", "b'abc'"]
