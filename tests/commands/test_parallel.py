import os
import time

import pytest

from ppdata.commands import parallel
from ppdata.commands.parallel import SampleFailed, in_parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)


def test_all_workers_are_used_and_the_results_keep_their_order(start):
    results = list(in_parallel(lambda index: (index, os.getpid()), 3000, "test"))
    assert [index for index, _ in results] == list(range(3000))
    assert len({pid for _, pid in results} - {os.getpid()}) == 2


def test_nothing_to_do():
    assert list(in_parallel(str, 0, "test", timeout=1)) == []


def test_workers_are_only_a_few_large_results_ahead(tmp_path):
    def make(index):
        (tmp_path / str(index)).touch()
        is_large = index >= 600  # by then, the chunks have grown
        return bytes(2 << 20) if is_large else b""

    for index, _ in enumerate(in_parallel(make, 1200, "test")):
        if index == 620:
            assert len(list(tmp_path.iterdir())) < 630
            break


@pytest.mark.kills_workers
@pytest.mark.parametrize(("fault", "message"), [(time.sleep, "over 0.5 s"), (os._exit, "exited with code 60")])
def test_a_sample_that_hangs_or_kills_is_named(start, fault, message):
    results = in_parallel(lambda index: index == 70 and fault(60), 99, "test", 0.5, lambda index: f"line {index + 1}")
    with pytest.raises(SampleFailed, match=f"{message} on line 71") as caught:
        list(results)
    assert caught.value.index == 70


def test_an_error_keeps_its_type(start):
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda index: 1 / (index - 50), 99, "test"))
