"""Print the lowest version that setup.py allows of each dependency, as a constraints file for pip.

For example, "numpy>=1.24" in setup.py becomes the line "numpy==1.24".
"""

import ast
from pathlib import Path

SETUP_FILE = Path(__file__).resolve().parent.parent / "setup.py"


def setup_argument(name):
    """The value of one argument of `setup()`. The file is only parsed, because running it would start a build."""
    for node in ast.walk(ast.parse(SETUP_FILE.read_text("utf-8"))):
        if isinstance(node, ast.keyword) and node.arg == name:
            return ast.literal_eval(node.value)
    raise LookupError(f"{SETUP_FILE} has no argument {name}.")


def lowest_versions():
    extras = setup_argument("extras_require")
    requirements = setup_argument("install_requires")
    for name in ("cpu", "formula", "onnx", "parquet", "remote", "s3"):
        requirements += extras[name]
    return [requirement.replace(">=", "==") for requirement in requirements if ">=" in requirement]


if __name__ == "__main__":
    print("\n".join(lowest_versions()))
