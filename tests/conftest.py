import os
import pickle
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

from benchmarks import peers
from ppdata.loader import processes
from tests import s3_server
from tests.helpers import Words, choose_start
from tests.startup import worker_deaths

STARTUP_FOLDER = Path(worker_deaths.__file__).parent
# A fresh clone does not have the folders that these fixtures give.
FIXTURES_WITH_OUTSIDE_DATA = {"corpus", "paddleocr_configs"}

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--oracle-in-this-environment",
        action="store_true",
        help="Run PaddleOCR with the libraries of the tests. Other versions of OpenCV or Pillow give other pixels.",
    )


@pytest.hookimpl(tryfirst=True)  # pytest selects by markers in this hook too, so ours must run before it
def pytest_collection_modifyitems(items):
    for item in items:
        if FIXTURES_WITH_OUTSIDE_DATA.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def worker_deaths_file(tmp_path_factory):
    """A file with one line for each worker that has died, in this process or in one that a test started."""
    path = tmp_path_factory.mktemp("workers") / "deaths.txt"
    path.touch()
    os.environ[worker_deaths.FILE_VARIABLE] = str(path)
    worker_deaths.watch(processes)
    start_process = subprocess.Popen.__init__

    # Many tests give their child a PYTHONPATH of its own, so it is not enough to change ours.
    def start_watched_process(self, *arguments, env=None, **keywords):
        environment = dict(os.environ if env is None else env)
        folders = [environment.get("PYTHONPATH"), str(STARTUP_FOLDER)]
        environment["PYTHONPATH"] = os.pathsep.join(folder for folder in folders if folder)
        environment[worker_deaths.FILE_VARIABLE] = str(path)
        start_process(self, *arguments, env=environment, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", start_watched_process)
        yield path


@pytest.fixture(autouse=True)
def fail_if_a_worker_died(request, worker_deaths_file):
    yield
    deaths = worker_deaths_file.read_text("utf-8")
    worker_deaths_file.write_text("")
    if deaths and not request.node.get_closest_marker("kills_workers"):
        pytest.fail(f"{deaths}If the test does this on purpose, mark it with kills_workers.", pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_CACHE_HOME"] = folder
    os.environ["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = folder  # platformdirs reads this one on Windows


@pytest.fixture
def words(tmp_path):
    return Words(tmp_path / "words", 40)


@pytest.fixture(params=["fork", "spawn"])
def start(request, monkeypatch):
    """Runs a test with each way to start workers. A test may also ask for `macos`, with `indirect=True`."""
    if request.param != "spawn" and sys.platform != "linux":
        pytest.skip(f"only Linux can start workers as in {request.param}")
    choose_start(request.param, monkeypatch.setattr)
    return request.param


@pytest.fixture(scope="session")
def running_s3_server(tmp_path_factory):
    if not s3_server.WEED.is_file():
        if sys.platform == "win32":
            pytest.skip("the S3 server is not installed")
        pytest.fail("The S3 server is not installed: run make .envs/s3/installed")
    with s3_server.running_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(running_s3_server, monkeypatch):
    """See s3_server.py."""
    for name, value in s3_server.client_environment(running_s3_server.proxy.endpoint).items():
        monkeypatch.setenv(name, value)
    running_s3_server.proxy.reset()
    return running_s3_server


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
        pytest.fail("PaddleOCR is not installed: run python -m benchmarks.peers")
    return peers.PADDLEOCR


@pytest.fixture(scope="session")
def oracle(paddleocr, pytestconfig):
    """Calls a function of oracle_server.py, in PaddleOCR's environment."""
    environment = os.environ | {"PYTHONPATH": str(paddleocr), "NO_ALBUMENTATIONS_UPDATE": "1"}
    python = sys.executable if pytestconfig.getoption("--oracle-in-this-environment") else peers.PYTHON
    command = [python, "-W", "ignore", Path(__file__).with_name("oracle_server.py")]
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
