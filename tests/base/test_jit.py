"""Compiling kernels when several processes start at once."""

from pathlib import Path
from runpy import run_path

import pytest
from filelock import FileLock
from numba import int64

from ppdata.base import jit

MODULE = """
def first(number):
    return number + 1

def second(number):
    return number + 2

def third(number):
    return number + 3
"""


def test_a_process_compiles_other_kernels_while_it_would_wait(tmp_path, monkeypatch):
    (tmp_path / "some_kernels.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(jit, "_expected_code", [])
    monkeypatch.setattr(jit, "_MAX_SECONDS_TO_WAIT", 0.1)
    import some_kernels

    first, second, third = (jit.kernel(int64)(getattr(some_kernels, name)) for name in ("first", "second", "third"))
    jit.expect_kernels([first, second, third])

    def is_compiled(kernel):
        return jit._code_by_kernel[kernel].compiled is not None

    assert second(1) == 3
    assert not is_compiled(first) and not is_compiled(third)

    # Another process seems to be compiling this kernel, and never finishes.
    cache_folder = jit._code_by_kernel[first]._dispatcher.stats.cache_path
    with FileLock(f"{cache_folder}/first.lock"):
        assert first(1) == 2
    assert is_compiled(third)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("bytes_left", [0, 30])
def test_a_cache_file_that_is_cut_off_is_written_again(tmp_path, suffix, bytes_left):
    (tmp_path / "cut_off.py").write_text(MODULE)
    function = run_path(str(tmp_path / "cut_off.py"), run_name=__name__)["first"]

    def start_and_call():
        kernel = jit.kernel(int64)(function)
        assert kernel(1) == 2
        return jit._code_by_kernel[kernel]._dispatcher.stats

    (file,) = Path(start_and_call().cache_path).glob(f"cut_off.first-*{suffix}")
    file.write_bytes(file.read_bytes()[:bytes_left])
    assert not start_and_call().cache_hits
    assert start_and_call().cache_hits
