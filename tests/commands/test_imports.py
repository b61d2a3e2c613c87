"""What the commands must not import."""

import json
import subprocess
import sys

from tests.helpers import ROOT, augmented_config, own_session

# The first argument names the modules to hide. Python treats a module as missing if `sys.modules` holds None for it.
RUN_WITHOUT_MODULES = """
import sys

hidden_modules, *command_lines = sys.argv[1:]
for name in hidden_modules.split():
    sys.modules[name] = None

from ppdata.commands import main

for line in command_lines:
    assert main(line.split()) == 0, line
"""


def run_without(hidden_modules, command_lines, folder):
    with own_session("-c", RUN_WITHOUT_MODULES, hidden_modules, *command_lines, cwd=folder) as child:
        output, _ = child.communicate(timeout=300)
    assert child.returncode == 0, output
    return output


def test_the_data_commands_work_without_paddle(words, tmp_path):
    (tmp_path / "my.yml").write_text(json.dumps(augmented_config(words)))
    command_lines = [
        "check -c my.yml",
        "preview -c my.yml",
        "profile -c my.yml --seconds 0.05",
        "convert words/labels.txt db --to lmdb --augment 1",
        "split words/labels.txt",
        "dict words/labels.txt --out dict.txt",
    ]
    output = run_without("paddle torch", command_lines, tmp_path)
    assert "the loader is timed with NumPy arrays" in output


def test_help_imports_no_slow_library(tmp_path):
    output = run_without("paddle torch numpy cv2 numba PIL pydantic yaml tqdm", ["--help"], tmp_path)
    assert "preview" in output


def test_all_public_names_can_be_imported_without_paddle():
    program = "import sys; sys.modules['paddle'] = None; from ppdata import *; assert Source and build_dataloader"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
