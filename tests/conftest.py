import os
import pickle
import subprocess
from pathlib import Path

import hypothesis
import pytest

from benchmarks import peers
from tests.helpers import Words

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def words(tmp_path):
    return Words(tmp_path / "words", 40)


def _folder_from(variable):
    folder = os.environ.get(variable)
    if not (folder and Path(folder).is_dir()):
        pytest.skip(f"{variable} names no folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def corpus():
    return _folder_from("PPDATA_CORPUS")


@pytest.fixture(scope="session")
def paddleocr_configs():
    return _folder_from("PPDATA_PADDLEOCR_CONFIGS")


@pytest.fixture(scope="session")
def paddleocr():
    if not peers.PADDLEOCR.is_dir():
        pytest.skip("PaddleOCR is not installed: run python -m benchmarks.peers")
    return peers.PADDLEOCR


@pytest.fixture(scope="session")
def oracle(paddleocr):
    """Calls a function of oracle_server.py, in PaddleOCR's environment."""
    environment = os.environ | {"PYTHONPATH": str(paddleocr), "NO_ALBUMENTATIONS_UPDATE": "1"}
    command = [peers.PYTHON, "-W", "ignore", Path(__file__).with_name("oracle_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, cwd=paddleocr, start_new_session=True, **pipes) as server:

        def call(function, *arguments):
            pickle.dump((function, arguments), server.stdin)
            server.stdin.flush()
            failure, result = pickle.load(server.stdout)
            assert not failure, failure
            return result

        yield call
        server.kill()
