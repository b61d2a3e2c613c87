"""The docs' examples run. A block marked `text` needs a GPU or a fork, and the README's shell blocks run all this."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ppdata import build_dataloader
from tests.helpers import ROOT

READMES = [ROOT / "README.md", ROOT / "README.zh-CN.md"]
PAGES = [*READMES, ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    found = [(page, re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)) for page in pages]
    return [pytest.param(block, id=f"{page.stem}-{at}") for page, own in found for at, block in enumerate(own)]


@pytest.mark.parametrize("block", blocks("python"))
def test_python(block):
    subprocess.run([sys.executable, "-c", block], cwd=ROOT, check=True, start_new_session=True)


@pytest.mark.parametrize("block", blocks("yaml"))
def test_yaml(block, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert len(next(iter(build_dataloader(yaml.safe_load(block), "Train")))[0]) == 16


@pytest.mark.skipif(sys.platform == "win32", reason="the blocks are for a POSIX shell")
@pytest.mark.parametrize("block", blocks("sh", PAGES[len(READMES) :]))
def test_shell(block, tmp_path):
    script = f'ppdata() {{ "{sys.executable}" -m ppdata "$@"; }}\n{block}'
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]


@pytest.mark.parametrize("path", sorted((ROOT / "docs" / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_an_example_is_short_and_stands_whole_in_the_manual(path):
    code = path.read_text("utf-8")
    assert len(code.splitlines()) < 40
    assert code in (ROOT / "docs" / "extending.md").read_text("utf-8")


def test_the_page_of_operators_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_operator_docs.py"))
    page = (ROOT / "docs" / "operators.md").read_text("utf-8")
    assert page == tool["operators_page"](), "Run: python tools/write_operator_docs.py"


def test_the_list_of_paddleocrs_configs_is_current(paddleocr_configs):
    tool = runpy.run_path(str(ROOT / "tools" / "write_operator_docs.py"))
    page = (ROOT / "docs" / "paddleocr-configs.md").read_text("utf-8")
    assert page == tool["configs_page"](paddleocr_configs), "Run: python tools/write_operator_docs.py PADDLEOCR_CONFIGS"


@pytest.mark.slow
def test_a_wheel_runs_new_and_train_in_a_fresh_environment(tmp_path):
    source, python = tmp_path / "source", str(tmp_path / "venv" / "bin" / "python")
    source.mkdir()
    subprocess.run(
        [
            "cp",
            "-r",
            *(ROOT / name for name in ("ppdata", "configs", "setup.py", "pyproject.toml", "README.md")),
            source,
        ],
        check=True,
    )
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    run(sys.executable, "-m", "venv", "venv")
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source")
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", f"{next(tmp_path.glob('*.whl'))}[cpu]")
    command = Path(python).with_name("ppdata")
    run(command, "new", "cls")
    run(command, "train", "-c", "cls.yml", "-o", "Global.epoch_num=1")
    assert (tmp_path / "output" / "cls_angle" / "latest.pdparams").exists()
