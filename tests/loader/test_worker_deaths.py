"""The check in conftest.py that fails a test when a worker dies."""

import json
import logging

import psutil
import pytest

from ppdata import build_dataloader
from tests.helpers import ROOT, config_for, labels_of, own_session

KILL_ONE_WORKER = """
import json, psutil, sys
import ppdata

loader = ppdata.build_dataloader(json.loads(sys.argv[1]), "Eval")
list(loader)
psutil.Process(loader.worker_pids[0]).kill()
for epoch in range(10):
    list(loader)
"""

UNMARKED_TEST = """
import psutil
from ppdata import build_dataloader
from tests.helpers import config_for, labels_of

def test_unmarked(words):
    with build_dataloader(config_for(words.section(), num_workers=1), "Eval") as loader:
        list(loader)
        psutil.Process(loader.worker_pids[0]).kill()
        for epoch in range(10):
            assert labels_of(loader) == words.labels
"""


@pytest.mark.kills_workers
def test_a_death_is_seen_although_the_logger_is_silent(words, worker_deaths_file):
    silent = logging.Logger("silent", logging.CRITICAL)
    with build_dataloader(config_for(words.section(), num_workers=1), "Eval", None, silent) as loader:
        list(loader)
        psutil.Process(loader.worker_pids[0]).kill()
        # The loader first gives the batches that the worker had finished, and only then meets the death.
        for _ in range(10):
            assert labels_of(loader) == words.labels
    assert worker_deaths_file.read_text().count("A worker") == 1


@pytest.mark.kills_workers
def test_a_death_is_seen_in_a_child_process(words, worker_deaths_file):
    config = config_for(words.section(), num_workers=1)
    with own_session("-c", KILL_ONE_WORKER, json.dumps(config)) as child:
        output, _ = child.communicate()
        assert child.returncode == 0, output
    assert worker_deaths_file.read_text().count("A worker") == 1


@pytest.mark.slow
@pytest.mark.kills_workers
def test_a_death_fails_a_test_without_the_marker(tmp_path):
    (tmp_path / "test_unmarked.py").write_text(UNMARKED_TEST)
    arguments = ["-m", "pytest", "-p", "tests.conftest", "-c", ROOT / "pyproject.toml", tmp_path / "test_unmarked.py"]
    with own_session(*arguments, cwd=tmp_path) as child:
        output, _ = child.communicate()
    assert child.returncode == 1, output
    assert "mark it with kills_workers" in output
